//! `snapshot`: the state at the end of a chunk, so that a resume need not read the log up to there.
//!
//! Invariant: it is used only while every file that it stands for is as it was, so it hides no damage.

use std::path::{Path, PathBuf};
use std::{fs, io};

use omp_engine::state::FOLD_VERSION;
use omp_engine::{FORMAT_VERSION, State};
use serde::{Deserialize, Serialize};

use crate::blob;
use crate::chunk::Chunk;
use crate::files::{self, Stamp};

/// Writing this much of a snapshot takes about as long as opening one chunk.
const BYTES_WORTH_A_CHUNK: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
struct Snapshot {
    format: u32,
    fold: u32,
    sources: Vec<(String, Option<Stamp>)>,
    state: State,
}

fn path(session: &Path) -> PathBuf {
    session.join("snapshot")
}

pub fn read(session: &Path) -> Option<State> {
    let Snapshot { format, fold, sources, state } = files::read_checked(&path(session))?;
    let unchanged = sources.iter().all(|(file, stamp)| Stamp::of(&session.join(file)) == *stamp);
    (format == FORMAT_VERSION && fold == FOLD_VERSION && unchanged).then_some(state)
}

/// Drops a snapshot that was of no use, so that the next writer does not spare itself a new one on its account.
pub fn discard(session: &Path) {
    fs::remove_file(path(session)).ok();
}

/// `state` must be the fold of the whole log, whose chunks must all be finished.
pub fn refresh(session: &Path, state: State) -> io::Result<()> {
    let stamped = |file: String| {
        let stamp = Stamp::of(&session.join(&file));
        (file, stamp)
    };
    let mut sources: Vec<_> =
        Chunk::list(session)?.into_iter().map(Chunk::file).map(stamped).collect();
    if let Some(old) = Stamp::of(&path(session)) {
        let stamps = sources.iter().filter_map(|(_, stamp)| *stamp);
        let newer_chunks = stamps.filter(|stamp| stamp.modified >= old.modified).count() as u64;
        if old.bytes > newer_chunks * BYTES_WORTH_A_CHUNK {
            return Ok(());
        }
        // Not truncated or renamed over, either of which makes ext4 write the new bytes out at once.
        discard(session);
    }
    let blobs = files::names_in(&session.join(blob::FOLDER))?;
    sources.extend(blobs.iter().map(|name| stamped(format!("{}/{name}", blob::FOLDER))));
    let snapshot = Snapshot { format: FORMAT_VERSION, fold: FOLD_VERSION, sources, state };
    files::write_checked(&path(session), &snapshot).inspect_err(|_| discard(session))
}
