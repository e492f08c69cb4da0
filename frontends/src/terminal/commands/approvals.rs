use omp_engine::approval::Mode;
use omp_engine::{Command, UserError};

use super::Slash;
use crate::modes::{meaning, named};
use crate::terminal::app::App;
use crate::terminal::panels::{Item, Picker};

pub const COMMAND: Slash = Slash {
    arguments: "[MODE]",
    key: "nextApprovalMode",
    value: |app| app.state.safeguards.mode.name().into(),
    ..Slash::new("approvals", "Choose what runs unasked, for this session", run)
};

fn run(app: &mut App, name: &str) -> Result<(), UserError> {
    if name.is_empty() {
        let current = app.state.safeguards.mode;
        let items = Mode::ALL.map(|mode| Item::new(mode.name(), mode).about(meaning(mode)));
        app.open(Picker::new("Approvals", set).items(items).at(|mode| *mode == current));
        return Ok(());
    }
    set(app, named(name)?);
    Ok(())
}

/// Switches to the next stricter mode, and from the strictest to the loosest.
pub fn next_mode(app: &mut App) {
    let next = match app.state.safeguards.mode {
        Mode::Yolo => Mode::Write,
        Mode::Write => Mode::AlwaysAsk,
        Mode::AlwaysAsk => Mode::Yolo,
    };
    set(app, next);
}

fn set(app: &mut App, mode: Mode) {
    app.ask(Command::SetApprovalMode { mode }, move |app, ()| {
        app.hint(format!("{} for this session: {}", mode.name(), meaning(mode)));
    });
}
