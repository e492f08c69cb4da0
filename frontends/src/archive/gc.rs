//! What takes room and is of no more use.
//!
//! Invariant: nothing that a remaining session needs is deleted, and nothing of a live one is touched.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use omp_engine::UserError;
use omp_host::Workspace;
use omp_store::{Listing, Loaded};
use omp_tools::snapshots::{LastUse, SnapshotRepo};

/// Anything younger may belong to a process that is only starting.
const ABANDONED: Duration = Duration::from_secs(3600);

/// One thing that `omp gc` can delete or shrink.
#[derive(Debug)]
pub enum Cleanup {
    DeleteSession(Box<Listing>),
    /// Half of a session that a kill left behind.
    DeleteLeftover(PathBuf),
    /// No session has a snapshot in it.
    DeleteSnapshots(PathBuf, LastUse),
    /// Sessions need only these trees of it.
    PruneSnapshots(PathBuf, LastUse, BTreeSet<String>),
}

/// Finds what can be cleared up. With `older_than`, sessions that have not been used for that long go too.
pub fn cleanups(
    workspace: &Workspace,
    older_than: Option<Duration>,
) -> Result<Vec<Cleanup>, UserError> {
    let (store, now) = (workspace.store(), SystemTime::now());
    let age = |time: SystemTime| now.duration_since(time).unwrap_or_default();
    let is_expired = |Listing { live, meta, .. }: &Listing| {
        let used = SystemTime::UNIX_EPOCH + Duration::from_millis(meta.updated_at);
        !live && meta.seq > 0 && older_than.is_some_and(|limit| age(used) >= limit)
    };
    let repos = folders_in(&SnapshotRepo::shelf(workspace));
    let last_uses = repos.map(|folder| (folder.clone(), LastUse::of(&folder))).collect();
    let listings = store.try_list()?;
    let is_leftover = |path: &PathBuf| {
        let changed = fs::metadata(path).and_then(|folder| folder.modified());
        changed.is_ok_and(|changed| age(changed) > ABANDONED)
    };
    let leftovers =
        store.staging_dirs().into_iter().filter(is_leftover).map(Cleanup::DeleteLeftover);
    // A subagent is part of its parent's record, so it stays as long as that does.
    let by_id: BTreeMap<_, _> = listings.iter().map(|it| (&it.id, it)).collect();
    let goes = |listing: &&Listing| {
        let lineage = successors(Some(*listing), |it| by_id.get(it.meta.parent.as_ref()?).copied());
        lineage.take(by_id.len()).all(is_expired)
    };
    let going: BTreeSet<_> = listings.iter().filter(goes).map(|it| it.id.clone()).collect();
    let (expired, kept): (Vec<_>, Vec<_>) =
        listings.into_iter().partition(|it| going.contains(&it.id));
    let expired = expired.into_iter().map(|listing| Cleanup::DeleteSession(listing.into()));
    Ok(expired.chain(leftovers).chain(snapshot_cleanups(workspace, &last_uses, &kept)).collect())
}

fn snapshot_cleanups(
    workspace: &Workspace,
    last_uses: &BTreeMap<PathBuf, LastUse>,
    sessions: &[Listing],
) -> Vec<Cleanup> {
    let mut repos: BTreeMap<_, BTreeSet<String>> =
        last_uses.keys().map(|folder| (folder.clone(), BTreeSet::new())).collect();
    for Listing { id, live, meta, .. } in sessions {
        if repos.is_empty() {
            break;
        }
        let loaded = workspace.store().folder(id).load().ok();
        let is_read_whole = loaded.as_ref().is_some_and(|loaded| loaded.damage.is_none());
        // What such a session needs cannot be known.
        if *live || !is_read_whole {
            if meta.cwd.is_empty() {
                return Vec::new();
            }
            for root in Path::new(&meta.cwd).ancestors() {
                repos.remove(&SnapshotRepo::folder_for(workspace, root));
            }
        }
        for snapshot in loaded.iter().flat_map(|Loaded { state, .. }| state.undo.snapshots()) {
            let folder = SnapshotRepo::folder_for(workspace, snapshot.root.as_ref());
            if let Some(needed) = repos.get_mut(&folder) {
                needed.insert(snapshot.tree.clone());
            }
        }
    }
    let cleanup = |(folder, trees): (PathBuf, BTreeSet<String>)| {
        let last_use = *last_uses.get(&folder)?;
        if trees.is_empty() {
            return Some(Cleanup::DeleteSnapshots(folder, last_use));
        }
        let is_pruned = SnapshotRepo::is_pruned(&folder, &trees);
        (!is_pruned).then_some(Cleanup::PruneSnapshots(folder, last_use, trees))
    };
    repos.into_iter().filter_map(cleanup).collect()
}

fn folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path())
}

/// The size of all the files below a folder.
pub fn bytes_in(folder: &Path) -> u64 {
    let files = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    files.filter_map(|it| it.metadata().ok()).filter(|it| it.is_file()).map(|it| it.len()).sum()
}

impl Cleanup {
    pub fn folder(&self, workspace: &Workspace) -> PathBuf {
        match self {
            Self::DeleteSession(listing) => workspace.store().folder(&listing.id).path().into(),
            Self::DeleteLeftover(folder)
            | Self::DeleteSnapshots(folder, _)
            | Self::PruneSnapshots(folder, ..) => folder.clone(),
        }
    }

    /// What its folder holds now.
    pub fn bytes(&self, workspace: &Workspace) -> u64 {
        bytes_in(&self.folder(workspace))
    }

    pub fn run(&self, workspace: &Workspace) -> Result<(), UserError> {
        let (store, folder) = (workspace.store(), self.folder(workspace));
        let done = match self {
            Self::DeleteSession(listing) => return store.remove(&store.folder(&listing.id)),
            Self::DeleteLeftover(_) => fs::remove_dir_all(&folder),
            Self::DeleteSnapshots(_, last_use) => SnapshotRepo::delete(&folder, *last_use),
            Self::PruneSnapshots(_, last_use, trees) => {
                SnapshotRepo::prune(workspace, &folder, *last_use, trees)
            }
        };
        done.map_err(|error: io::Error| {
            UserError::new(format!("cannot clear up {}: {error}", folder.display()))
        })
    }
}
