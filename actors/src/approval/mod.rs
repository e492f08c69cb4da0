//! The approval gate, which every tool call crosses.

mod actor;
pub mod standing;

pub use actor::{ApprovalActor, Permit, Review, Verdict};
