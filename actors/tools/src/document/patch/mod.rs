//! The patch format that OpenAI's models are trained to write: its parser, and where its hunks land.
//!
//! Invariant: a hunk lands only where it alone fits. Lines that it does not remove keep their bytes.

mod hunks;
mod parse;
#[cfg(test)]
mod tests;

pub use hunks::{HunkError, apply};
use omp_engine::Model;
pub use parse::{SyntaxError, parse};

pub const GRAMMAR: &str = include_str!("patch.lark");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FilePatch {
    pub path: String,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Add { content: String },
    Delete,
    Update { move_to: Option<String>, hunks: Vec<Hunk> },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hunk {
    /// Lines that come before the hunk, outermost first, such as a class and then its method.
    pub anchors: Vec<String>,
    pub lines: Vec<(Mark, String)>,
    pub at_end: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Kept,
    Removed,
    Added,
}

/// Whether the model is one of OpenAI's hosted ones, through whichever provider.
pub fn is_native_to(model: &Model) -> bool {
    let name = model.id.rsplit('/').next().unwrap_or_default().to_lowercase();
    let family = name.split('-').next().unwrap_or_default();
    ["gpt", "codex", "o1", "o3", "o4"].contains(&family) && !name.starts_with("gpt-oss")
}
