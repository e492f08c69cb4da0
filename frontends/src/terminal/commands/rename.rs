use super::Slash;
use crate::terminal::panels::Ask;

pub const COMMAND: Slash = Slash {
    arguments: "[TITLE]",
    value: |app| app.state.title.clone(),
    ..Slash::new("rename", "Give this session a title", |app, title| {
        match title {
            "" => app.open(
                Ask::new("The session's title", |app, title| app.rename(title))
                    .starting_with(&app.state.title),
            ),
            title => app.rename(title.to_owned()),
        }
        Ok(())
    })
};
