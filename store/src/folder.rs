//! One session's folder.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use omp_engine::{Millis, UserError};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Scratch, files, recency};

/// The folder of a session's outputs that were cut, one file a call.
pub const ARTIFACTS: &str = "artifacts";

/// The folder of one session, which need not exist yet.
#[derive(Clone, Debug)]
pub struct SessionFolder {
    path: PathBuf,
    /// Holds a session that is in no store.
    staging_dir: Option<Arc<Scratch>>,
    /// The [`recency`] file of the store that it is in.
    recency: Option<PathBuf>,
}

impl PartialEq for SessionFolder {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl Eq for SessionFolder {}

impl SessionFolder {
    /// A session outside any store.
    pub fn at(path: PathBuf) -> Self {
        Self { path, staging_dir: None, recency: None }
    }

    pub(crate) fn in_store(path: PathBuf, recency: PathBuf) -> Self {
        Self { recency: Some(recency), ..Self::at(path) }
    }

    pub(crate) fn within(staging_dir: Scratch, id: &str) -> Self {
        Self {
            path: staging_dir.path().join(id),
            staging_dir: Some(Arc::new(staging_dir)),
            recency: None,
        }
    }

    /// The session of this id in the same place, unless that could be no session's id.
    pub fn sibling(&self, id: &str) -> Option<Self> {
        let is_id = !id.is_empty()
            && id.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
        is_id.then(|| Self { path: self.path.with_file_name(id), ..self.clone() })
    }

    /// Whether it stands for a file that is being read, or for a draft.
    pub fn is_temporary(&self) -> bool {
        self.staging_dir.is_some()
    }

    /// The folder of the outputs that were cut.
    pub fn artifacts(&self) -> PathBuf {
        self.path.join(ARTIFACTS)
    }

    /// Reads a cache, or `None` if it is absent or damaged.
    pub fn read_cache<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        files::read_checked(&self.path.join(name))
    }

    /// Writes a cache. A failure is only logged, since a cache can be made again.
    pub fn write_cache(&self, name: &str, value: &impl Serialize) {
        if let Err(error) = files::write_checked(&self.path.join(name), value) {
            tracing::warn!(%error, name, "a session's cache was not written");
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn id(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// The folder around the store that it is in.
    pub(crate) fn home(&self) -> Option<&Path> {
        self.recency.as_ref()?.parent()
    }

    /// Makes a closed session the one that was used last.
    pub fn mark_used(&self) {
        if let Some(stored) = crate::meta::read(&self.path) {
            let used_at = self.next_use(stored.used_at);
            crate::meta::write(&self.path, stored.chunk, stored.meta, used_at);
        }
    }

    /// The time to record for a use whose last event was `at`.
    pub(crate) fn next_use(&self, at: Millis) -> Millis {
        self.recency.as_ref().and_then(|file| recency::next(file, at).ok()).unwrap_or(at)
    }

    /// The error for a failed write in this folder.
    pub fn cannot_write(&self, error: &io::Error) -> UserError {
        let hint = match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                "make room on that disk, then go on; what was saved before is safe"
            }
            _ => "check that folder, or set OMP_HOME to one that omp can write to",
        };
        UserError::new(format!(
            "cannot write the session's log in {}: {error}",
            self.path.display()
        ))
        .hint(hint)
    }
}
