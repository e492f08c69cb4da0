//! Sessions at rest: bringing files in, and clearing up. All of it blocks.

mod gc;
mod import;

pub use gc::{Cleanup, cleanups};
pub use import::{Imported, import, open, session_files};
