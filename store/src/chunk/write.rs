//! The one chunk that a writer has open.

use std::fs::File;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use omp_engine::{FORMAT_VERSION, Seq};

use super::guard::in_sled;
use super::{Chunk, Mark, sled_config};
use crate::files::{self, UnsyncedFolders};
use crate::frame::Frame;
use crate::{Scratch, sync};

/// The pieces in a full chunk: up to 4 MiB, which a reader holds in memory. With more keys, each costs more of sled's
/// index.
const FULL_PIECES: u32 = 1024;
/// How far ahead of the pieces their keys are inserted, with no value.
///
/// sled writes a node's values again whenever it splits, which it does past 16 keys, so this way a piece goes to a node
/// that will never split again. That halves the log. It also keeps every segment of the file in use: sled reuses a free
/// segment without a real sync, so a power cut could then lose events that had been synced.
const KEYS_AHEAD: u32 = 18;

/// A chunk that is being written.
pub struct OpenChunk {
    pub chunk: Chunk,
    session: PathBuf,
    db: sled::Db,
    /// A second handle to sled's file, which sled itself never syncs.
    file: File,
    pieces: u32,
}

impl OpenChunk {
    /// Starts the chunk whose first event is `first`.
    pub fn create(session: &Path, first: Seq, folders: &mut UnsyncedFolders) -> io::Result<Self> {
        let mut chunk = Chunk::starting_at(first);
        if let Some(previous) = Chunk::list(session)?.pop() {
            prepare_to_follow(session, previous, first)?;
            if previous.first == first {
                chunk.attempt = previous.attempt + 1;
            }
        }
        let folder = session.join(chunk.name());
        folders.create(&folder)?;
        let file = files::open_private(&folder.join("db"))?;
        folders.add(&folder);
        let db = open_without_syncs(&folder)?;
        Ok(Self { chunk, session: session.to_owned(), db, file, pieces: 0 })
    }

    pub fn is_full(&self) -> bool {
        self.pieces >= FULL_PIECES
    }

    pub fn insert(&mut self, frame: &Frame) -> io::Result<()> {
        for piece in frame.pieces() {
            let first_new_key = if self.pieces == 0 { 0 } else { self.pieces + KEYS_AHEAD };
            for key in first_new_key..=self.pieces + KEYS_AHEAD {
                in_sled(|| self.db.insert(key.to_be_bytes(), &[]))?;
            }
            in_sled(|| self.db.insert(self.pieces.to_be_bytes(), piece))?;
            self.pieces += 1;
        }
        Ok(())
    }

    /// Makes what was inserted survive a kill.
    pub fn flush(&self) -> io::Result<()> {
        in_sled(|| self.db.flush()).map(drop)
    }

    /// Makes what was flushed reach the drive before anything that is written there later.
    pub fn barrier(&self, folders: &mut UnsyncedFolders) -> io::Result<()> {
        folders.sync(sync::barrier)?;
        sync::barrier(&self.file)
    }

    /// Makes what was flushed, which ends with `seq`, survive a power cut.
    pub fn sync(&self, seq: Seq, folders: &mut UnsyncedFolders) -> io::Result<()> {
        folders.sync(sync::barrier)?;
        sync::full(&self.file)?;
        let mark = Mark { format: FORMAT_VERSION, seq, bytes: self.file.metadata()?.len() };
        files::write_checked(&self.chunk.mark_path(&self.session), &mark).map(drop)
    }

    pub fn close(self) {
        let closed = in_sled(|| {
            drop(self.db);
            Ok(())
        });
        if let Err(error) = closed {
            tracing::warn!(%error, "a synced chunk did not close cleanly");
        }
    }

    /// Leaves the database open for good, since dropping one after a failed write can hang.
    pub fn abandon(self) {
        std::mem::forget(self.db);
    }
}

/// Opens the empty `db` of `folder`, so that a flush only writes.
///
/// sled waits for the disk at every flush, on macOS with a sync of the whole drive, unless the database is temporary. But
/// it deletes a temporary database's folder, so that is a scratch folder with a link to the file, never the chunk's own.
fn open_without_syncs(folder: &Path) -> io::Result<sled::Db> {
    let file = std::path::absolute(folder.join("db"))?;
    let link_in = |scratch: Scratch| symlink(&file, scratch.path().join("db")).map(|()| scratch);
    let scratch = Scratch::within(folder)
        .and_then(link_in)
        // Not every file system has links.
        .or_else(|error| link_in(Scratch::new().map_err(|_| error)?))?;
    in_sled(|| sled_config(scratch.path()).temporary(true).open())
}

/// Checks that a chunk can start at `first`, and syncs the one before if need be. A new chunk overrules the one before
/// from `first` on, and depends on it up to there.
fn prepare_to_follow(session: &Path, previous: Chunk, first: Seq) -> io::Result<()> {
    let mark = previous.mark(session);
    let taken = mark.is_some_and(|mark| mark.seq >= first && !previous.is_truncated(session, mark));
    if taken || previous.first > first {
        return Err(io::Error::other(format!("the log already has an event {first}")));
    }
    if mark.is_none() {
        // Its writer may have been killed before it synced the folders that it made.
        let folder = session.join(previous.name());
        folder.ancestors().take(4).try_for_each(sync::folder_barrier)?;
    }
    if previous.first < first && mark.is_none_or(|mark| mark.seq + 1 < first) {
        sync::barrier(&File::open(session.join(previous.file()))?)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::{Body, PIECE_BYTES};

    #[test]
    fn no_byte_of_a_chunk_is_ever_overwritten() {
        // Each shape is a frame's size, and how many frames go between two flushes.
        for (bytes, between_flushes) in [(40, 16), (900, 64), (PIECE_BYTES, 37), (PIECE_BYTES, 500)]
        {
            let session = tempfile::tempdir().unwrap();
            let mut open = OpenChunk::create(session.path(), 1, &mut Default::default()).unwrap();
            let file = session.path().join(open.chunk.file());
            let mut before = Vec::new();
            let mut check = || {
                let now = std::fs::read(&file).unwrap();
                // A zero may be a gap that sled has yet to fill.
                let is_kept = |(old, new): (&u8, &u8)| *old == 0 || old == new;
                assert!(now.len() >= before.len(), "the file of {bytes}-byte frames shrank");
                assert!(
                    now.starts_with(&before) || before.iter().zip(&now).all(is_kept),
                    "the file of {bytes}-byte frames was overwritten"
                );
                before = now;
            };
            for seq in 1.. {
                let body = Body::Inline(vec![seq as u8 | 1; bytes]);
                open.insert(&Frame { seqs: seq..seq + 1, body }).unwrap();
                if open.is_full() {
                    break;
                }
                if seq % between_flushes == 0 {
                    open.flush().unwrap();
                    check();
                }
            }
            open.close();
            check();
        }
    }
}
