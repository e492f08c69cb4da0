//! The tools that find files and text.

mod glob;
mod grep;
pub(crate) mod walk;

pub use glob::Glob;
pub use grep::Grep;
