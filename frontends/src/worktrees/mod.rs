//! What the commands that find, merge and remove worktrees share.

mod proposal;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use omp_engine::state::receipt::FileStat;
use omp_engine::{Event, State, ToolKind, UserError};
use omp_host::{Workspace, WorktreeHome};
use omp_store::Listing;
use omp_text::figures::count;
use omp_tools::worktree::{Worktree, is_valid_name};
pub use proposal::Proposal;

use crate::output::say;

/// Whether a session is the user's own, and no subagent.
pub fn is_top_level(listing: &Listing) -> bool {
    listing.meta.parent.is_none()
}

/// The worktree that the user means: by its name, by a session that works in it, or `last` for this project's newest.
pub fn find(workspace: &Arc<Workspace>, name: &str) -> Result<Worktree, UserError> {
    let (home, store) = (WorktreeHome::of(workspace), workspace.store());
    let named = |name: &str| Worktree::named(workspace, &home, name);
    if let Some(worktree) = named(name) {
        return Ok(worktree);
    }
    let all = Worktree::list(workspace, &home);
    let names: Vec<_> = all.iter().map(|worktree| worktree.name.as_str()).collect();
    let hint = if names.is_empty() {
        "this project has none; `omp --worktree` makes one".to_owned()
    } else {
        format!("this project has {}", names.join(", "))
    };
    let (found, missing) = if name == "last" {
        let mut listings = store.try_list()?.into_iter().filter(is_top_level);
        let newest = listings.find_map(|listing| named(home.name_at(&listing.meta.cwd)?));
        (newest, "no session works in a worktree".to_owned())
    } else if is_valid_name(name) && store.list().iter().any(|it| it.id.starts_with(name)) {
        let cwd = store.find(name, &workspace.cwd)?.meta().unwrap_or_default().cwd;
        (Worktree::holding(workspace, &cwd), format!("session {name} has no worktree"))
    } else {
        // A project that has moved or gone has left its worktrees in another folder.
        let homes = WorktreeHome::all(workspace);
        let mut orphans = homes.iter().filter(|home| !home.main_root.join(".git").exists());
        let orphan = orphans.find_map(|home| Worktree::named(workspace, home, name));
        (orphan, format!("there is no worktree or session `{name}`"))
    };
    found.ok_or_else(|| UserError::new(missing).hint(hint))
}

/// The sessions that last ran in a worktree, newest first.
pub fn sessions_in(workspace: &Workspace, worktree: &Worktree) -> Result<Vec<Listing>, UserError> {
    let mut listings = workspace.store().try_list()?;
    listings.retain(|listing| Path::new(&listing.meta.cwd).starts_with(&worktree.root));
    Ok(listings)
}

/// The files that these sessions changed with a file tool.
fn written_by(workspace: &Workspace, sessions: &[Listing]) -> Vec<PathBuf> {
    let mut written = Vec::new();
    for listing in sessions {
        let mut state = State::default();
        for record in workspace.store().folder(&listing.id).records(1).map_while(Result::ok) {
            state.apply(&record);
            if let Event::FileSeen { call, path, .. } = record.event
                && state.call(call).is_none_or(|call| call.profile().kind != ToolKind::Read)
            {
                written.push(path.into());
            }
        }
    }
    written
}

/// Why a worktree may be removed only if the user names it. There is no reason if nothing would be lost with it.
pub async fn reason_to_keep(workspace: &Workspace, worktree: &Worktree) -> Option<String> {
    let search = async {
        let sessions = sessions_in(workspace, worktree).map_err(io::Error::other)?;
        if let Some(live) = sessions.iter().find(|listing| listing.live) {
            return Ok(Some(format!("session {} is open in it", live.short_id)));
        }
        if !worktree.root.exists() {
            return Ok(None);
        }
        let work = worktree.work().await?;
        let mut unmerged = work.left_out(written_by(workspace, &sessions)).await?;
        if !work.merge().await?.is_empty() {
            unmerged.insert(0, summary(&work.changes().await?));
        }
        let reason = format!("it has unmerged work: {}", unmerged.join(", "));
        io::Result::Ok((!unmerged.is_empty()).then_some(reason))
    };
    search.await.unwrap_or_else(|error| Some(format!("it cannot be read ({error})")))
}

/// Deletes a worktree, whatever it holds, and says so if its branch stays.
pub async fn remove(worktree: &Worktree) -> Result<(), UserError> {
    let kept = worktree.remove().await.map_err(|error| {
        UserError::new(format!("cannot delete the worktree `{}`: {error}", worktree.name))
    })?;
    if let Some(branch) = kept {
        say("note", &format!("the branch {branch} stays, with its commits"));
    }
    Ok(())
}

/// Such as `3 files +12 -4`.
pub fn summary(changes: &[FileStat]) -> String {
    let (added, removed) = FileStat::total(changes);
    format!("{} +{added} -{removed}", count(changes.len(), "file"))
}

/// Such as `+12 -4`, for one file.
pub fn line_counts(change: &FileStat) -> String {
    change.lines.map_or("binary".into(), |(added, removed)| format!("+{added} -{removed}"))
}
