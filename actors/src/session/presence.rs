//! Who is attached to a session, and what their leaving does to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use omp_engine::rpc::Detached;
use omp_engine::{Command, UserError};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::handle::Handle;

/// A session's clients, and how its owner depends on them.
#[derive(Default)]
pub struct Presence {
    /// How many connections may still send a command.
    pub clients: watch::Sender<usize>,
    /// The session has this process to itself, and lives as long as it has work or a client.
    pub is_detached: AtomicBool,
    /// No new client can find the session, so its work ends with its last one.
    pub is_unsaved: bool,
    /// No client has seen how the last turn ended, so the session stays in the overview once it has closed.
    pub is_unseen: AtomicBool,
    /// The owner closes the session once `closing` is set off.
    pub closes_on_request: AtomicBool,
    pub closing: CancellationToken,
    /// The reports of a detached owner's panics, which has no stderr to print them on.
    pub panics: Mutex<Vec<String>>,
}

impl Presence {
    /// Notes that a turn has ended, perhaps with nobody there to see it.
    pub fn turn_ended(&self) {
        if self.is_detached.load(Ordering::Relaxed) && *self.clients.borrow() == 0 {
            self.is_unseen.store(true, Ordering::Relaxed);
        }
    }
}

/// Counts as one client until it is dropped.
pub struct Client(Arc<Presence>);

impl Client {
    pub fn of(presence: &Arc<Presence>) -> Self {
        presence.clients.send_modify(|count| *count += 1);
        Self(presence.clone())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.0.clients.send_modify(|count| *count -= 1);
    }
}

impl Handle {
    /// What a client that has just been counted is told, if the owner is detached.
    pub fn detached(&self) -> Option<Detached> {
        let Presence { clients, is_detached, is_unsaved, .. } = &*self.presence;
        is_detached.load(Ordering::Relaxed).then(|| Detached {
            other_clients: clients.borrow().saturating_sub(1),
            unsaved_in: is_unsaved.then(|| self.folder.path().to_string_lossy().into_owned()),
        })
    }

    /// Carries out a client's `leave`, and says whether the session closes.
    pub async fn leave(&self, stop: bool) -> Result<bool, UserError> {
        if stop {
            self.send(Command::Cancel).await?;
        }
        let has_work = self.state().await?.has_work();
        let is_last = self.detached().is_some_and(|owner| owner.other_clients == 0);
        if is_last && (stop || self.presence.is_unsaved || !has_work) {
            self.presence.closing.cancel();
        }
        Ok(self.presence.closing.is_cancelled())
    }

    /// Carries out a client's `stop`, and says whether the session closes.
    pub async fn stop(&self) -> Result<bool, UserError> {
        self.send(Command::Cancel).await?;
        if self.presence.closes_on_request.load(Ordering::Relaxed) {
            self.presence.closing.cancel();
        }
        let ends_with_turn =
            !self.services.options.interactive || self.services.lineage.is_subagent();
        Ok(ends_with_turn || self.presence.closing.is_cancelled())
    }

    /// What a detached owner has no terminal to print on. Any other owner prints it by itself.
    pub fn take_parting_warnings(&self) -> Vec<String> {
        if self.detached().is_none() {
            return Vec::new();
        }
        let panics = std::mem::take(&mut *self.presence.panics.lock());
        [self.services.memories.take_parting_warnings(), panics].concat()
    }
}
