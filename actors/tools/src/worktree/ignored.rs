//! The small ignored files that a project needs to run, such as `.env`. They are those that a snapshot holds.

use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use omp_host::Workspace;

use crate::snapshots::coverage::{
    MAX_FILE_BYTES, is_output_file, is_output_folder, is_worth_keeping,
};

/// The git command that lists the ignored files, and the folders that hold nothing else.
pub const LIST: [&str; 6] =
    ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];

/// Copies what is worth it of the `listed` paths into the checkout `to`, and returns the paths of the files.
pub fn copy(workspace: &Workspace, listed: Vec<PathBuf>, to: &Path) -> io::Result<Vec<PathBuf>> {
    let omp_home = workspace.home.canonicalize()?;
    let (mut waiting, mut copied) = (listed, Vec::new());
    while let Some(path) = waiting.pop() {
        let (source, target) = (workspace.root.join(&path), to.join(&path));
        let Ok(found) = source.symlink_metadata() else { continue };
        if found.is_dir() {
            if source != omp_home && !source.join(".git").exists() && is_worth_keeping(&source) {
                let entries = fs::read_dir(&source).into_iter().flatten().flatten();
                waiting.extend(entries.map(|entry| path.join(entry.file_name())));
            }
            continue;
        }
        // A link to shared build output would let the worktree's builds spoil the user's.
        let is_output = is_output_file(&source) || (source.is_dir() && is_output_folder(&source));
        if is_output || found.len() > MAX_FILE_BYTES || target.symlink_metadata().is_ok() {
            continue;
        }
        fs::create_dir_all(target.parent().unwrap_or(to))?;
        if found.is_symlink() {
            symlink(fs::read_link(&source)?, &target)?;
        } else if found.is_file() && fs::File::open(&source).is_ok() {
            fs::copy(&source, &target)?;
        }
        copied.push(path);
    }
    Ok(copied)
}

/// A digest of a small file or a link, and of its path within the checkout `root`.
pub fn digest(root: &Path, path: &Path) -> Option<String> {
    let place = root.join(path);
    let found = place.symlink_metadata().ok().filter(|found| found.len() <= MAX_FILE_BYTES)?;
    let bytes = if found.is_file() {
        fs::read(place).ok()?
    } else {
        fs::read_link(place).ok()?.into_os_string().into_vec()
    };
    let mut digest = blake3::Hasher::new();
    digest.update(path.as_os_str().as_bytes()).update(b"\0").update(&bytes);
    Some(digest.finalize().to_string())
}
