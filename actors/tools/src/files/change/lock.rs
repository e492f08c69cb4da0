//! Taking turns with other sessions, in this process or another, between checking a file and replacing it.
//!
//! The lock is on the file's folder, which a rename leaves in place and which a new file has too. So no lock file is
//! needed, and the system lets go when a process dies.
//!
//! Invariant: locks are taken all at once and in one order, so two changes cannot wait for each other.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

const BETWEEN_TRIES: Duration = Duration::from_millis(2);
/// About five seconds. A lock is held only for a read and a rename, unless its holder was suspended.
const MAX_TRIES: u32 = 2_500;

/// The locks on some files. Dropping it lets the others go on.
pub struct Locks {
    _held: Vec<File>,
}

impl Locks {
    /// Waits for the locks of these files. The error comes with the file whose lock could not be had.
    pub fn take<'a>(
        files: impl IntoIterator<Item = &'a Path>,
    ) -> Result<Self, (&'a Path, io::Error)> {
        let mut by_identity = BTreeMap::new();
        for file in files {
            // A file with several names is written in place, and its other names may be in other folders.
            let is_shared = file.metadata().is_ok_and(|it| it.is_file() && it.nlink() > 1);
            for path in file.parent().into_iter().chain(is_shared.then_some(file)) {
                if let Ok(metadata) = path.metadata() {
                    by_identity.insert((metadata.dev(), metadata.ino()), (path, file));
                }
            }
        }
        let mut held = Vec::new();
        for (path, file) in by_identity.into_values() {
            held.extend(lock(path).map_err(|error| (file, error))?);
        }
        Ok(Self { _held: held })
    }
}

/// `None` where there is no lock to be had: on a file system without them, or in a folder that may not be listed.
fn lock(path: &Path) -> io::Result<Option<File>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(None),
        file => file?,
    };
    for _ in 0..MAX_TRIES {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) => std::thread::sleep(BETWEEN_TRIES),
            Err(TryLockError::Error(_)) => return Ok(None),
        }
    }
    let holder = "another program, such as a suspended omp, keeps";
    Err(io::Error::other(format!("{holder} `{}` locked; try again later", path.display())))
}
