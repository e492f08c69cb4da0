//! The rules of MCP: what `mcp.json` says, what a server offers and under which names, and what the model is told.

mod catalogue;
pub mod config;
pub mod content;
pub mod listing;
pub mod names;
mod prompt;
mod schema;

pub use catalogue::{Catalogue, Tool};
pub use prompt::Prompt;
