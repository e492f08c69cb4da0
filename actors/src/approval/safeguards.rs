//! The safeguards in force, for the gate and the sandbox to read. The session's log decides them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use omp_engine::approval::Safeguards;

use super::settings::{MODE, SANDBOX};
use crate::Environment;

/// One session's safeguards, which its subagents share. It is empty outside a session.
#[derive(Default)]
pub(crate) struct SessionSafeguards(Mutex<Option<Adopted>>);

#[derive(Clone, Copy)]
struct Adopted {
    safeguards: Safeguards,
    /// What the settings said at that moment.
    configured: Safeguards,
}

impl SessionSafeguards {
    fn lock(&self) -> MutexGuard<'_, Option<Adopted>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Environment {
    /// The approval mode and the sandbox in force: the session's or, outside one, those of the settings.
    pub fn safeguards(&self) -> Safeguards {
        let now = self.configured_safeguards();
        let adopted = *self.session_safeguards.lock();
        adopted.map_or(now, |it| it.safeguards.following(it.configured, now))
    }

    /// Starts from the stricter of the log and the settings, except where a flag of this run says otherwise.
    pub(crate) fn open_safeguards(&self, logged: Safeguards) {
        let configured = self.configured_safeguards();
        let has_flag = |key: &str| self.options.overrides.iter().any(|(flag, _)| flag == key);
        let mut safeguards = logged.tightened(configured);
        if has_flag(MODE.key) {
            safeguards.mode = configured.mode;
        }
        if has_flag(SANDBOX.key) {
            safeguards.sandbox = configured.sandbox;
        }
        self.adopt_safeguards(safeguards);
    }

    /// Puts these in force. A subagent cannot, as it has those of the session above it.
    pub(crate) fn adopt_safeguards(&self, safeguards: Safeguards) {
        if self.subagent.is_none() {
            let configured = self.configured_safeguards();
            *self.session_safeguards.lock() = Some(Adopted { safeguards, configured });
        }
    }

    fn configured_safeguards(&self) -> Safeguards {
        Safeguards { mode: self.setting(&MODE), sandbox: self.setting(&SANDBOX) }
    }
}
