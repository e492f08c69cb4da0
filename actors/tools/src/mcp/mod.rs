//! The MCP client: what `mcp.json` says, the connection to one server, what it offers and under which names, and what
//! the model is told.
//!
//! Invariants: the SDK's types stay inside [`client`]. A request is sent again only if it cannot have arrived.

pub mod cache;
mod catalogue;
pub mod client;
pub mod config;
pub mod content;
pub mod listing;
pub mod names;
mod prompt;
mod schema;
pub mod server_config;
pub mod settings;

pub use catalogue::{Catalogue, Tool};
pub use prompt::Prompt;
