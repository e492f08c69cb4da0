//! When one session delivers: at launch, every few turns, after a note and at its close.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use omp_engine::UserError;
use omp_store::SessionFolder;
use tokio::sync::Mutex;

use super::Server;
use super::outbox::{Reading, deliver, deliver_project};
use crate::memory::failures::FailureReporter;
use crate::memory::settings::{RETAIN_EVERY, WAIT};

/// Decides when one session's log is delivered, and runs one round at a time.
pub struct Uploader {
    failures: Rc<FailureReporter>,
    session: SessionFolder,
    turns_ended: Cell<usize>,
    /// The count of turns at which the log is worth reading again. The log alone says what is due.
    due_at: Cell<usize>,
    has_notes: Cell<bool>,
    /// Whether the project's earlier sessions are all delivered. Held for the length of a round.
    is_caught_up: Mutex<bool>,
    is_round_waiting: Cell<bool>,
}

impl Uploader {
    pub fn new(failures: Rc<FailureReporter>, session: SessionFolder) -> Self {
        let (turns_ended, due_at, has_notes, is_caught_up, is_round_waiting) = Default::default();
        Self { failures, session, turns_ended, due_at, has_notes, is_caught_up, is_round_waiting }
    }

    /// Counts a turn that has ended, and says whether a round is called for.
    pub fn count_turn(&self) -> bool {
        self.turns_ended.update(|turns| turns + 1);
        self.turns_ended.get() >= self.due_at.get() || self.has_notes.get()
    }

    /// Counts a note, and says whether it is the first since the last round.
    pub fn count_note(&self) -> bool {
        !self.has_notes.replace(true)
    }

    pub async fn deliver(self: Rc<Self>) {
        // One that waits already will see all that this one would.
        if !self.is_round_waiting.replace(true) {
            self.round(Reading::Own).await;
        }
    }

    pub async fn finish(&self) {
        let server = Server::new(self.failures.scope.clone());
        let wait = server.setting(&WAIT);
        let round = tokio::time::timeout(Duration::from_millis(wait), self.round(Reading::OwnLast));
        if !self.failures.is_slow.get() && round.await.is_err() {
            self.failures.failed(server.silence(wait, &WAIT)).await;
        }
    }

    async fn round(&self, reading: Reading) {
        let mut is_caught_up = self.is_caught_up.lock().await;
        self.is_round_waiting.set(false);
        self.has_notes.set(false);
        match self.send(reading, &mut is_caught_up).await {
            Ok(0) => {}
            Ok(_) => self.failures.recovered(),
            Err(error) => {
                self.due_at.set(0);
                self.failures.failed(error).await;
            }
        }
    }

    async fn send(&self, reading: Reading, is_caught_up: &mut bool) -> Result<usize, UserError> {
        let server = Server::new(self.failures.scope.clone());
        let turns_ended = self.turns_ended.get();
        self.failures.reporter.until_written().await;
        let own = deliver(&server, &self.session, reading).await;
        if let Ok(delivered) = &own {
            let due_in = delivered.due_in.unwrap_or(server.setting(&RETAIN_EVERY).get());
            self.due_at.set(turns_ended.saturating_add(due_in));
        }
        let mut documents = 0;
        if !*is_caught_up && own.as_ref().err().is_none_or(|fault| fault.is_about_content()) {
            documents = deliver_project(&server, false).await?;
            *is_caught_up = true;
        }
        Ok(documents + own?.documents)
    }
}
