//! Styled text for a terminal: lines and their wrapping, themes, figures, Markdown, highlighted code and images.
//!
//! Invariant: it knows nothing of conversations, and does no I/O.

pub mod figures;
pub mod highlight;
pub mod image;
mod line;
pub mod markdown;
mod options;
pub mod theme;
pub mod tints;

pub use line::*;
pub use options::{Images, RenderOptions};
