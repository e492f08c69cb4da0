use omp_engine::approval::Mode;
use omp_engine::{Command, UserError};

use super::Slash;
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
    let mode = Mode::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(name));
    let unknown = || {
        UserError::usage(format!("there is no approval mode `{name}`"))
            .hint("use always-ask, write or yolo")
    };
    set(app, mode.ok_or_else(unknown)?);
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

fn meaning(mode: Mode) -> &'static str {
    match mode {
        Mode::AlwaysAsk => "asks before every edit and command",
        Mode::Write => "asks before commands that do more than read",
        Mode::Yolo => "asks only before what cannot be undone",
    }
}
