//! The folder that an undo acts on, when the one that the snapshots name is gone.

use std::io;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use omp_engine::undo::Step;
use omp_host::Workspace;

use super::SnapshotRepo;
use super::differences::Reader;
use super::walk::ROOT;

/// Where the workspace of this step is now: where it was, or here if the project has moved here.
pub fn present_root(workspace: &Workspace, last: &Step) -> io::Result<PathBuf> {
    let (recorded, here) = (Path::new(&last.before.root), &workspace.root);
    if recorded.is_dir() {
        return Ok(recorded.to_owned());
    }
    let repo = SnapshotRepo::open(workspace, recorded)?;
    repo.repair()?;
    let mut reader = Reader::new(&repo)?;
    let mut left = None;
    if let Some(after) = &last.after {
        // Log format 1 has no entry for the root, and no second snapshot if it was gone.
        let is_empty = reader.files(&after.tree)?.is_empty();
        let has_root = reader.modes(&after.tree)?.contains_key(ROOT.as_bytes().as_bstr());
        left = (has_root || !is_empty).then_some(after);
    }
    let files = reader.files(&left.unwrap_or(&last.before).tree)?;
    let places: Vec<_> = files.keys().filter(|path| !path.starts_with(b"/")).collect();
    let is_here = |path: &&&BString| here.join(path.to_path_lossy()).symlink_metadata().is_ok();
    let found = places.iter().filter(is_here).count();
    let has_moved_here = if places.is_empty() {
        here.parent() == recorded.parent() || here.file_name() == recorded.file_name()
    } else {
        found * 2 >= places.len()
    };
    match left {
        Some(_) if has_moved_here => Ok(here.clone()),
        Some(_) => Err(io::Error::other(format!(
            "{} is gone; if it has moved, run `omp undo` in its new place",
            recorded.display()
        ))),
        // The step itself moved the workspace here, or removed it.
        None if found == places.len() && found > 0 => Ok(here.clone()),
        None => Ok(recorded.to_owned()),
    }
}
