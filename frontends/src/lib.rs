//! The `omp` program: its command line, and the frontends that it opens a session for.
//!
//! Invariant: frontends are peers. Each sends commands and folds events, and none holds a fact that the log lacks.

mod acp;
pub mod archive;
pub mod cli;
mod confirm;
mod diagnostics;
mod globals;
mod interruptions;
mod memory;
mod modes;
mod output;
mod own_folder;
mod print;
mod rpc;
mod settings;
pub mod terminal;
mod trust_question;
mod usage;
mod worktrees;

pub use acp::announcement as acp_announcement;
pub use settings::SETTINGS;
