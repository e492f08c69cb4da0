//! Slash commands. A new one is a file with a `COMMAND`, and a line in [`ALL`].

use omp_engine::UserError;
use omp_host::settings::nearest;

use super::app::App;
use super::fuzzy;
use super::panels::Item;

mod agents;
mod approvals;
mod btw;
mod compact;
mod context;
mod copy;
pub mod defined;
mod diff;
mod export;
mod fork;
mod help;
mod init;
mod jobs;
mod login;
mod mcp;
mod memory;
mod merge;
mod model;
mod new;
mod overview;
mod plan;
mod quit;
mod rename;
mod resume;
mod review;
mod rewind;
mod settings;
mod status;
mod thinking;
mod undo;
mod until;
mod usage;

/// omp's own commands. The most used come first.
pub const ALL: &[Slash] = &[
    model::COMMAND,
    new::COMMAND,
    resume::COMMAND,
    overview::COMMAND,
    diff::COMMAND,
    review::COMMAND,
    undo::COMMAND,
    merge::COMMAND,
    rewind::COMMAND,
    fork::COMMAND,
    plan::COMMAND,
    until::COMMAND,
    approvals::COMMAND,
    thinking::COMMAND,
    btw::COMMAND,
    compact::COMMAND,
    context::COMMAND,
    usage::COMMAND,
    copy::COMMAND,
    export::COMMAND,
    jobs::COMMAND,
    agents::COMMAND,
    rename::COMMAND,
    settings::COMMAND,
    status::COMMAND,
    init::COMMAND,
    memory::COMMAND,
    mcp::COMMAND,
    login::COMMAND,
    help::COMMAND,
    quit::COMMAND,
];

/// No file can take these names. Every other command gives way to a file of its name, so that a new one breaks nobody's.
#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "agents", "clear", "compact", "config", "context", "copy", "cost", "exit", "fork", "help", "hotkeys", "jobs", "login",
    "mcp", "memory", "model", "new", "plan", "quit", "rename", "resume", "rewind", "settings", "thinking", "undo", "usage",
];

pub use approvals::next_mode as next_approval_mode;
pub use jobs::detach_or_list;
pub use login::first_start;
pub use model::next_role;
pub use plan::{offer_finished_plan, withdraw_plan_offer};
pub use thinking::next_level as next_thinking_level;

/// The function of a command. An error is shown to the user.
pub type Run = fn(&mut App, arguments: &str) -> Result<(), UserError>;

/// One of omp's own slash commands.
pub struct Slash {
    pub name: &'static str,
    /// As in the manual: `[NAME]`.
    pub arguments: &'static str,
    pub about: &'static str,
    pub aliases: &'static [&'static str],
    /// The action whose key does the same, for the list to mention. Several are pressed in a row.
    pub key: &'static str,
    /// What the command would change, as it is now.
    pub value: fn(&App) -> String,
    /// Its arguments stay out of the history.
    pub secret: bool,
    pub run: Run,
}

impl Slash {
    pub const fn new(name: &'static str, about: &'static str, run: Run) -> Self {
        Self {
            name,
            arguments: "",
            about,
            aliases: &[],
            key: "",
            value: |_| String::new(),
            secret: false,
            run,
        }
    }

    pub fn usage(&self) -> String {
        format!("/{} {}", self.name, self.arguments).trim_end().to_owned()
    }

    fn is_named(&self, name: &str) -> bool {
        self.aliases.iter().chain([&self.name]).any(|known| known.eq_ignore_ascii_case(name))
    }
}

/// The command of this name or alias.
pub fn find(name: &str) -> Result<&'static Slash, UserError> {
    ALL.iter().find(|command| command.is_named(name)).ok_or_else(|| {
        let hint = match nearest(name, ALL.iter().map(|command| command.name)) {
            Some(near) => format!("did you mean `/{near}`?"),
            None => "`/help` lists them. To send it as a message, put a space before it".to_owned(),
        };
        UserError::usage(format!("there is no command `/{name}`")).hint(hint)
    })
}

/// Whether the name means omp's own command, whatever a file defines.
pub fn is_reserved(name: &str) -> bool {
    RESERVED.iter().any(|reserved| reserved.eq_ignore_ascii_case(name))
}

/// Runs a command without arguments, as a key does.
pub fn run_named(app: &mut App, name: &str) {
    let result = find(name).and_then(|command| (command.run)(app, ""));
    app.report(result);
}

/// For completion: the command of that very name, then those that start so, by use, then looser matches.
pub fn matching(app: &App, typed: &str) -> Vec<Item<String>> {
    let names: Vec<_> = ALL.iter().map(|command| command.name).collect();
    let loose = fuzzy::rank(typed, &names, |_| 0);
    let closeness = |index: usize| match &ALL[index] {
        command if command.is_named(typed) => Some(0),
        command if command.name.starts_with(typed) => Some(1),
        command if command.aliases.iter().any(|alias| alias.starts_with(typed)) => Some(2),
        _ => loose.iter().position(|found| *found == index).map(|place| 3 + place),
    };
    let mut found: Vec<_> = ALL
        .iter()
        .enumerate()
        .filter_map(|(index, command)| Some((closeness(index)?, command)))
        .collect();
    found.sort_by_key(|(closeness, _)| *closeness);
    let item = |(_, command): (usize, &Slash)| {
        let (name, value) = (format!("/{}", command.name), (command.value)(app));
        let keys: Vec<_> = command.key.split(' ').map(|action| app.keys.name(action)).collect();
        let keys = keys.join(" ");
        let note: Vec<_> =
            [value.as_str(), keys.trim()].into_iter().filter(|part| !part.is_empty()).collect();
        Item::new(&name, name.clone())
            .about(command.about)
            .note(note.join(app.look.theme.symbols.separator))
    };
    found.into_iter().map(item).collect()
}

/// Fails while the session works.
pub fn require_idle(app: &App) -> Result<(), UserError> {
    if app.state.is_idle() {
        return Ok(());
    }
    Err(UserError::new("omp is still working")
        .hint(format!("wait for it, or stop it with {}", app.keys.name("stop"))))
}
