use super::Slash;
use crate::terminal::app::{Effect, Exit};

pub const COMMAND: Slash = Slash {
    aliases: &["exit"],
    key: "quit",
    ..Slash::new("quit", "Stop what runs, and leave", |app, _| {
        app.request(Effect::Exit(Exit::Quit));
        Ok(())
    })
};
