//! `omp wait`: the end of a turn that runs elsewhere, as `-p` would have given it.

use futures_util::StreamExt;
use omp_engine::state::Block;
use omp_engine::{Outcome, State, Status, UserError};
use omp_store::SessionFolder;

use super::{CliResult, Globals, say, warn_all};
use crate::print::{print_reply, verdict};
use crate::terminal::link::{Link, Role};

/// Wait for a session's turn to end, print its reply, and exit as -p would have
#[derive(clap::Args)]
pub struct Wait {
    /// An id, the start of one, or `last` for the newest in this folder or its worktrees
    session: String,
}

impl Wait {
    pub async fn run(self, globals: Globals) -> CliResult {
        let here = globals.workspace()?;
        let folder =
            here.store().find_among(&self.session, &here.cwd, &here.is_here_or_in_worktree())?;
        let state = match Link::attach(folder.clone(), Role::Watcher).await {
            Ok(link) => follow(link).await?,
            Err(error) if folder.is_live() => return Err(error.into()),
            Err(_) => read(&folder)?,
        };
        folder.dismiss();
        if !state.is_idle() {
            let id = folder.id();
            return Err(UserError::new(format!(
                "the omp that owned session {id} has gone in mid-turn"
            ))
            .hint(format!("its log is whole: `omp --resume {id}` goes on with it"))
            .into());
        }
        if state.turns == 0 {
            return Ok(());
        }
        let prompt = state.entries.iter().rfind(|entry| matches!(entry.block, Block::Message(_)));
        let since = prompt.map_or(0, |entry| entry.seq);
        print_reply(&state, since)?;
        let mut unapproved: Vec<_> = (state.entries.iter().filter(|entry| entry.seq > since))
            .filter_map(|entry| entry.block.as_call())
            .filter(|call| call.outcome() == Some(Outcome::Unapproved))
            .map(|call| format!("`{}`", call.name))
            .collect();
        unapproved.sort();
        unapproved.dedup();
        Ok(verdict(&state, &unapproved)?)
    }
}

fn read(folder: &SessionFolder) -> Result<State, UserError> {
    let (state, torn_tail) = folder.load()?.resumable()?;
    warn_all(torn_tail);
    Ok(state)
}

/// The state once nothing runs. If the owner closes then, it has done so on return, so the session can be resumed at once.
async fn follow(mut link: Link) -> Result<State, UserError> {
    let mut state = std::mem::take(&mut link.state);
    let mut status = Status::Working;
    while !state.is_idle() {
        let before = std::mem::replace(&mut status, Status::of(&state));
        if status == Status::Waiting && before != status {
            say("note", &format!("the session waits for an answer: `omp --resume {}`", state.id));
        }
        let Some(records) = link.records.next().await else { break };
        for record in records?.iter() {
            state.apply(record);
        }
    }
    warn_all(link.leave(false, |_| {}).await?.warnings);
    Ok(state)
}
