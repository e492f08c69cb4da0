//! Reads a chunk, live or closed.
//!
//! sled keeps values as they are, so the pieces are picked straight out of its file. That is several times faster than
//! opening a copy, and one bad byte, over which sled gives up a whole database, costs one piece at most.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::Path;

use omp_engine::Seq;

use super::guard::in_sled;
use super::{Chunk, sled_config};
use crate::Scratch;
use crate::frame::Pieces;

/// Where copies are opened. sled syncs twice when it opens a database, which costs nothing in memory. It also works
/// when the disk is full.
const MEMORY_FOLDER: &str = "/dev/shm";
/// How often a chunk is read at most. A reading that crosses the writer's moving of a node can lack it.
const ATTEMPTS: usize = 5;

impl Chunk {
    /// All the pieces that can be had. `promised` is the seq that they must reach, if that is known.
    pub fn read(self, session: &Path, promised: Option<Seq>) -> io::Result<Pieces> {
        let mut pieces = Pieces::default();
        for _ in 0..ATTEMPTS {
            match fs::read(session.join(self.file())) {
                Err(error) if error.kind() == ErrorKind::NotFound => break,
                bytes => pieces.scan(&bytes?),
            }
            let reach = pieces.reach(self.first);
            if promised <= Some(reach) && !pieces.has_frames_after(reach) {
                break;
            }
        }
        Ok(pieces)
    }

    /// Whether sled, with its own checksums, fails to give the events before `end` from a file that nobody is writing.
    pub fn is_corrupt(self, session: &Path, end: Seq) -> bool {
        let (before, mut pieces) = (self.stamp(session), Pieces::default());
        read_copy(&session.join(self.file()), &mut pieces).is_ok_and(|finished| {
            !(finished && pieces.reach(self.first) >= end) && self.stamp(session) == before
        })
    }
}

/// Whether sled could read the copy to its end. An error says nothing about the chunk.
fn read_copy(file: &Path, pieces: &mut Pieces) -> io::Result<bool> {
    Scratch::delete_leftovers(MEMORY_FOLDER.as_ref());
    let folder = Scratch::within(MEMORY_FOLDER.as_ref()).or_else(|_| Scratch::new());
    let folder = folder.map_err(io::Error::other)?;
    // The copy has no name, so not even a kill leaves a session's content behind. sled reaches it through a link.
    let mut copy = tempfile::tempfile_in(folder.path())?;
    io::copy(&mut File::open(file)?, &mut copy)?;
    symlink(format!("/dev/fd/{}", copy.as_raw_fd()), folder.path().join("db"))?;
    let read = in_sled(|| {
        let db = sled_config(folder.path()).temporary(true).open()?;
        drop(folder);
        for value in db.iter().values() {
            pieces.add(&value?);
        }
        Ok(())
    });
    match read {
        Err(error) if error.raw_os_error().is_some() => Err(error),
        read => Ok(read.is_ok()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chunk::OpenChunk;
    use crate::frame::{Body, Frame};

    /// A copy that cannot be made says nothing, so no other test would notice if sled's own reading stopped working.
    #[test]
    fn sled_itself_reads_a_sound_chunk() {
        let session = tempfile::tempdir().unwrap();
        let mut open = OpenChunk::create(session.path(), 1, &mut Default::default()).unwrap();
        open.insert(&Frame { seqs: 1..4, body: Body::Inline(vec![7; 10_000]) }).unwrap();
        open.flush().unwrap();

        let mut pieces = Pieces::default();
        assert!(read_copy(&session.path().join(open.chunk.file()), &mut pieces).unwrap());
        assert_eq!(pieces.reach(1), 4);
    }
}
