//! The words that `omp memory` and `/memory` share.

use omp_engine::request::MemoryAction;

const BAR_WIDTH: usize = 24;

/// Show this project's memory, clear it, or rebuild it from the sessions
#[derive(clap::Parser)]
pub struct Memory {
    #[command(subcommand)]
    pub action: Option<Action>,
}

#[derive(Clone, Default, clap::Subcommand)]
pub enum Action {
    /// Show what memory adds to the prompt (the default)
    #[default]
    View,
    /// Show the backend, the bank, what is pending and the last error
    Status,
    /// Make the memories again from every session of this project
    #[command(alias = "enqueue")]
    Rebuild {
        /// Include, without asking, sessions from when this backend was not in use
        #[arg(short, long)]
        yes: bool,
    },
    /// Delete the local files. A Hindsight server keeps its data
    #[command(alias = "reset")]
    Clear {
        /// Taken for scripts' sake: nothing is asked, since `rebuild` brings it all back
        #[arg(short, long, hide = true)]
        yes: bool,
    },
    /// Manage Hindsight's mental models, the summaries that the server keeps current
    Mm {
        #[command(subcommand)]
        action: Option<ModelAction>,
    },
}

#[derive(Clone, Default, clap::Subcommand)]
pub enum ModelAction {
    /// List this project's mental models (the default)
    #[default]
    List,
    /// Print a mental model
    Show {
        /// The mental model's id, as `list` prints it
        id: String,
    },
    /// Print how a mental model has changed
    History {
        /// The mental model's id, as `list` prints it
        id: String,
    },
    /// Have the server write a mental model again
    Refresh {
        /// The mental model's id. Without it, all those that the server keeps current
        id: Option<String>,
    },
    /// Create any of omp's standard mental models that are missing
    Seed,
    /// Fetch the mental models again for the next prompt
    Reload,
    /// Delete a mental model from the server
    #[command(alias = "remove")]
    Delete {
        /// The mental model's id, as `list` prints it
        id: String,
    },
}

/// What the words ask for. A rebuild stands apart, since it may have a question for the user.
pub enum Wanted {
    Rebuild { yes: bool },
    Other(MemoryAction),
}

impl Memory {
    pub fn wanted(self) -> Wanted {
        Wanted::Other(match self.action.unwrap_or_default() {
            Action::Rebuild { yes } => return Wanted::Rebuild { yes },
            Action::View => MemoryAction::View,
            Action::Status => MemoryAction::Status,
            Action::Clear { .. } => MemoryAction::Clear,
            Action::Mm { action } => match action.unwrap_or_default() {
                ModelAction::List | ModelAction::Reload => MemoryAction::ListModels,
                ModelAction::Show { id } => MemoryAction::ShowModel { model: id },
                ModelAction::History { id } => MemoryAction::ModelHistory { model: id },
                ModelAction::Refresh { id } => MemoryAction::RefreshModels { model: id },
                ModelAction::Seed => MemoryAction::SeedModels,
                ModelAction::Delete { id } => MemoryAction::DeleteModel { model: id },
            },
        })
    }
}

pub fn progress_bar(done: usize, total: usize) -> String {
    let filled = "#".repeat(BAR_WIDTH * done / total.max(1));
    format!("[{filled:-<BAR_WIDTH$}] {done}/{total} sessions")
}
