//! Sessions at rest: bringing files in, and clearing up. All of it blocks.

mod gc;
mod import;

pub use gc::{Cleanup, bytes_in, cleanups};
pub use import::{Agent, Imported, Run, SessionFile, open, session_files};
