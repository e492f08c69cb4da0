//! One writer a session. The kernel holds the locks, so they end with their process however it dies.
//!
//! There are two, because the only way to ask about a lock is to take it. Writers alone compete for `lock`. The winner
//! then holds `owner` too, which is the one that onlookers try.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;

use omp_engine::UserError;

use crate::SessionFolder;
use crate::files::{self, UnsyncedFolders};

const LOCK: &str = "lock";
const OWNER: &str = "owner";

/// The right to append to a session.
#[derive(Debug)]
pub struct Lock {
    pub(crate) folder: SessionFolder,
    pub(crate) unsynced: UnsyncedFolders,
    files: [File; 2],
}

impl Lock {
    pub(crate) fn take(folder: &SessionFolder) -> Result<Self, UserError> {
        match Self::try_take(folder) {
            Ok(lock) => Ok(lock),
            Err(TryLockError::WouldBlock) => Err(refusal(folder)),
            Err(TryLockError::Error(error)) => Err(folder.cannot_write(&error)),
        }
    }

    fn try_take(folder: &SessionFolder) -> Result<Self, TryLockError> {
        let mut unsynced = UnsyncedFolders::default();
        unsynced.create(folder.path()).map_err(TryLockError::Error)?;
        let lock = files::open_private(&folder.path().join(LOCK)).map_err(TryLockError::Error)?;
        lock.try_lock()?;
        let owner = announce(folder.path()).map_err(TryLockError::Error)?;
        Ok(Self { folder: folder.clone(), unsynced, files: [owner, lock] })
    }

    pub fn folder(&self) -> &SessionFolder {
        &self.folder
    }
}

impl Drop for Lock {
    /// Closing would not do: a child between its fork and its exec shares the files.
    fn drop(&mut self) {
        self.files.iter().for_each(|file| drop(file.unlock()));
    }
}

fn announce(session: &Path) -> io::Result<File> {
    let mut owner = files::open_private(&session.join(OWNER))?;
    // Padded, so that one write replaces any earlier number.
    owner.write_all(format!("{:<10}\n", std::process::id()).as_bytes())?;
    owner.lock()?;
    Ok(owner)
}

pub fn is_held(session: &Path) -> bool {
    let Ok(owner) = File::open(session.join(OWNER)) else { return false };
    matches!(owner.try_lock_shared(), Err(TryLockError::WouldBlock))
}

fn refusal(folder: &SessionFolder) -> UserError {
    let (id, owner) = (folder.id(), fs::read_to_string(folder.path().join(OWNER)));
    let pid = owner.ok().and_then(|pid| pid.trim().parse::<u32>().ok());
    let process = pid.map_or("another omp".to_owned(), |pid| format!("another omp (pid {pid})"));
    UserError::new(format!("session {id} is open in {process}"))
        .hint(format!("join it with `omp attach {id}`, or branch it with `omp fork {id}`"))
}
