//! The shell, and the commands that go on in the background as jobs.

mod attended;
mod bash;
mod checks;
mod full_screen;
mod job;
mod jobs;
mod program;
mod rewriting;
mod running;
mod typing;
mod unanswered;

pub use attended::Terminals;
pub use bash::Bash;
pub use job::JobControl;
pub use jobs::{Jobs, Live, MAX_JOB_OUTPUT_BYTES, NewJob};
pub use program::Shell;
