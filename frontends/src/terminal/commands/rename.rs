use omp_engine::Command;

use super::Slash;
use crate::terminal::app::App;
use crate::terminal::panels::Ask;

pub const COMMAND: Slash = Slash {
    arguments: "[TITLE]",
    value: |app| app.state.title.clone(),
    ..Slash::new("rename", "Give this session a title", |app, title| {
        match title {
            "" => app.open(Ask::new("The session's title", rename).starting_with(&app.state.title)),
            title => rename(app, title.to_owned()),
        }
        Ok(())
    })
};

fn rename(app: &mut App, title: String) {
    app.send_then(Command::Rename { title }, |app, result| match result {
        Ok(()) => app.hint("renamed"),
        Err(error) => app.fail(&error),
    });
}
