//! `live/`: one small file for each live session, so that all of them can be listed without reading a log.
//!
//! Invariant: only the holder of a session's lock writes its file, and the file counts only while that lock is held.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use omp_engine::state::{CallStatus, Spent};
use omp_engine::{Millis, State, Status};
use serde::{Deserialize, Serialize};

use crate::{SessionFolder, Stamp, Store, files};

const FOLDER: &str = "live";
const MAX_SUBJECT_BYTES: usize = 200;
/// A file is written in place, so a reader may meet half of a write.
const READ_ATTEMPTS: usize = 3;
/// A killed owner's file is deleted once it is this old. A younger one may be that of an owner which has just started.
const STALE_AFTER: Duration = Duration::from_secs(60);

/// What a list shows of a live session. Subagents and unsaved sessions are not listed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveSession {
    pub id: String,
    pub status: Status,
    pub title: String,
    pub cwd: String,
    pub started_at: Millis,
    /// When the turn under way began.
    pub turn_started_at: Option<Millis>,
    /// The call that waits for an answer or, if none does, the oldest that runs.
    pub call: Option<LiveCall>,
    pub running_jobs: usize,
    pub spent: Spent,
}

/// A call, as one line can show it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LiveCall {
    pub tool: String,
    /// The start of what it acts on.
    pub subject: String,
}

impl LiveSession {
    pub fn of(state: &State) -> Self {
        let calls = || state.calls_under_way().map(|(_, call)| call);
        let asking = calls().find(|call| call.question().is_some());
        let call = asking.or_else(|| calls().find(|call| call.status == CallStatus::Running));
        Self {
            id: state.id.clone(),
            status: Status::of(state),
            title: state.title.clone(),
            cwd: state.cwd.clone(),
            started_at: state.started_at,
            turn_started_at: state.turn.as_ref().map(|turn| turn.started_at),
            call: call.map(|call| {
                let subject = call.profile().subject(&call.parsed_arguments(), &state.cwd);
                let mut subject = subject.into_text();
                subject.truncate(subject.floor_char_boundary(MAX_SUBJECT_BYTES));
                LiveCall { tool: call.name.clone(), subject }
            }),
            running_jobs: state.running_jobs().count(),
            spent: state.spent,
        }
    }
}

/// A session's file in `live/`, which is deleted with this value.
#[derive(Debug)]
pub struct LiveFile {
    path: PathBuf,
    written: Option<LiveSession>,
}

impl LiveFile {
    /// Writes the file if the session has changed. A failure is only logged, since nothing but lists depends on it.
    pub fn update(&mut self, state: &State) {
        let session = LiveSession::of(state);
        if self.written.as_ref() == Some(&session) {
            return;
        }
        let write = || {
            if self.written.is_none() {
                files::create_private_parent(&self.path)?;
            }
            files::write_checked(&self.path, &session)
        };
        if let Err(error) = write() {
            tracing::warn!(%error, "a session's status was not written");
        }
        self.written = Some(session);
    }
}

impl Drop for LiveFile {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

impl SessionFolder {
    /// The file in which the holder of the lock lists the session. `None` if the session is in no store.
    pub fn live_file(&self) -> Option<LiveFile> {
        Some(LiveFile { path: self.live_path()?, written: None })
    }

    /// What the session is doing. A live one that is not listed, such as a subagent, counts as working.
    pub fn status(&self) -> Status {
        if !self.is_live() {
            return Status::Closed;
        }
        self.read_live().map_or(Status::Working, |session| session.status)
    }

    fn read_live(&self) -> Option<LiveSession> {
        let path = self.live_path()?;
        (0..READ_ATTEMPTS).find_map(|_| files::read_checked(&path))
    }

    fn live_path(&self) -> Option<PathBuf> {
        Some(self.home()?.join(FOLDER).join(self.id()))
    }
}

impl Store {
    /// The live sessions of all projects: those that need the user first, and otherwise the newest. It opens two small
    /// files for each, however many closed sessions there are.
    pub fn live(&self) -> Vec<LiveSession> {
        let listed = self.home().join(FOLDER);
        let mut sessions = Vec::new();
        for id in files::names_in(&listed).unwrap_or_default() {
            let (folder, file) = (self.folder(&id), listed.join(&id));
            let is_stale =
                |stamp: Stamp| stamp.modified.elapsed().is_ok_and(|age| age > STALE_AFTER);
            if folder.is_live() {
                sessions.extend(folder.read_live());
            } else if Stamp::of(&file).is_some_and(is_stale) {
                fs::remove_file(file).ok();
            }
        }
        sessions.sort_by(|one, other| one.status.cmp(&other.status).then(other.id.cmp(&one.id)));
        sessions
    }
}
