//! `snapshot`: the state at the end of a chunk, so that a resume need not read the log up to there.
//!
//! Invariant: it is used only while every file that it stands for has the size and the time that it had.

use std::path::{Path, PathBuf};
use std::{fs, io};

use omp_engine::state::FOLD_VERSION;
use omp_engine::{FORMAT_VERSION, State};
use serde::{Deserialize, Serialize};

use crate::files::{self, Stamp};
use crate::{blob, chunk};

/// Opening a chunk takes about as long as reading this much of one.
const CHUNK_BYTES: u64 = 32 << 10;
/// A snapshot is left as it is while it is this many times larger than the log after it.
const WORTH_KEEPING: u64 = 4;

#[derive(Serialize, Deserialize)]
struct CachedState {
    format: u32,
    fold: u32,
    sources: Vec<(String, Option<Stamp>)>,
    state: State,
}

fn path(session: &Path) -> PathBuf {
    session.join("snapshot")
}

/// The cached state, unless it is stale.
pub fn read(session: &Path) -> Option<State> {
    let CachedState { format, fold, sources, state } = files::read_checked(&path(session))?;
    let unchanged = sources.iter().all(|(file, stamp)| Stamp::of(&session.join(file)) == *stamp);
    (format == FORMAT_VERSION && fold == FOLD_VERSION && unchanged).then_some(state)
}

/// Drops a snapshot that was of no use, so that the next writer does not spare itself a new one on its account.
pub fn discard(session: &Path) {
    fs::remove_file(path(session)).ok();
}

/// Caches the state, unless the old snapshot is still good enough. `state` must be the fold of the whole log, whose
/// chunks must all be finished.
pub fn refresh(session: &Path, state: State) -> io::Result<()> {
    let stamped = |file: String| {
        let stamp = Stamp::of(&session.join(&file));
        (file, stamp)
    };
    let chunks = chunk::event_files(session)?;
    let blobs = files::names_in(&session.join(blob::FOLDER))?;
    let blobs = blobs.iter().map(|name| format!("{}/{name}", blob::FOLDER));
    let sources: Vec<_> = chunks.chain(blobs).map(stamped).collect();
    if let Some(old) = Stamp::of(&path(session)) {
        let stamps = sources.iter().filter_map(|(_, stamp)| *stamp);
        let newer = stamps.filter(|stamp| stamp.modified >= old.modified);
        if old.bytes > WORTH_KEEPING * newer.map(|stamp| CHUNK_BYTES + stamp.bytes).sum::<u64>() {
            return Ok(());
        }
        // Not truncated or renamed over, either of which makes ext4 write the new bytes out at once.
        discard(session);
    }
    let snapshot = CachedState { format: FORMAT_VERSION, fold: FOLD_VERSION, sources, state };
    files::write_checked(&path(session), &snapshot).map(drop).inspect_err(|_| discard(session))
}
