//! Private folders that last as long as their value.
//!
//! Invariant: one is locked while it is in use. So one that is not was left by a kill, and may be deleted.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use omp_engine::UserError;
use tempfile::TempDir;

use crate::files;

const PREFIX: &str = "omp-scratch-";
/// People name folders with that prefix too, but not with exactly this many letters and digits after it.
const RANDOM_LETTERS: usize = 17;

/// A private temporary folder, which is deleted with this value.
#[derive(Debug)]
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    /// Makes one in the system's temporary folder. Leftovers there are deleted on the side, since it can be slow to
    /// list.
    pub fn new() -> Result<Self, UserError> {
        std::thread::spawn(|| Self::delete_leftovers(&std::env::temp_dir()));
        Self::within(&std::env::temp_dir()).map_err(|error| {
            UserError::new(format!("cannot make a temporary folder: {error}"))
                .hint("set TMPDIR to one that you can write to")
        })
    }

    /// Makes one in `place`.
    pub fn within(place: &Path) -> io::Result<Self> {
        Self::named(PREFIX, place)
    }

    pub(crate) fn delete_leftovers(place: &Path) {
        let names = files::names_in(place).unwrap_or_default();
        for name in names.iter().filter(|name| is_ours(name)) {
            let folder = place.join(name);
            if let Ok(lock) = open_folder(&folder)
                && lock.try_lock().is_ok()
            {
                fs::remove_dir_all(folder).ok();
            }
        }
    }

    pub(crate) fn named(prefix: &str, place: &Path) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(prefix)
            .rand_bytes(RANDOM_LETTERS)
            .permissions(Permissions::from_mode(0o700));
        loop {
            let folder = builder.tempdir_in(place)?;
            // Where folders cannot be locked, as on NFS, none is taken for a leftover either.
            let lock = open_folder(folder.path()).inspect(|lock| drop(lock.lock()));
            // Until it was locked, it looked like a leftover to others.
            if folder.path().exists() {
                return Ok(Self { folder, _lock: lock? });
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn close(self) -> io::Result<()> {
        self.folder.close()
    }
}

fn is_ours(name: &str) -> bool {
    name.strip_prefix(PREFIX).is_some_and(|random| {
        random.len() == RANDOM_LETTERS && random.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}

/// Opens a folder. It fails for anything else, such as a named pipe, whose opening would block.
fn open_folder(path: &Path) -> io::Result<File> {
    File::open(path.join("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_kill_left_is_deleted_and_nothing_else_is() {
        let place = tempfile::tempdir().unwrap();
        let in_use = Scratch::within(place.path()).unwrap();
        let left = Scratch::within(place.path()).unwrap().folder.keep();
        // As `mktemp -d omp-scratch-XXXXXX` names one.
        let foreign = place.path().join("omp-scratch-q3Zr7a");
        fs::create_dir_all(left.join("blobs")).unwrap();
        fs::create_dir(&foreign).unwrap();

        Scratch::delete_leftovers(place.path());
        assert!(!left.exists() && foreign.exists() && in_use.path().exists());
        drop(in_use);
        assert_eq!(files::names_in(place.path()).unwrap(), ["omp-scratch-q3Zr7a"]);
    }
}
