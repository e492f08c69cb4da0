//! The actor that keeps MCP servers running, and their tools, resources and prompts as a session sees them.
//!
//! [`Servers`] is the handle that a run's sessions share. Its actor keeps one task a server ([`server`]), and the tasks
//! publish what they know in a list that anyone may read or wait on.
//!
//! Invariant: with no server configured, nothing is started.

mod actor;
mod gateway;
mod prompts;
mod server;
mod servers;
mod source;
mod tool;

pub use server::{Server, Status};
pub use servers::Servers;
pub(crate) use source::Source;
