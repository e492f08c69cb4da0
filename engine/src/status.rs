//! What a session is doing, in one word.

use serde::{Deserialize, Serialize};

use crate::State;

/// What a session is doing. Those that need the user most sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// A question waits for the user's answer.
    Waiting,
    Working,
    /// It is live, and nothing but jobs runs in it.
    Idle,
    /// No process has it open.
    Closed,
}

impl Status {
    /// The status of a live session.
    pub fn of(state: &State) -> Self {
        if state.calls_under_way().any(|(_, call)| call.question().is_some()) {
            Self::Waiting
        } else if state.is_idle() {
            Self::Idle
        } else {
            Self::Working
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Working => "working",
            Self::Idle => "idle",
            Self::Closed => "closed",
        }
    }
}

impl State {
    /// Whether closing the session would cut something short: a turn, a call or a job.
    pub fn has_work(&self) -> bool {
        !self.is_idle() || self.running_jobs().next().is_some()
    }
}
