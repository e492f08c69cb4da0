//! `retained`, in a session's folder: how much of the log Hindsight has. Without it, all is sent again, to no harm.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::FileExt;

use omp_engine::{Millis, Seq};
use omp_replay::memory::Marks;
use omp_store::{LockedFile, SessionFolder};
use serde::{Deserialize, Serialize};

use super::server::Operation;

const NAME: &str = "retained";
const FIRST_WAIT_MILLIS: u64 = 10 * 60 * 1000;
const MAX_WAIT_MILLIS: u64 = 24 * 60 * 60 * 1000;

/// How much of one session's log the server has, for one project.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub sent: Marks,
    /// `sent`, as it was when the server had last stored all of it.
    pub stored: Marks,
    /// What lies between the two.
    pub operations: Vec<Operation>,
    /// While the log ends at this event, there is nothing more to send.
    pub settled: Seq,
    /// How often in a row the server has failed to store what it had taken.
    #[serde(default)]
    pub failures: u32,
    /// Nothing is sent unasked before this time.
    #[serde(default)]
    pub retry_at: Millis,
}

impl Account {
    /// Notes a failure to store. Each try costs the server a model's work, so all but the first retry wait.
    pub fn note_failure(&mut self, now: Millis) {
        let wait = FIRST_WAIT_MILLIS.saturating_mul(2_u64.saturating_pow(self.failures) - 1);
        self.retry_at = now.saturating_add(wait.min(MAX_WAIT_MILLIS));
        self.failures = self.failures.saturating_add(1);
    }

    /// Reads a session's account without taking its lock.
    pub fn of(session: &SessionFolder, project: &str) -> Self {
        accounts(session).remove(project).unwrap_or_default()
    }
}

/// A session's accounts by project, since it can be resumed in another.
fn accounts(session: &SessionFolder) -> BTreeMap<String, Account> {
    let bytes = std::fs::read(session.path().join(NAME)).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

/// A session's accounts, locked from reading its log until the server has what was read, so that an older
/// text never replaces a newer one.
pub struct Ledger {
    file: LockedFile,
    session: SessionFolder,
}

impl Ledger {
    /// Takes the lock. `None` if the session is not on disk or, unless `waits`, if another has it in hand.
    pub fn lock(session: &SessionFolder, waits: bool) -> Option<Self> {
        let file = LockedFile::open(&session.path().join(NAME), waits).ok()??;
        Some(Self { file, session: session.clone() })
    }

    pub fn write(&self, project: &str, account: &Account) {
        let mut accounts = accounts(&self.session);
        if accounts.insert(project.to_owned(), account.clone()).as_ref() == Some(account) {
            return;
        }
        let write = || -> io::Result<()> {
            let bytes = serde_json::to_vec(&accounts)?;
            self.file.0.write_all_at(&bytes, 0)?;
            self.file.0.set_len(bytes.len() as u64)
        };
        if let Err(error) = write() {
            tracing::warn!(%error, "a ledger was not written");
        }
    }
}
