//! What only the repository can tell about a change: whether it was pushed, is in use, or can still be had.

use std::collections::HashSet;
use std::io;

use bstr::{BStr, ByteSlice};
use omp_host::repository::Repository;

use super::compare::{Change, RefAction};
use super::dropped;
use super::state::{GitState, Item, branch_of};
use crate::snapshots::SnapshotRepo;

/// Gives each change that cannot be undone, even by force, the fate that says why.
pub fn mark(
    repo: &SnapshotRepo,
    repository: &Repository,
    now: &GitState,
    changes: &mut [Change],
) -> io::Result<()> {
    let all: Vec<_> = changes.iter().flat_map(wanted_objects).collect();
    let some_are_gone = !dropped::exist(repo, repository, &all);
    let staged = changes.iter().filter(|change| matches!(change.item, Item::Staged(_)));
    let staged: Vec<_> = staged.flat_map(wanted_objects).collect();
    let index_is_gone = some_are_gone && !dropped::exist(repo, repository, &staged);
    let in_use = branches_of_other_worktrees(repository, now)?;
    let pushes = pushes(repository)?;
    for change in changes {
        let is_gone = match change.item {
            Item::Staged(_) => index_is_gone,
            _ => some_are_gone && !dropped::exist(repo, repository, &wanted_objects(change)),
        };
        let branch = match change.item {
            Item::Head => change.wanted().and_then(branch_of),
            _ => Some(change.item.clone()),
        };
        if is_gone {
            change.fate = RefAction::Gone;
        } else if branch.is_some_and(|branch| in_use.contains(&branch)) {
            change.fate = RefAction::InOtherWorktree;
        } else if is_pushed(repository, change, now, &pushes)? {
            change.fate = RefAction::Pushed;
        }
    }
    Ok(())
}

/// The objects that must exist for a change to be undone.
pub fn wanted_objects(change: &Change) -> Vec<&BStr> {
    change.wanted().map(|value| change.item.objects(value.as_bstr())).unwrap_or_default()
}

fn branches_of_other_worktrees(repository: &Repository, now: &GitState) -> io::Result<Vec<Item>> {
    let list = repository.run(&["worktree", "list", "--porcelain"])?;
    let names = list.lines().filter_map(|line| line.strip_prefix(b"branch "));
    let own = now.get(&Item::Head).and_then(branch_of);
    Ok(names.map(|name| Item::Ref(name.into())).filter(|it| Some(it) != own.as_ref()).collect())
}

/// The commits that this repository has pushed, by the reflogs of its remote branches. What it only fetched is not there.
fn pushes(repository: &Repository) -> io::Result<Vec<u8>> {
    if repository.run(&["for-each-ref", "--count=1", "refs/remotes"])?.is_empty() {
        return Ok(Vec::new());
    }
    let filter = "--grep-reflog=^update by push";
    repository.run(&["log", "--walk-reflogs", "--remotes", filter, "--format=%H", "--"])
}

/// Whether a branch has a commit that no ref had before the change, and that has been pushed.
fn is_pushed(
    repository: &Repository,
    change: &Change,
    now: &GitState,
    pushes: &[u8],
) -> io::Result<bool> {
    let is_branch = matches!(&change.item, Item::Ref(name) if name.starts_with(b"refs/heads/"));
    let Some(tip) = now.get(&change.item).filter(|_| is_branch && !pushes.is_empty()) else {
        return Ok(false);
    };
    let count = |excluded: HashSet<&BStr>| {
        let revisions = dropped::revisions([tip.as_bstr()], excluded);
        repository.run_with(&["rev-list", "--count", "--ignore-missing", "--stdin"], &revisions)
    };
    let made = count(change.before.tips().collect())?;
    Ok(made != count(change.before.tips().chain(pushes.lines().map(BStr::new)).collect())?)
}
