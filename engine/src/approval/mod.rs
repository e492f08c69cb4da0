//! Whether a tool call may run.
//!
//! A tool says what its call amounts to (a [`ToolApprovalDecision`], with the help of [`paths`] or [`shell`]), and
//! [`resolve`] weighs that against the user's [`Policies`] and [`Mode`]. What is left to ask, a [`Standing`] rule may have answered.

mod decision;
mod losses;
pub mod paths;
mod record;
mod resolve;
mod rules;
mod safeguards;
pub mod shell;
mod standing;

pub use decision::{Policy, ToolApprovalDecision};
pub use losses::{Loss, judge_code, worth};
pub use record::{Answer, Detail, Grant, Grantor, Question, ToolTier};
pub use resolve::{Resolution, Source, resolve};
pub use rules::{Mode, Policies, is_built_in};
pub use safeguards::{PlanMode, Safeguards, Sandbox};
pub use standing::Standing;
