//! One writer a session. The kernel holds the locks, so they end with their process however it dies.
//!
//! There are two, because the only way to ask about a lock is to take it. Writers alone compete for `lock`. The winner
//! then holds `owner` too, which is the one that onlookers try.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;

use omp_engine::{FORMAT_VERSION, UserError};

use crate::files::{self, UnsyncedFolders};
use crate::{SessionFolder, damage};

const LOCK: &str = "lock";
const OWNER: &str = "owner";

/// A private file, open for writing, that no other process can lock until this is dropped.
#[derive(Debug)]
pub struct LockedFile(pub File);

impl LockedFile {
    /// Opens and locks a file. `None` if another has it, and this one is not to wait.
    pub fn open(path: &Path, waits: bool) -> io::Result<Option<Self>> {
        let file = files::open_private(path)?;
        match if waits { file.lock().map_err(TryLockError::Error) } else { file.try_lock() } {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for LockedFile {
    /// Unlocks. Closing would not do: a child between its fork and its exec shares the file.
    fn drop(&mut self) {
        self.0.unlock().ok();
    }
}

/// The right to append to a session.
#[derive(Debug)]
pub struct Lock {
    pub(crate) folder: SessionFolder,
    pub(crate) unsynced: UnsyncedFolders,
    _files: [LockedFile; 2],
}

impl SessionFolder {
    /// Takes the right to append, and creates the folder if need be. A second writer is refused.
    pub fn lock(&self) -> Result<Lock, UserError> {
        match self.newest_chunk().and_then(|chunk| chunk.mark(self.path())) {
            Some(mark) if mark.format > FORMAT_VERSION => {
                Err(damage::newer_format(self.id(), mark.format))
            }
            _ => Lock::take(self),
        }
    }

    /// Whether a writer holds the session.
    pub fn is_live(&self) -> bool {
        let Ok(owner) = File::open(self.path().join(OWNER)) else { return false };
        matches!(owner.try_lock_shared(), Err(TryLockError::WouldBlock))
    }
}

impl Lock {
    pub(crate) fn take(folder: &SessionFolder) -> Result<Self, UserError> {
        let lock = Self::try_take(folder).map_err(|error| folder.cannot_write(&error))?;
        lock.ok_or_else(|| refusal(folder))
    }

    fn try_take(folder: &SessionFolder) -> io::Result<Option<Self>> {
        let mut unsynced = UnsyncedFolders::default();
        unsynced.create(folder.path())?;
        let Some(lock) = LockedFile::open(&folder.path().join(LOCK), false)? else {
            return Ok(None);
        };
        let _files = [announce(folder.path())?, lock];
        Ok(Some(Self { folder: folder.clone(), unsynced, _files }))
    }
}

fn announce(session: &Path) -> io::Result<LockedFile> {
    let mut owner = files::open_private(&session.join(OWNER))?;
    // Padded, so that one write replaces any earlier number.
    owner.write_all(format!("{:<10}\n", std::process::id()).as_bytes())?;
    owner.lock()?;
    Ok(LockedFile(owner))
}

fn refusal(folder: &SessionFolder) -> UserError {
    let (id, owner) = (folder.id(), fs::read_to_string(folder.path().join(OWNER)));
    let pid = owner.ok().and_then(|pid| pid.trim().parse::<u32>().ok());
    let process = pid.map_or("another omp".to_owned(), |pid| format!("another omp (pid {pid})"));
    UserError::new(format!("session {id} is open in {process}"))
        .hint(format!("join it with `omp attach {id}`, or branch it with `omp fork {id}`"))
}
