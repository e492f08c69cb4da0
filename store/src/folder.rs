//! One session's folder.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use omp_engine::state::FOLD_VERSION;
use omp_engine::{FORMAT_VERSION, Millis, Seq, State, UserError};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::chunk::Chunk;
use crate::{
    Cause, Damage, Lock, Meta, Records, Scratch, Stamp, damage, files, lock, meta, recency,
    snapshot,
};

/// The folder of a session's outputs that were cut, one file a call.
pub const ARTIFACTS: &str = "artifacts";

/// It need not exist yet.
#[derive(Clone, Debug)]
pub struct SessionFolder {
    path: PathBuf,
    /// Holds a session that is in no store.
    workshop: Option<Arc<Scratch>>,
    /// The [`recency`] file of the store that it is in.
    recency: Option<PathBuf>,
}

impl PartialEq for SessionFolder {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl Eq for SessionFolder {}

/// The fold of all that can be read of a log.
#[derive(Debug)]
pub struct Loaded {
    pub state: State,
    pub damage: Option<Damage>,
}

impl Loaded {
    /// The state to go on from and, after a torn tail, what to tell the user.
    ///
    /// Other damage is refused: events after it may yet be recovered, and new ones would take their numbers.
    pub fn resumable(self) -> Result<(State, Option<String>), UserError> {
        match self.damage {
            None => Ok((self.state, None)),
            Some(Damage { seq, cause: Cause::TornTail { lost, .. }, .. }) if seq > 1 => {
                let lost = damage::name_lost(&lost);
                let notice = format!("The end of this session's log was cut off, and {lost}.");
                Ok((self.state, Some(notice)))
            }
            Some(damage) => Err(damage.into()),
        }
    }
}

impl SessionFolder {
    pub fn at(path: PathBuf) -> Self {
        Self { path, workshop: None, recency: None }
    }

    pub(crate) fn in_store(path: PathBuf, recency: PathBuf) -> Self {
        Self { recency: Some(recency), ..Self::at(path) }
    }

    pub(crate) fn within(workshop: Scratch, id: &str) -> Self {
        Self { path: workshop.path().join(id), workshop: Some(Arc::new(workshop)), recency: None }
    }

    /// The session of this id in the same place, unless that could be no session's id.
    pub fn sibling(&self, id: &str) -> Option<Self> {
        let is_id = !id.is_empty()
            && id.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
        is_id.then(|| Self { path: self.path.with_file_name(id), ..self.clone() })
    }

    /// It stands for a file that is being read, or for a draft.
    pub fn is_temporary(&self) -> bool {
        self.workshop.is_some()
    }

    pub fn artifacts(&self) -> PathBuf {
        self.path.join(ARTIFACTS)
    }

    /// `None` if it is absent or spoiled.
    pub fn read_cache<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        files::read_checked(&self.path.join(name))
    }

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

    /// Whether a writer holds it.
    pub fn is_live(&self) -> bool {
        lock::is_held(&self.path)
    }

    /// The records from `from` on, live or closed. Chunks before `from` are not opened.
    pub fn records(&self, from: Seq) -> Records {
        Records::starting_at(self, from)
    }

    /// Changes when the log grows. Far cheaper to poll than [`Self::records`].
    pub fn stamp(&self) -> Option<Stamp> {
        self.newest_chunk()?.stamp(&self.path)
    }

    /// Folds the log, starting from the snapshot if there is one. To append afterwards, take the lock first.
    pub fn load(&self) -> Result<Loaded, UserError> {
        let (mut state, mut records) = match snapshot::read(&self.path) {
            Some(state) => {
                let rest = Records::after_chunk_end(self, state.seq);
                (state, rest)
            }
            None => (State::default(), self.records(1)),
        };
        let from_the_start = state.seq == 0;
        let damage = records.try_for_each(|record| record.map(|record| state.apply(&record))).err();
        match damage {
            Some(damage @ Damage { cause: Cause::NewerFormat { .. }, .. }) => Err(damage.into()),
            None if state.seq == 0 => Err(self.has_no_events()),
            damage => {
                if from_the_start && damage.is_none() {
                    snapshot::discard(&self.path);
                }
                Ok(Loaded { state, damage })
            }
        }
    }

    /// Creates the folder if need be. A second writer is refused.
    pub fn lock(&self) -> Result<Lock, UserError> {
        match self.newest_chunk().and_then(|chunk| chunk.mark(&self.path)) {
            Some(mark) if mark.format > FORMAT_VERSION => {
                Err(damage::newer_format(self.id(), mark.format))
            }
            _ => Lock::take(self),
        }
    }

    /// From the cache or else from the log. `None` if the folder holds no session.
    pub fn meta(&self) -> Option<Meta> {
        self.meta_and_use().map(|(meta, _)| meta)
    }

    /// With the time that places it among the others by last use.
    pub(crate) fn meta_and_use(&self) -> Option<(Meta, Millis)> {
        let stored = meta::read(&self.path);
        let used_at = stored.as_ref().map_or(0, |stored| stored.used_at);
        let with_use = |meta: Meta| {
            let used_at = used_at.max(meta.updated_at);
            (meta, used_at)
        };
        if let Some(stored) = stored.as_ref().filter(|stored| stored.fold == FOLD_VERSION) {
            return Some(with_use(stored.meta.clone()));
        }
        let newest = self.newest_chunk()?;
        match self.load() {
            Ok(Loaded { state, damage }) => {
                let (meta, used_at) = with_use(Meta::of(&state));
                if damage.is_none() && !self.is_live() {
                    meta::write(&self.path, newest, meta.clone(), used_at);
                }
                Some((meta, used_at))
            }
            Err(error) if error == self.has_no_events() => None,
            // It is listed all the same, and opening it says what is wrong.
            Err(_) => Some(with_use(stored.map(|stored| stored.meta).unwrap_or_default())),
        }
    }

    /// The time to record for a use whose last event was `at`.
    pub(crate) fn next_use(&self, at: Millis) -> Millis {
        self.recency.as_ref().and_then(|file| recency::next(file, at).ok()).unwrap_or(at)
    }

    fn newest_chunk(&self) -> Option<Chunk> {
        Chunk::list(&self.path).ok()?.pop()
    }

    fn has_no_events(&self) -> UserError {
        UserError::new(format!("session {} has no events", self.id()))
            .hint("run `omp sessions --all` to list the others")
    }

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
