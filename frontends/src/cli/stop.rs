//! `omp stop`: the end of a live session, from outside it.

use omp_actors::session::Remote;

use super::{CliResult, Globals, say};

/// Stop a live session's turn and jobs, and close it
#[derive(clap::Args)]
pub struct Stop {
    /// An id, the start of one, or `last` for the newest in this folder or its worktrees
    session: String,
}

impl Stop {
    pub async fn run(self, globals: Globals) -> CliResult {
        let here = globals.workspace()?;
        let folder =
            here.store().find_among(&self.session, &here.cwd, &here.is_here_or_in_worktree())?;
        match Remote::stop(&folder).await {
            Ok(true) => {}
            Ok(false) => say(
                "note",
                "the turn is stopped, and the program that opened the session keeps it open",
            ),
            Err(error) if folder.is_live() => return Err(error.into()),
            Err(_) => say("note", &format!("session {} is closed already", folder.id())),
        }
        Ok(())
    }
}
