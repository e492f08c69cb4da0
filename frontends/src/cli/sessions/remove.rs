//! `omp sessions rm`.

use std::collections::VecDeque;
use std::io::{Write, stdout};
use std::sync::Arc;

use omp_engine::UserError;
use omp_host::Workspace;
use omp_tools::worktree::{Purpose, Worktree};

use crate::cli::confirm::confirm;
use crate::cli::{CliResult, say};
use crate::worktrees;
use omp_text::figures::count;
use omp_text::sanitize;

/// Deletes sessions with their subagents. One name that is wrong or live stops it before any session is deleted.
///
/// A worktree goes with its last session, unless it holds unmerged work.
pub async fn run(workspace: &Arc<Workspace>, names: &[String], yes: bool) -> CliResult {
    let store = workspace.store();
    let mut folders = Vec::new();
    let named = names.iter().map(|name| store.find(name, &workspace.cwd));
    let mut wanted = named.collect::<Result<VecDeque<_>, _>>()?;
    let listings = store.try_list()?;
    while let Some(folder) = wanted.pop_front() {
        if folder.is_live() {
            let error = UserError::new(format!("session {} is live", folder.id()));
            return Err(error.hint("close it first").into());
        }
        if !folders.contains(&folder) {
            let own = listings.iter().filter(|it| it.meta.parent.as_deref() == Some(folder.id()));
            wanted.extend(own.map(|subagent| store.folder(&subagent.id)));
            folders.push(folder);
        }
    }
    let mut worktrees: Vec<Worktree> = Vec::new();
    for folder in &folders {
        let meta = folder.meta().unwrap_or_default();
        writeln!(stdout(), "{}  {}", folder.id(), sanitize(&meta.title))?;
        if let Some(found) = Worktree::holding(workspace, &meta.cwd)
            && found.purpose() == Purpose::Session
            && worktrees.iter().all(|known| known.root != found.root)
            && worktrees::sessions_in(workspace, &found)?
                .iter()
                .all(|it| folders.contains(&store.folder(&it.id)))
        {
            worktrees.push(found);
        }
    }
    let sessions = count(folders.len(), "session");
    confirm(&format!("Delete {sessions} for good?"), yes)?;
    // These come first, as the logs tell which ignored files are work.
    for found in &worktrees {
        let name = &found.name;
        if let Some(reason) = worktrees::reason_to_keep(workspace, found).await {
            say("note", &format!("the worktree `{name}` stays, as {reason}"));
            say(
                "hint",
                &format!(
                    "`omp merge {name}` takes its work, and `omp gc --worktree {name}` deletes it"
                ),
            );
        } else {
            worktrees::remove(found).await?;
            writeln!(stdout(), "Deleted the worktree `{name}`, which had no unmerged work.")?;
        }
    }
    folders.iter().try_for_each(|folder| store.remove(folder))?;
    Ok(writeln!(stdout(), "Deleted {sessions}.")?)
}
