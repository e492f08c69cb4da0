//! `meta`: what a list of sessions shows of each. It is a cache of the fold, written after every sync.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use omp_engine::memory::Backend;
use omp_engine::state::FOLD_VERSION;
use omp_engine::{Millis, Seq, State};
use serde::{Deserialize, Serialize};

use crate::chunk::Chunk;
use crate::files;

/// What a list shows of one session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    /// The last event that it reflects.
    pub seq: Seq,
    pub title: String,
    pub cwd: String,
    /// `provider/id`.
    pub model: Option<String>,
    pub started_at: Millis,
    pub updated_at: Millis,
    pub turns: u64,
    pub projects: Vec<String>,
    /// The backends that have been in force, so that only the logs which may owe them something are opened.
    pub memory: Vec<Backend>,
    /// The session whose subagent this one is.
    pub parent: Option<String>,
}

impl Meta {
    /// Whether the session last ran in this folder. The log keeps a folder as text, also one whose name is not UTF-8.
    pub fn is_in(&self, folder: &Path) -> bool {
        Path::new(&self.cwd) == Path::new(&*folder.to_string_lossy())
    }

    pub fn of(state: &State) -> Self {
        Self {
            seq: state.seq,
            title: state.title.clone(),
            cwd: state.cwd.clone(),
            model: state.model.as_ref().map(|model| model.name()),
            started_at: state.started_at,
            updated_at: state.updated_at,
            turns: state.turns,
            projects: state.projects.clone(),
            memory: state.memory.used.clone(),
            parent: state.parent.as_ref().map(|parent| parent.session.clone()),
        }
    }
}

/// The contents of a `meta` file.
#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub fold: u32,
    /// The newest chunk, whose loss nothing else would show.
    pub chunk: Chunk,
    pub meta: Meta,
    /// Orders the sessions by their last use, as in [`crate::recency`]. It is the file's time too.
    #[serde(default)]
    pub used_at: Millis,
}

pub fn path(session: &Path) -> PathBuf {
    session.join("meta")
}

pub fn time(millis: Millis) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(millis)
}

pub fn read(session: &Path) -> Option<Stored> {
    files::read_checked(&path(session))
}

/// Writes the cache. A failure is only logged, since the log can make it again.
pub fn write(session: &Path, chunk: Chunk, meta: Meta, used_at: Millis) {
    let stored = Stored { fold: FOLD_VERSION, chunk, meta, used_at };
    let written = files::write_checked(&path(session), &stored)
        .and_then(|file| file.set_modified(time(used_at)));
    if let Err(error) = written {
        tracing::warn!(%error, "a session's meta was not written");
    }
}
