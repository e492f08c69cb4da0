//! Looking through what omp has left on the disk.

use std::path::{Path, PathBuf};

/// A folder and all that is under it, in order. Nothing, if there is no such folder.
pub fn below(folder: &Path) -> Vec<PathBuf> {
    let walk = ignore::WalkBuilder::new(folder).standard_filters(false).build();
    let mut paths: Vec<_> = walk.flatten().map(ignore::DirEntry::into_path).collect();
    paths.sort();
    paths
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    below(folder).into_iter().filter(|path| path.is_file()).collect()
}
