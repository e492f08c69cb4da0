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

/// A server's text on one line, of at most `most` characters.
pub fn brief(text: &str, most: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
