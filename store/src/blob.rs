//! Frames that do not go into sled, in files named by their hash.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use blake3::Hash;

use crate::files::{self, UnsyncedFolders};
use crate::{Cause, sync};

pub const FOLDER: &str = "blobs";

/// Stores a blob, and returns its name. It reaches the disk before any later write, so no frame can name one that a
/// power cut takes away.
pub fn write(session: &Path, bytes: &[u8]) -> io::Result<Hash> {
    let (folder, hash) = (session.join(FOLDER), blake3::hash(bytes));
    let mut unsynced = UnsyncedFolders::default();
    unsynced.create(&folder)?;
    files::replace_with(&folder.join(hash.to_string()), |mut file| {
        file.write_all(bytes)?;
        sync::barrier(file)
    })?;
    unsynced.add(&folder);
    unsynced.sync(sync::barrier)?;
    Ok(hash)
}

/// Reads a blob, and checks it against its name.
pub fn read(session: &Path, hash: Hash) -> Result<Vec<u8>, Cause> {
    let file = format!("{FOLDER}/{hash}");
    match fs::read(session.join(&file)) {
        Ok(bytes) if blake3::hash(&bytes) == hash => Ok(bytes),
        Ok(_) => Err(Cause::Corrupt { file }),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(Cause::Missing { file }),
        Err(error) => Err(Cause::Unreadable { file, reason: error.to_string() }),
    }
}
