//! Reading a session's changes for people: the counts of a receipt, a patch, and who wrote a line.
//!
//! All of it but the counts is made from logs and snapshots alone, so any process can ask. It blocks.

mod blame;
mod git_patch;
mod lines;
mod origins;
mod patch;
mod revert;
mod tally;

pub use blame::{Blame, Origin, blame};
pub use patch::{Base, FilePatch, Patch, patch};
pub use revert::plan_revert;
pub(super) use tally::Counter;
