//! A tool's output on its way to the model: without [`Escapes`], with its progress bars settled ([`Redraws`]), and cut
//! down to an [`Excerpt`].
//!
//! Invariant: each stage takes text in pieces of any size, and holds a bounded amount of it.

mod escapes;
mod excerpt;
mod redraws;

pub use escapes::Escapes;
pub use excerpt::{Excerpt, Kept, WHOLE_BYTES, glimpse_limits};
pub use redraws::Redraws;

/// `1 line`, `2 lines`.
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
