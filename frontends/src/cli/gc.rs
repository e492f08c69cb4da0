//! `omp gc`: says what could be deleted, and deletes it if told to.

use std::io::{IsTerminal, Write, stdin, stdout};
use std::sync::Arc;
use std::time::Duration;

use omp_engine::UserError;
use omp_host::{Workspace, WorktreeHome};
use omp_tools::worktree::{Purpose, Worktree};

use super::confirm::confirm;
use super::{CliResult, Globals, print, say};
use crate::archive::{self, Cleanup};
use crate::worktrees;
use omp_text::figures::{count, size};
use omp_text::sanitize;

const DAY: Duration = Duration::from_secs(86_400);
const LATER: &str = "run `omp gc` again later";

/// Delete merged worktrees, and the snapshots of files that no session needs, after a preview
#[derive(clap::Args)]
pub struct Gc {
    /// Also delete the sessions that have not been used for this many days
    #[arg(long, value_name = "DAYS")]
    older_than: Option<u32>,
    /// Delete only these worktrees, even if they hold unmerged work
    #[arg(long, value_name = "NAME", num_args = 1.., conflicts_with = "older_than")]
    worktree: Vec<String>,
    /// Do it without asking
    #[arg(short, long)]
    yes: bool,
}

impl Gc {
    pub async fn run(self, globals: Globals) -> CliResult {
        let workspace = Arc::new(globals.workspace()?);
        if !self.worktree.is_empty() {
            return self.discard_worktrees(&workspace).await;
        }
        let age = self.older_than.map(|days| DAY * days);
        let cleanups = archive::cleanups(&workspace, age)?;
        let worktrees = spare_worktrees(&workspace).await;
        if cleanups.is_empty() && worktrees.is_empty() {
            say("note", "there is nothing to clear up");
            return Ok(());
        }
        for cleanup in &cleanups {
            let room = size(cleanup.bytes(&workspace));
            writeln!(stdout(), "{room:>10}  {}", sanitize(&describe(cleanup, &workspace)))?;
        }
        for spare in &worktrees {
            let (room, root) = (size(archive::bytes_in(&spare.root)), spare.root.display());
            print(&format!("{room:>10}  delete the worktree {root}, which has no unmerged work"))?;
        }
        if !self.yes && !stdin().is_terminal() {
            say("note", "nothing was deleted; add `--yes` to go ahead");
            return Ok(());
        }
        confirm("Go ahead?", self.yes)?;
        // Sessions may have gone on while the question waited, and need snapshots that they did not need then.
        let previewed: Vec<_> = cleanups.iter().map(|cleanup| cleanup.folder(&workspace)).collect();
        let mut cleanups = archive::cleanups(&workspace, age)?;
        cleanups.retain(|cleanup| previewed.contains(&cleanup.folder(&workspace)));
        let (mut freed, mut failures) = (0, Vec::new());
        for cleanup in &cleanups {
            let before = cleanup.bytes(&workspace);
            // A store that is in use does not keep the others from being cleared up. A session that
            // stays needs its snapshots, though.
            match (cleanup.run(&workspace), cleanup) {
                (Err(error), Cleanup::DeleteSession(_)) => return Err(error.hint(LATER).into()),
                (done, _) => failures.extend(done.err()),
            }
            freed += before.saturating_sub(cleanup.bytes(&workspace));
        }
        for spare in &worktrees {
            // Work may have begun in it while the question waited.
            if worktrees::reason_to_keep(&workspace, spare).await.is_none() {
                let before = archive::bytes_in(&spare.root);
                failures.extend(worktrees::remove(spare).await.err());
                freed += before.saturating_sub(archive::bytes_in(&spare.root));
            }
        }
        writeln!(stdout(), "Freed {}.", size(freed))?;
        let Some(last) = failures.pop() else { return Ok(()) };
        for failure in failures.iter() {
            say("error", &failure.message);
        }
        Err(last.hint(LATER).into())
    }

    async fn discard_worktrees(&self, workspace: &Arc<Workspace>) -> CliResult {
        let mut named = Vec::new();
        for name in &self.worktree {
            let found = worktrees::find(workspace, name)?;
            if let Some(live) = worktrees::sessions_in(workspace, &found)?.iter().find(|it| it.live)
            {
                let message = format!("session {} is open in `{}`", live.short_id, found.name);
                return Err(UserError::new(message).hint("close it first").into());
            }
            let reason = worktrees::reason_to_keep(workspace, &found).await;
            let reason = reason.map(|reason| format!(", although {reason}")).unwrap_or_default();
            print(&format!("delete the worktree {}{reason}", found.root.display()))?;
            named.push(found);
        }
        let worktrees = count(named.len(), "worktree");
        confirm(&format!("Delete {worktrees} for good?"), self.yes)?;
        for found in &named {
            worktrees::remove(found).await?;
        }
        print(&format!("Deleted {worktrees}."))
    }
}

/// The worktrees of all projects with which nothing would be lost. It says why each of the others stays.
async fn spare_worktrees(workspace: &Arc<Workspace>) -> Vec<Worktree> {
    let homes = WorktreeHome::all(workspace);
    let (mut spare, mut has_kept) = (Vec::new(), false);
    for found in homes.iter().flat_map(|home| Worktree::list(workspace, home)) {
        // A terminal has no session until its first prompt.
        let is_starting = found.age().is_some_and(|age| age < DAY)
            && worktrees::sessions_in(workspace, &found).is_ok_and(|sessions| sessions.is_empty());
        let reason = match worktrees::reason_to_keep(workspace, &found).await {
            None if !found.root.exists() => None,
            None if found.purpose() == Purpose::Subagent => Some("a subagent left it".into()),
            None if is_starting => Some("a session may be about to start in it".into()),
            reason => reason,
        };
        match reason {
            Some(reason) => {
                say("note", &format!("the worktree {} stays, as {reason}", found.root.display()));
                has_kept = true;
            }
            None => spare.push(found),
        }
    }
    if has_kept {
        say(
            "hint",
            "in its project, `omp merge NAME` takes a worktree's work, and `omp gc --worktree NAME` deletes it",
        );
    }
    spare
}

fn describe(cleanup: &Cleanup, workspace: &Workspace) -> String {
    let folder = cleanup.folder(workspace);
    let name = folder.strip_prefix(&workspace.home).unwrap_or(&folder).display();
    match cleanup {
        Cleanup::DeleteSession(it) => format!("delete session {}: {}", it.short_id, it.meta.title),
        Cleanup::DeleteLeftover(_) => format!("delete {name}, which a killed omp left"),
        Cleanup::DeleteSnapshots(..) => format!("delete {name}, which no session needs"),
        Cleanup::PruneSnapshots(..) => format!("shrink {name} to what sessions need"),
    }
}
