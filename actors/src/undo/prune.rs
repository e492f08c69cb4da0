//! Deleting from a vault, which only `omp gc` does, and only while nobody uses the vault.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::Vault;
use super::snapshot::newest_tree;
use super::vault::{exchange, is_id, replace};
use crate::Environment;

/// The trees that the last pruning was told to keep, one a line.
const KEPT: &str = "kept";

impl Vault {
    pub fn delete(folder: &Path) -> io::Result<()> {
        let lock = File::create(folder.join("lock"))?;
        lock.try_lock().map_err(|_| in_use())?;
        fs::remove_dir_all(folder)
    }

    pub fn is_pruned(folder: &Path, trees: &BTreeSet<String>) -> bool {
        fs::read_to_string(folder.join(KEPT)).is_ok_and(|kept| kept == to_keep(folder, trees))
    }

    /// Packs what these trees and the newest snapshot need, and deletes the rest.
    pub fn prune(
        environment: &Environment,
        folder: &Path,
        trees: &BTreeSet<String>,
    ) -> io::Result<()> {
        let vault = Self::at(environment, folder.to_owned(), folder)?;
        vault.lock.try_lock().map_err(|_| in_use())?;
        let (mut objects, kept, mut refs) =
            (vault.objects()?, to_keep(folder, trees), String::new());
        for tree in kept.lines() {
            if objects.read(tree)?.is_some() {
                refs += &format!("{tree} refs/kept/{tree}\n");
            }
        }
        replace(&folder.join("packed-refs"), refs.as_bytes())?;
        exchange(&mut vault.git(&["repack", "-a", "-d", "-n", "-q"]), |_| Ok(()))?;
        exchange(&mut vault.git(&["prune", "--expire=now"]), |_| Ok(()))?;
        replace(&folder.join(KEPT), kept.as_bytes())
    }
}

fn to_keep(folder: &Path, trees: &BTreeSet<String>) -> String {
    let newest = newest_tree(folder);
    let all: BTreeSet<_> = trees.iter().chain(&newest).filter(|tree| is_id(tree)).collect();
    all.into_iter().flat_map(|tree| [tree, "\n"]).collect()
}

fn in_use() -> io::Error {
    io::Error::other("another omp is using it")
}
