use omp_engine::{Command, ThinkingLevel};

use super::Slash;
use crate::terminal::app::App;
use crate::terminal::panels::{Item, Picker};

pub const COMMAND: Slash = Slash {
    arguments: "[LEVEL]",
    key: "nextThinking",
    value: |app| app.state.thinking.name().to_owned(),
    ..Slash::new("thinking", "Choose how hard the model thinks", |app, level| {
        if level.is_empty() {
            let current = app.state.thinking;
            let items = ThinkingLevel::ALL.map(|level| Item::new(level.name(), level));
            app.open(Picker::new("Thinking", select).items(items).at(|level| *level == current));
        } else {
            select(app, level.parse()?);
        }
        Ok(())
    })
};

pub fn next_level(app: &mut App) {
    let higher = ThinkingLevel::ALL.into_iter().find(|level| *level > app.state.thinking);
    select(app, higher.unwrap_or(ThinkingLevel::Off));
}

fn select(app: &mut App, level: ThinkingLevel) {
    let ignored = app.state.model.as_ref().filter(|model| !model.reasoning);
    let remark =
        ignored.map(|model| format!(", which {} does not use", model.id)).unwrap_or_default();
    app.hint(format!("thinking {}{remark}", level.name()));
    app.send(Command::SetThinking { level });
}
