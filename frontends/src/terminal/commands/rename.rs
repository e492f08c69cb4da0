use super::Slash;
use crate::terminal::panels::Ask;

pub const COMMAND: Slash = Slash {
    arguments: "[TITLE]",
    value: |app| app.state.title.clone(),
    ..Slash::new("rename", "Give this session a title", |app, title| {
        if title.is_empty() {
            let ask = Ask::new("The session's title", |app, title| app.rename(title));
            app.open(ask.starting_with(&app.state.title));
        } else {
            app.rename(title.to_owned());
        }
        Ok(())
    })
};
