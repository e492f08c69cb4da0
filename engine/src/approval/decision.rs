//! What a tool says about one of its own calls.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ToolTier;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolApprovalDecision {
    pub tier: ToolTier,
    /// Shown in the question.
    pub reason: Option<String>,
    /// A safety warning: ask, whatever the mode or the user's policy would allow.
    pub overrides: bool,
    pub policy: Option<Policy>,
}

impl From<ToolTier> for ToolApprovalDecision {
    fn from(tier: ToolTier) -> Self {
        Self { tier, ..Self::default() }
    }
}

/// In rising order of strictness.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    Allow,
    Prompt,
    Deny,
}
