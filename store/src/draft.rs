//! A session that is written in one go, as a fork or an import is.
//!
//! Invariant: it is out of sight until it is whole, so a failure or a kill leaves no half of a session.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::{fs, io};

use omp_engine::{Record, Seq, State, UserError};

use crate::files::{self, UnsyncedFolders};
use crate::{Meta, Scratch, SessionFolder, Store, Writer};

const STAGING_PREFIX: &str = "omp-draft-";
/// The records in one frame: few enough that a frame of deltas needs no blob.
const FRAME_RECORDS: usize = 256;
/// Records that are handed to the writer before it is waited for.
const MAX_AHEAD: Seq = 8 * FRAME_RECORDS as Seq;

/// A new session that is being written in a staging folder.
pub struct Draft {
    state: State,
    frame: Vec<Record>,
    writer: Writer,
    commits: Receiver<Result<Seq, UserError>>,
    written: Seq,
    folder: SessionFolder,
    is_streamed: bool,
}

impl Store {
    /// Starts a session that no list shows until it is [published](Self::publish).
    pub fn draft(&self, id: &str) -> Result<Draft, UserError> {
        Draft::start(
            self.new_staging_dir().map_err(|error| self.folder(id).cannot_write(&error))?,
            id,
        )
    }

    /// Moves a finished draft into the store, as the session that was used last.
    pub fn publish(&self, draft: &SessionFolder) -> Result<SessionFolder, UserError> {
        let folder = self.publish_unused(draft)?;
        folder.mark_used();
        Ok(folder)
    }

    /// As [`Self::publish`], but lists place the session by the time of its last event.
    pub fn publish_unused(&self, draft: &SessionFolder) -> Result<SessionFolder, UserError> {
        let folder = self.folder(draft.id());
        let publish = || {
            let mut unsynced = UnsyncedFolders::default();
            unsynced.create(self.path())?;
            fs::rename(draft.path(), folder.path())?;
            unsynced.add(self.path());
            unsynced.sync(crate::sync::full)
        };
        publish().map_err(|error| folder.cannot_write(&error))?;
        Ok(folder)
    }

    /// Deletes a session. A live session is refused. The session is gone at once, even if deleting its files is cut
    /// short.
    pub fn remove(&self, folder: &SessionFolder) -> Result<(), UserError> {
        let lock = crate::Lock::take(folder)?;
        // A killed owner may have left this, with the session's title in it.
        drop(folder.live_file());
        let remove = || {
            let staging_dir = self.new_staging_dir()?;
            fs::rename(folder.path(), staging_dir.path().join(folder.id()))?;
            // NFS keeps an open file under another name, and so would not let its folder go.
            drop(lock);
            staging_dir.close()
        };
        remove().map_err(|error| {
            UserError::new(format!("cannot delete {}: {error}", folder.path().display()))
                .hint("check that folder's permissions")
        })
    }

    /// The folders of drafts and of removals under way, or of those that a kill cut short.
    pub fn staging_dirs(&self) -> Vec<PathBuf> {
        let names = files::names_in(self.home()).unwrap_or_default().into_iter();
        names
            .filter(|name| name.starts_with(STAGING_PREFIX))
            .map(|name| self.home().join(name))
            .collect()
    }

    fn new_staging_dir(&self) -> io::Result<Scratch> {
        let mut unsynced = UnsyncedFolders::default();
        unsynced.create(self.home())?;
        unsynced.sync(crate::sync::barrier)?;
        Scratch::named(STAGING_PREFIX, self.home())
    }

    /// The folder around the sessions folder, which is out of their list and in reach of a rename.
    pub(crate) fn home(&self) -> &Path {
        self.path().parent().unwrap_or(self.path())
    }
}

impl Draft {
    /// Starts a draft that is only to be read, and never published.
    pub fn temporary(id: &str) -> Result<Self, UserError> {
        Self::start(Scratch::new()?, id)
    }

    fn start(staging_dir: Scratch, id: &str) -> Result<Self, UserError> {
        let folder = SessionFolder::within(staging_dir, id);
        let (commit, commits) = mpsc::channel();
        let writer = Writer::start(folder.lock()?, move |result| drop(commit.send(result)));
        let (state, frame) = (State::default(), Vec::new());
        Ok(Self { state, frame, writer, commits, written: 0, folder, is_streamed: false })
    }

    /// Lets go of each entry once it has ended, so that memory does not grow with the session. It gets no snapshot.
    #[must_use]
    pub fn streamed(self) -> Self {
        Self { is_streamed: true, ..self }
    }

    pub fn folder(&self) -> &SessionFolder {
        &self.folder
    }

    /// The fold of the records so far.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// Appends a record. It blocks while the writer is far behind.
    pub fn push(&mut self, record: Record) -> Result<(), UserError> {
        self.state.apply(&record);
        if self.is_streamed {
            self.state.entries.retain(|entry| entry.block.is_live());
        }
        self.frame.push(record);
        if self.frame.len() == FRAME_RECORDS {
            self.writer.append(self.frame.drain(..).collect(), None);
            while self.written.saturating_add(MAX_AHEAD) < self.state.seq {
                self.written = self.commits.recv().unwrap_or(Ok(Seq::MAX))?;
            }
        }
        Ok(())
    }

    /// Writes the rest. The folder is deleted with the last copy of this value, unless it is
    /// [published](Store::publish).
    pub fn finish(self) -> Result<SessionFolder, UserError> {
        self.writer.append(self.frame.into(), self.is_streamed.then(|| Meta::of(&self.state)));
        if self.is_streamed {
            drop(self.writer);
        } else {
            self.writer.close(self.state);
        }
        self.commits.try_iter().last().transpose()?;
        Ok(self.folder)
    }
}
