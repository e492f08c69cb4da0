//! MCP servers: their files, their connections, and their tools, resources and prompts.
//!
//! [`Servers`] is the handle that an environment's sessions and frontend share. Its actor keeps one task a server
//! ([`server`]), and the tasks publish what they know on a board that anyone may read or wait on.
//!
//! Invariants: the SDK's types stay inside [`client`]. A request is sent again only if it cannot have arrived. With no
//! server configured, nothing is started.

mod actor;
mod cache;
mod client;
pub mod config;
mod gateway;
mod prompts;
mod server;
mod servers;
pub mod settings;
mod source;
mod tool;

pub use client::oauth::{Login, log_out};
pub use prompts::PromptCommand;
pub use server::{Server, Status};
pub use servers::{Servers, Shared};
pub(crate) use source::Source;
