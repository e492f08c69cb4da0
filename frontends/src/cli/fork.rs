//! `omp fork`: a new session from any point of another.

use std::io::{IsTerminal, Write, stderr, stdout};

use omp_actors::session::{self, ForkSource};
use omp_engine::Seq;
use omp_tools::worktree::random_name;

use super::source::session_to_read;
use super::{CliResult, Globals, say};

/// As many characters as `omp sessions` shows of an id.
const MIN_ID_CHARACTERS: usize = 8;

/// Start a new session from any point of another, and print its id
#[derive(clap::Args)]
pub struct Fork {
    /// An id, the start of one, `last` for the newest in this folder, or a .jsonl file
    #[arg(default_value = "last")]
    session: String,
    /// Keep the events up to this one, and not all of them
    #[arg(long, value_name = "SEQ", value_parser = clap::value_parser!(u64).range(1..))]
    at: Option<Seq>,
    /// Give the fork a git worktree of its own, with the files as they were at that event
    #[arg(long, value_name = "NAME")]
    worktree: Option<Option<String>>,
}

impl Fork {
    pub async fn run(mut self, globals: Globals) -> CliResult {
        let services = globals.services()?;
        let workspace = &services.host.workspace;
        // In `omp fork --worktree SESSION`, the flag has taken the session for a name.
        let is_session = |name: &mut String| {
            (name == "last" || name.len() >= MIN_ID_CHARACTERS)
                && workspace.store().find(name, &workspace.cwd).is_ok()
        };
        if self.session == "last"
            && let Some(session) = self.worktree.as_mut().and_then(|name| name.take_if(is_session))
        {
            self.session = session;
        }
        let parent = session_to_read(&services.host, &self.session)?;
        let fork = match self.worktree {
            None => session::fork(&services, &parent, self.at)?,
            Some(name) => {
                let source = ForkSource::of(workspace, &parent, self.at)?;
                let name = name.unwrap_or_else(|| random_name("fork"));
                let (fork, worktree) = source.fork(&services, &parent, self.at, &name).await?;
                say("note", &format!("its files are in the worktree {}", worktree.root.display()));
                for note in source.notes() {
                    say("note", note);
                }
                fork
            }
        };
        if let Some(damage) = fork.damage {
            say("warning", &format!("{damage}; the fork has the events up to {}", fork.at));
        }
        writeln!(stdout(), "{}", fork.folder.id())?;
        if stderr().is_terminal() {
            say("hint", &format!("`omp --resume {}` goes on with it", fork.folder.id()));
        }
        Ok(())
    }
}
