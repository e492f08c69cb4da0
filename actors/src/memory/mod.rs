//! Memory across sessions: the actor that works for one session, and what `omp memory` does for a whole project.
//!
//! Invariants: the logs are the truth. What has been delivered or summarised is a cache, and losing it only repeats
//! work. No failure here fails a turn, and with the backend `off` nothing here runs.

mod actor;
pub mod commands;
pub mod hindsight;
mod local;
mod scope;
pub mod settings;
mod watch;

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

pub use actor::{Memory, News};
pub use scope::Scope;

use crate::Environment;

/// Told how many of how many sessions are done.
pub type Progress<'a> = &'a dyn Fn(usize, usize);

/// What the sessions and tools of one environment share.
#[derive(Default)]
pub(crate) struct Shared {
    /// The banks that have been given their mission.
    briefed: Mutex<Vec<String>>,
    parting_warnings: Mutex<Vec<String>>,
}

impl Environment {
    pub(crate) fn memory_folder(&self, project: &str) -> PathBuf {
        self.home.join("agent/memories").join(project)
    }

    /// What went wrong with memory when no frontend was listening any more.
    pub fn take_parting_warnings(&self) -> Vec<String> {
        let warnings = self.memory.parting_warnings.lock();
        std::mem::take(&mut warnings.unwrap_or_else(PoisonError::into_inner))
    }
}
