//! A session from its first turn to its export: the log, and what is done with it.

pub mod background;
pub mod cache;
mod compaction;
pub mod disk_faults;
pub mod export;
pub mod finishing;
pub mod fork_and_rewind;
pub mod formats;
pub mod history;
pub mod import;
pub mod interruptions;
pub mod log;
#[cfg(target_os = "linux")]
pub mod power_cut;
pub mod recorded_example;
pub mod repeated_calls;
pub mod same_state;
pub mod search_and_gc;
#[cfg(target_os = "linux")]
pub mod syncs;
pub mod torture;
pub mod turn_limits;
