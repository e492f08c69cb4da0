//! `live/`: one small file for each live session, so that all of them can be listed without reading a log.
//!
//! Invariant: only the holder of a session's lock writes its file. A file that outlasts the lock is that of a session
//! whose end nobody has seen.

use std::cmp::Reverse;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use omp_engine::state::receipt::{CheckRun, FileStat};
use omp_engine::state::{CallStatus, Phase, Spent};
use omp_engine::{CallId, Millis, State, Status, TurnEnd};
use serde::{Deserialize, Serialize};

use crate::{SessionFolder, Stamp, Store, files};

const FOLDER: &str = "live";
const MAX_SUBJECT_BYTES: usize = 200;
const MAX_REPLY_BYTES: usize = 1000;
const MAX_FILES: usize = 20;
/// A file is written in place, so a reader may meet half of a write.
const READ_ATTEMPTS: usize = 3;
/// A closed session that nobody has looked at is listed for this long.
const STALE_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);

/// What a list shows of a session that is live, or was a while ago. Subagents and unsaved sessions are not listed.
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
    /// The number of the retry that it waits for, and how many there may be.
    pub retry: Option<(u32, u32)>,
    pub running_jobs: usize,
    pub spent: Spent,
    /// How the last turn ended, unless another is under way.
    pub ending: Option<Ending>,
    /// What the turn under way, or else the last one, has done.
    pub changes: Changes,
}

/// The end of a session's last turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub end: TurnEnd,
    /// The time of the session's last event.
    pub at: Millis,
    /// The start of the last reply.
    pub reply: String,
}

/// A turn's receipt, cut to a size that is cheap to write again and again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changes {
    pub file_count: usize,
    /// The lines added and removed.
    pub lines: (usize, usize),
    /// The first of the files.
    pub files: Vec<FileStat>,
    pub last_check: Option<CheckRun>,
}

/// A call, as one line can show it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LiveCall {
    pub id: CallId,
    pub tool: String,
    /// The start of what it acts on.
    pub subject: String,
}

impl LiveSession {
    pub fn of(state: &State) -> Self {
        let asking = state.calls_under_way().find(|(_, call)| call.question().is_some());
        let call = asking.or_else(|| {
            state.calls_under_way().find(|(_, call)| call.status == CallStatus::Running)
        });
        let ending = state.last_end.as_ref().filter(|_| state.turn.is_none()).map(|end| {
            let reply = state.last_reply().map(|reply| reply.text()).unwrap_or_default();
            let reply = reply[..reply.floor_char_boundary(MAX_REPLY_BYTES)].trim().to_owned();
            Ending { end: end.clone(), at: state.updated_at, reply }
        });
        let changes = state.receipt().map(|mut receipt| Changes {
            file_count: receipt.file_count(),
            lines: FileStat::total(&receipt.files),
            last_check: receipt.checks.pop(),
            files: receipt.files.into_iter().take(MAX_FILES).collect(),
        });
        Self {
            id: state.id.clone(),
            status: Status::of(state),
            title: state.title.clone(),
            cwd: state.cwd.clone(),
            started_at: state.started_at,
            turn_started_at: state.turn.as_ref().map(|turn| turn.started_at),
            call: call.map(|(id, call)| {
                let subject = call.profile().subject(&call.parsed_arguments(), &state.cwd);
                let mut subject = subject.into_text();
                subject.truncate(subject.floor_char_boundary(MAX_SUBJECT_BYTES));
                LiveCall { id, tool: call.name.clone(), subject }
            }),
            retry: match state.turn.as_ref().map(|turn| turn.phase) {
                Some(Phase::Retrying { attempt, of, .. }) => Some((attempt, of)),
                _ => None,
            },
            running_jobs: state.running_jobs().count(),
            spent: state.spent,
            ending,
            changes: changes.unwrap_or_default(),
        }
    }

    /// The same session once its owner has gone, which has cut short any turn under way.
    #[must_use]
    pub fn closed(self) -> Self {
        let crash = |at| Ending { end: TurnEnd::Crashed, at, reply: String::new() };
        let ending = self.turn_started_at.map(crash).or(self.ending);
        Self {
            status: Status::Closed,
            turn_started_at: None,
            call: None,
            retry: None,
            running_jobs: 0,
            ending,
            ..self
        }
    }

    /// The key that sorts those which need the user first, and otherwise the newest.
    pub fn rank(&self) -> (Status, Reverse<String>) {
        (self.status, Reverse(self.id.clone()))
    }
}

/// A session's file in `live/`, which is deleted with this value unless it is kept.
#[derive(Debug)]
pub struct LiveFile {
    path: PathBuf,
    written: Option<LiveSession>,
    is_kept: bool,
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

    /// Leaves the file, so that the session stays listed until the user has looked at it.
    pub fn keep(mut self) {
        self.is_kept = true;
    }
}

impl Drop for LiveFile {
    fn drop(&mut self) {
        if !self.is_kept {
            fs::remove_file(&self.path).ok();
        }
    }
}

impl SessionFolder {
    /// The file in which the holder of the lock lists the session. `None` if the session is in no store.
    pub fn live_file(&self) -> Option<LiveFile> {
        Some(LiveFile { path: self.live_path()?, written: None, is_kept: false })
    }

    /// What the session is doing. A live one that is not listed, such as a subagent, counts as working.
    pub fn status(&self) -> Status {
        if !self.is_live() {
            return Status::Closed;
        }
        self.read_live().map_or(Status::Working, |session| session.status)
    }

    /// Takes a closed session off the list. Opening it does that too.
    pub fn dismiss(&self) {
        if let Some(path) = self.live_path().filter(|_| !self.is_live()) {
            fs::remove_file(path).ok();
        }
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
    /// The live sessions of all projects, in the order of [`LiveSession::rank`].
    pub fn live(&self) -> Vec<LiveSession> {
        let mut sessions = self.overview();
        sessions.retain(|session| session.status != Status::Closed);
        sessions
    }

    /// As [`Self::live`], followed by the closed sessions whose end nobody has seen. It reads no log, and looks at no
    /// other session.
    pub fn overview(&self) -> Vec<LiveSession> {
        let listed = self.home().join(FOLDER);
        let is_stale = |stamp: Stamp| stamp.modified.elapsed().is_ok_and(|age| age > STALE_AFTER);
        let mut sessions = Vec::new();
        for id in files::names_in(&listed).unwrap_or_default() {
            let folder = self.folder(&id);
            if folder.is_live() {
                sessions.extend(folder.read_live());
            } else if !folder.path().exists() || Stamp::of(&listed.join(&id)).is_some_and(is_stale)
            {
                folder.dismiss();
            } else {
                sessions.extend(folder.read_live().map(LiveSession::closed));
            }
        }
        sessions.sort_by_cached_key(LiveSession::rank);
        sessions
    }
}
