//! Deleting from a store, which only `omp gc` does, and only while nobody uses the store.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use omp_host::Workspace;
use omp_store::files::{open_private, replace};

use super::SnapshotRepo;
use super::git_state::pack_prefix;
use super::object_files::ObjectFile;
use super::repo::{DROPPED, LOCK, Objects, SCRATCH, is_id};
use super::scanner::newest_tree;

/// The trees that the last pruning was told to keep, one a line.
const KEPT: &str = "kept";

/// When a store was last opened. Taken before the sessions are read, it shows whether one can have needed more since.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LastUse(Option<SystemTime>);

impl LastUse {
    pub fn of(folder: &Path) -> Self {
        Self(fs::metadata(folder.join(LOCK)).and_then(|lock| lock.modified()).ok())
    }

    /// Takes the store's lock alone, unless the store is open or has been opened since.
    fn lock(self, folder: &Path) -> io::Result<File> {
        let was_unused = Self::of(folder) == self;
        let lock = open_private(&folder.join(LOCK))?;
        lock.try_lock().map_err(|_| in_use())?;
        let is_unused = was_unused && (self.0.is_none() || Self::of(folder) == self);
        if is_unused { Ok(lock) } else { Err(in_use()) }
    }
}

impl SnapshotRepo {
    /// Deletes a store that nobody has opened since `last_use`.
    pub fn delete(folder: &Path, last_use: LastUse) -> io::Result<()> {
        let _alone = last_use.lock(folder)?;
        // Renaming it first means that no process finds half of a store.
        let bin = tempfile::tempdir_in(folder.parent().unwrap_or(folder))?;
        fs::rename(folder, bin.path().join("store"))?;
        bin.close()
    }

    pub fn is_pruned(folder: &Path, trees: &BTreeSet<String>) -> bool {
        fs::read_to_string(folder.join(KEPT)).is_ok_and(|kept| kept == to_keep(folder, trees))
    }

    /// Packs what these trees and the newest snapshot need, and deletes the rest.
    pub fn prune(
        workspace: &Workspace,
        folder: &Path,
        last_use: LastUse,
        trees: &BTreeSet<String>,
    ) -> io::Result<()> {
        let repo = Self::holding(last_use.lock(folder)?, workspace, folder.to_owned(), folder)?;
        if folder.join(SCRATCH).exists() {
            fs::remove_dir_all(folder.join(SCRATCH))?;
        }
        repo.repair()?;
        let (mut objects, kept, mut refs) =
            (repo.objects()?, to_keep(folder, trees), String::new());
        for tree in kept.lines() {
            if objects.read(tree)?.is_some() {
                refs += &format!("{tree} refs/kept/{tree}\n");
            }
        }
        replace(&folder.join("packed-refs"), refs.as_bytes())?;
        repo.run(&["repack", "-a", "-d", "-n", "-q"])?;
        repo.run(&["prune", "--expire=now"])?;
        prune_dropped(&folder.join(DROPPED), &mut repo.objects()?, &kept)?;
        replace(&folder.join(KEPT), kept.as_bytes())
    }
}

fn prune_dropped(dropped: &Path, objects: &mut Objects, kept: &str) -> io::Result<()> {
    let mut packs = ObjectFile::list(dropped)?;
    for tree in kept.lines() {
        if packs.is_empty() {
            break;
        }
        if let Some(prefix) = pack_prefix(objects, tree)? {
            packs.retain(|it| !matches!(it, ObjectFile::Pack(name) if name.starts_with(&prefix)));
        }
    }
    packs.iter().try_for_each(|pack| pack.remove(dropped))
}

fn to_keep(folder: &Path, trees: &BTreeSet<String>) -> String {
    let newest = newest_tree(folder);
    let all: BTreeSet<_> = trees.iter().chain(&newest).filter(|tree| is_id(tree)).collect();
    all.into_iter().flat_map(|tree| [tree, "\n"]).collect()
}

fn in_use() -> io::Error {
    io::Error::new(io::ErrorKind::ResourceBusy, "another omp is using it")
}
