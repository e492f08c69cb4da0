//! The rules of undo, as pure functions: whose each change to a file is, and what may be done about it.

mod authors;
mod plan;
#[cfg(test)]
mod tests;

pub use authors::{Evidence, FileChange, own_changes};
pub use plan::{FileUndo, Omission, UndoAction, Version, join_overlapping, plan_undo};
