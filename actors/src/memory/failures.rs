//! How a session hears that memory has failed: once an outage, however many requests it spoils.

use std::cell::Cell;

use omp_engine::{Severity, UserError};
use omp_host::blocking;
use omp_tools::Reporter;

use super::Scope;

/// Tells a session of memory's failures, once for each outage.
pub struct FailureReporter {
    pub scope: Scope,
    pub reporter: Reporter,
    warned: Cell<bool>,
    /// The server has kept the user waiting, so it is not waited for again until it has answered.
    pub is_slow: Cell<bool>,
    pub is_closing: Cell<bool>,
}

impl FailureReporter {
    pub fn new(scope: Scope, reporter: Reporter) -> Self {
        let (warned, is_slow, is_closing) = Default::default();
        Self { scope, reporter, warned, is_slow, is_closing }
    }

    pub fn recovered(&self) {
        self.warned.set(false);
        self.is_slow.set(false);
    }

    pub async fn failed(&self, error: UserError) {
        tracing::debug!(error = error.message, "memory failed");
        if !self.warned.replace(true) {
            let text =
                format!("Memory: {}. Nothing is lost: omp will try again.", error.with_hint());
            let memories = &self.scope.memories;
            // A headless run listens only while its turn lasts.
            let is_heard = !self.is_closing.get() && {
                self.reporter.notice(Severity::Warning, &text).await;
                memories.is_interactive || self.reporter.state().await.turn.is_some()
            };
            if !is_heard {
                let text = self.scope.mask(&text);
                memories.parting_warnings.lock().push(text);
            }
        }
        let scope = self.scope.clone();
        blocking(move || scope.note_error(&error)).await;
    }
}
