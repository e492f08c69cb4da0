//! Every effect of a session, one folder an actor.
//!
//! The session actor alone decides and appends. The others take a job as a message, tell it what happens through a
//! [`Reporter`], and answer the message when the job is over. Rules live in `omp_engine`, not here.
//!
//! Invariant: no globals. Several sessions share a process, so the folder, the variables and the settings come from an
//! [`Environment`].

pub mod approval;
pub mod archive;
pub mod attach;
mod awake;
pub mod definitions;
mod environment;
pub mod http;
pub mod kernel;
mod lsp;
pub mod mcp;
pub mod memory;
pub mod model;
pub mod models;
pub mod picture;
pub mod process;
mod programs;
pub mod project;
mod prompt;
mod reporter;
pub mod repository;
mod secrets;
pub mod session;
pub mod settings;
pub mod subagents;
mod supervised;
pub mod text_file;
pub mod tools;
pub mod trust;
pub mod undo;
mod web;
mod working_folder;

pub use environment::{Environment, Options};
pub use reporter::{CallResult, Inspect, Pose, Reported, Reporter, RunCall};
pub use supervised::Supervised;

fn now() -> omp_engine::Millis {
    jiff::Timestamp::now().as_millisecond().try_into().unwrap_or(0)
}
