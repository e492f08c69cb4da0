//! Whether a tool call may run.

mod decision;
mod record;

pub use decision::{Policy, ToolApprovalDecision};
pub use record::{Answer, Detail, Grant, Grantor, Question, ToolTier};
