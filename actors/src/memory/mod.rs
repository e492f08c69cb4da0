//! Memory across sessions: the actor that works for one session, and what `omp memory` does for a whole project.
//!
//! Invariants: the logs are the truth. What has been delivered or summarised is a cache, and losing it only repeats
//! work. No failure here fails a turn, and with the backend `off` nothing here runs.

mod actor;
pub mod commands;
mod failures;
pub mod hindsight;
mod local;
mod scope;
pub mod settings;

pub use actor::{Memory, News};
use omp_engine::memory::Backend;
use omp_host::Host;
use parking_lot::Mutex;
pub use scope::Scope;

/// Told how many of how many sessions are done.
pub type Progress<'a> = &'a dyn Fn(usize, usize);

/// What the sessions and tools of one run share of memory.
pub struct Memories {
    pub host: Host,
    /// Somebody sees the notices that come between turns.
    is_interactive: bool,
    /// The banks that have been given their mission.
    banks_with_missions: Mutex<Vec<String>>,
    parting_warnings: Mutex<Vec<String>>,
}

impl Memories {
    pub fn new(host: Host, is_interactive: bool) -> Self {
        Self {
            host,
            is_interactive,
            banks_with_missions: Mutex::default(),
            parting_warnings: Mutex::default(),
        }
    }

    /// The backend that is in force.
    pub fn backend(&self) -> Backend {
        settings::backend(&self.host.config)
    }

    /// What went wrong with memory when no frontend was listening any more.
    pub fn take_parting_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.parting_warnings.lock())
    }
}
