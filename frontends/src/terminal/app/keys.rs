//! The table of actions, from which the help, the hints and the manual are also made. The first action that has the key
//! and applies wins; the rest goes to the editor.

use crossterm::event::KeyEvent;
use omp_engine::{Command, Delivery};

use super::{App, Effect};
use crate::terminal::commands;
use crate::terminal::keymap::Action;
use crate::terminal::panels::Sheet;

/// An action, when it applies, and how it is done.
pub struct Binding {
    pub action: Action,
    applies: fn(&App) -> bool,
    run: fn(&mut App),
}

const fn bind(
    name: &'static str,
    keys: &'static str,
    about: &'static str,
    run: fn(&mut App),
) -> Binding {
    Binding { action: Action { name, keys, about }, applies: |_| true, run }
}

impl Binding {
    const fn when(self, applies: fn(&App) -> bool) -> Self {
        Self { applies, ..self }
    }
}

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = &[
    bind("send", "enter", "Send. During a turn, the model gets it at its next step", |app| app.submit(Delivery::Steer)),
    bind("queue", "ctrl+q ctrl+enter", "Send. During a turn, it waits until the turn is over", |app| app.submit(Delivery::FollowUp)),
    bind("newLine", "ctrl+j shift+enter alt+enter", "Start a new line", |app| app.draft.insert("\n")),
    bind("stop", "esc", "Stop the turn. Queued messages return to the draft", |app| app.send(Command::Cancel)).when(is_busy),
    bind("goBack", "esc", "Twice, while nothing runs: go back, as /rewind does", go_back).when(has_no_draft),
    bind("editQueue", "alt+up", "Take a queued message back, to edit it", App::edit_queue),
    bind("interrupt", "ctrl+c", "Clear the draft or, without one, stop. Twice: quit", interrupt),
    bind("quit", "ctrl+d", "Quit, on an empty draft", App::quit).when(has_no_draft),
    bind("complete", "tab", "Complete, or open the paste beside the caret", App::tab),
    bind("history", "ctrl+r", "Search past prompts", App::search_history),
    bind("externalEditor", "ctrl+g", "Edit the draft in $VISUAL or $EDITOR", App::edit_draft_outside),
    bind("pasteImage", "ctrl+v alt+v", "Attach the image on the clipboard", App::paste_image),
    bind("model", "ctrl+p", "Choose the model", |app| commands::run_named(app, "model")),
    bind("nextRole", "alt+p", "Switch to the next role's model, for this session", commands::next_role),
    bind("nextThinking", "shift+tab", "Switch to the next thinking level", commands::next_thinking_level),
    bind("nextApprovalMode", "alt+m", "Switch to the next approval mode, for this session", commands::next_approval_mode),
    bind("toggleThinking", "ctrl+t", "Hide or show thinking", App::toggle_thinking),
    bind("unfold", "ctrl+o", "Read and search the whole conversation, with every output unfolded", App::open_pager),
    bind("jobs", "ctrl+b", "Background the running command. On an empty draft, list jobs", commands::detach_or_list).when(is_for_jobs),
    bind("clearWindow", "ctrl+l", "Clear the window", |app| app.request(Effect::ClearScreen)),
    bind("suspend", "ctrl+z", "Suspend", |app| app.request(Effect::Suspend)),
    bind("help", "?", "Show the keys, on an empty draft", |app| app.open(Sheet::of_keys(&app.keys))).when(has_no_draft),
];

/// What the start of a draft, or of a word, does.
pub const PREFIXES: &[(&str, &str)] = &[
    ("/", "Run one of omp's commands"),
    ("@", "Attach a file"),
    ("!", "Run a shell command. With !! the model does not see it"),
    ("$", "Run Python. With $$ the model does not see it"),
];

pub(super) fn run(app: &mut App, key: KeyEvent) -> bool {
    let binding = BINDINGS
        .iter()
        .find(|binding| app.keys.is(key, binding.action.name) && (binding.applies)(app));
    binding.inspect(|binding| (binding.run)(app)).is_some()
}

fn is_busy(app: &App) -> bool {
    !app.state.is_idle() && !app.only_watches()
}

fn has_no_draft(app: &App) -> bool {
    app.draft.is_empty()
}

fn go_back(app: &mut App) {
    if app.only_watches() {
        return;
    }
    // A prompt that was just sent may have begun a turn that is not on the screen yet.
    app.send(Command::Cancel);
    if app.state.turns > 0 && app.pressed_twice("go back") {
        commands::run_named(app, "rewind");
    }
}

/// Whether Ctrl+B is for jobs. Otherwise it moves the caret.
fn is_for_jobs(app: &App) -> bool {
    has_no_draft(app) || app.state.foreground_commands().next().is_some()
}

fn interrupt(app: &mut App) {
    let is_stopping = app.state.turn.as_ref().is_some_and(|turn| turn.stopping.is_some());
    if !app.draft.is_empty() {
        app.discard_draft();
    } else if is_busy(app) && !is_stopping {
        app.send(Command::Cancel);
    } else if app.pressed_twice("quit") {
        app.quit();
    }
}
