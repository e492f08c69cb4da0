use super::Slash;

pub const COMMAND: Slash = Slash {
    aliases: &["exit"],
    key: "quit",
    ..Slash::new("quit", "Leave, and choose whether running work goes on", |app, _| {
        app.quit();
        Ok(())
    })
};
