//! A chunk is one sled database under `log/`, written by one process and never opened in place again: opening rewrites
//! a database, and destroys whatever follows a damaged spot.

mod guard;
mod read;
mod write;

use std::io;
use std::path::{Path, PathBuf};

use omp_engine::Seq;
use serde::{Deserialize, Serialize};

pub use guard::silence_caught_panics;
pub use write::OpenChunk;

use crate::files::{self, Stamp};

pub const FOLDER: &str = "log";

/// The name of one chunk, which holds the events from `first` up to the next chunk's `first`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Chunk {
    pub first: Seq,
    /// How many chunks began at the same event before this one, and came to nothing.
    attempt: u32,
}

/// How far a chunk was known to be on disk. Without it, a chunk that has lost its end would look like a short one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Mark {
    pub format: u32,
    pub seq: Seq,
    /// The length of `db` at that moment.
    pub bytes: u64,
}

/// The files that hold a session's events, from its folder, oldest first.
pub fn event_files(session: &Path) -> io::Result<impl Iterator<Item = String>> {
    Ok(Chunk::list(session)?.into_iter().map(Chunk::file))
}

impl Chunk {
    /// A session's chunks, oldest first.
    pub fn list(session: &Path) -> io::Result<Vec<Self>> {
        let names = files::names_in(&session.join(FOLDER))?;
        let mut chunks: Vec<_> = names.iter().filter_map(|name| Self::parse(name)).collect();
        chunks.sort_unstable();
        Ok(chunks)
    }

    fn parse(name: &str) -> Option<Self> {
        let (first, attempt) = name.split_once('.').unwrap_or((name, "0"));
        Some(Self { first: first.parse().ok()?, attempt: attempt.parse().ok()? })
    }

    pub fn starting_at(first: Seq) -> Self {
        Self { first, attempt: 0 }
    }

    /// Its folder, from the session's.
    pub fn name(self) -> String {
        match self.attempt {
            0 => format!("{FOLDER}/{:012}", self.first),
            attempt => format!("{FOLDER}/{:012}.{attempt}", self.first),
        }
    }

    /// The file that holds its events, from the session's folder.
    pub fn file(self) -> String {
        format!("{}/db", self.name())
    }

    /// The size and the time of its file.
    pub fn stamp(self, session: &Path) -> Option<Stamp> {
        Stamp::of(&session.join(self.file()))
    }

    /// How far it was last known to be on disk.
    pub fn mark(self, session: &Path) -> Option<Mark> {
        files::read_checked(&self.mark_path(session))
    }

    /// Whether its file is there, and shorter than it once was.
    pub fn is_truncated(self, session: &Path, mark: Mark) -> bool {
        self.stamp(session).is_some_and(|stamp| stamp.bytes < mark.bytes)
    }

    fn mark_path(self, session: &Path) -> PathBuf {
        session.join(self.name()).join("mark")
    }
}

fn sled_config(folder: &Path) -> sled::Config {
    sled::Config::new().path(folder).cache_capacity(1 << 20).flush_every_ms(None)
}
