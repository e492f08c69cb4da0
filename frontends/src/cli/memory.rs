//! `omp memory`, and the words that `/memory` shares with it.

use std::io::{IsTerminal, Write, stderr, stdin};

use omp_actors::memory::hindsight::{Server, models};
use omp_actors::memory::{Scope, commands};
use omp_engine::memory::Backend;
use omp_engine::memory::blocks::MentalModel;
use omp_engine::memory::text::to_the_minute;
use omp_engine::{State, UserError};
use omp_store::Listing;

use super::confirm::agrees;
use super::{CliResult, Globals, print, say};
use crate::figures::count;
use crate::terminal::text::sanitize_lines;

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

impl Memory {
    pub async fn run(self, globals: Globals) -> CliResult {
        let services = globals.services()?;
        services
            .host
            .config
            .settings()
            .warnings()
            .iter()
            .for_each(|warning| say("warning", warning));
        let scope = Scope::of(&services.memories);
        let said = match self.action.unwrap_or_default() {
            Action::Rebuild { yes } => {
                let sessions = commands::unconsented(&scope).await?;
                let agreed = sessions.is_empty() || ask(&question(&scope, &sessions), yes)?;
                let consented = sessions.into_iter().filter(|_| agreed).map(|it| it.id).collect();
                commands::rebuild(&scope, consented, &show_progress).await?
            }
            action => action.perform(&scope, None).await?,
        };
        print(&said)
    }
}

impl Action {
    /// A rebuild that comes this way asks nothing, and takes in only what needs no consent.
    pub async fn perform(self, scope: &Scope, session: Option<State>) -> Result<String, UserError> {
        match self {
            Self::View => commands::view(scope, session).await,
            Self::Status => commands::status(scope).await,
            Self::Rebuild { .. } => commands::rebuild(scope, Vec::new(), &|_, _| {}).await,
            Self::Clear { .. } => commands::clear(scope).await,
            Self::Mm { .. } if scope.memories.backend() != Backend::Hindsight => {
                Err(UserError::new("only Hindsight has mental models")
                    .hint("set `memory.backend` to `hindsight`"))
            }
            Self::Mm { action } => {
                action.unwrap_or_default().perform(&Server::new(scope.clone())).await
            }
        }
    }
}

impl ModelAction {
    async fn perform(self, server: &Server) -> Result<String, UserError> {
        let (lines, otherwise) = match self {
            Self::List | Self::Reload => {
                let row = |model: MentalModel| {
                    let refreshed = model.last_refreshed_at.unwrap_or("never".into());
                    format!("{}  {}, refreshed {refreshed}", model.id, model.name)
                };
                (
                    models::list(server).await?.into_iter().map(row).collect(),
                    "There are no mental models yet.",
                )
            }
            Self::Show { id } => {
                let content = models::find(server, &id).await?.content;
                (Vec::from_iter(content.filter(|it| !it.trim().is_empty())), "It is still empty.")
            }
            Self::History { id } => (
                models::history(server, &models::find(server, &id).await?).await?,
                "It has not changed yet.",
            ),
            Self::Refresh { id } => {
                let mut chosen = match &id {
                    Some(id) => vec![models::find(server, id).await?],
                    None => models::list(server).await?,
                };
                chosen.retain(|model| {
                    id.is_some() || model.trigger["refresh_after_consolidation"] == true
                });
                for model in &chosen {
                    models::refresh(server, model).await?;
                }
                (
                    chosen.iter().map(|it| format!("Refreshing {}.", it.id)).collect(),
                    "There is none to refresh.",
                )
            }
            Self::Seed => {
                let created = models::seed(server, &models::list(server).await?).await?;
                (created.iter().map(|id| format!("Created {id}.")).collect(), "None is missing.")
            }
            Self::Delete { id } => {
                models::delete(server, &models::find(server, &id).await?).await?;
                (vec![format!("Deleted {id}.")], "")
            }
        };
        Ok(if lines.is_empty() {
            otherwise.to_owned()
        } else {
            lines.join("\n").trim_end().to_owned()
        })
    }
}

/// The sessions that need consent, and what would become of them.
pub fn question(scope: &Scope, sessions: &[Listing]) -> String {
    let row = |Listing { short_id, meta, .. }: &Listing| {
        format!("\n  {short_id}  {}  {}", to_the_minute(meta.updated_at), meta.title)
    };
    let reader = match scope.memories.backend() {
        Backend::Hindsight => Server::new(scope.clone()).address(),
        Backend::Local | Backend::Off => "the default model".to_owned(),
    };
    format!(
        "{} had turns that were not recorded for this memory, as when it was off:{}\nTaking those in sends them to {reader}.",
        count(sessions.len(), "session"),
        sessions.iter().map(row).collect::<String>()
    )
}

fn ask(question: &str, yes: bool) -> CliResult<bool> {
    writeln!(stderr(), "{}", sanitize_lines(question))?;
    if yes {
        return Ok(true);
    }
    if !stdin().is_terminal() {
        say("note", "they are left out; `--yes` takes them in");
        return Ok(false);
    }
    Ok(agrees("Take them in?")? == Some(true))
}

pub fn progress_bar(done: usize, total: usize) -> String {
    let filled = "#".repeat(BAR_WIDTH * done / total.max(1));
    format!("[{filled:-<BAR_WIDTH$}] {done}/{total} sessions")
}

/// A terminal has one line redrawn, and anything else gets a line for each tenth.
pub fn show_progress(done: usize, total: usize) {
    let bar = progress_bar(done, total);
    let _ = match stderr().is_terminal() {
        _ if done == 0 && total == 0 => Ok(()),
        true => write!(stderr(), "\r{bar}{}", if done == total { "\n" } else { "" }),
        false if done > 0 && done * 10 / total > (done - 1) * 10 / total => {
            writeln!(stderr(), "{bar}")
        }
        false => Ok(()),
    };
}
