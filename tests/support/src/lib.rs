//! A scripted model and a scratch home, for tests that run the `omp` program.
//!
//! ```text
//! let omp = scenario([thinks("Let me look.").calls("read", json!({"path": "a.txt"})), says("It says hello.")]);
//! omp.write("a.txt", "hello");
//! assert_eq!(omp.prompt("what is in a.txt?"), "It says hello.\n");
//! assert!(omp.last_request().tool_results()[0].contains("hello"));
//! ```
//!
//! Invariants: omp sees none of the developer's variables or files, and reaches no server but the test's own. Whatever
//! waits, waits for a condition, and panics after a minute.

// A helper that cannot do its job fails the test, and a panic is how.
#![allow(clippy::unwrap_used)]

mod alive;
mod cells;
pub mod fuzz;
pub mod http;
mod model;
pub mod power_cut;
mod process;
mod scenario;
mod syncs;
mod terminal;
mod wait;

pub use alive::{is_alive, kill_all, wait_until_gone};
pub use cells::evals;
pub use model::{
    Protocol, Reply, Request, Said, ScriptedModel, calls, raw, refuses, says, signature_of, thinks,
};
pub use process::{Run, Running};
pub use scenario::{KEY, Scenario};
pub use serde_json::{Value, json};
pub use terminal::Terminal;
pub use wait::{Gate, wait_for, wait_until};
