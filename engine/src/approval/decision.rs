//! What a tool says about one of its own calls.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Loss, ToolTier};

/// What a call amounts to, as its tool sees it. The gate weighs it against the user's settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolApprovalDecision {
    pub tier: ToolTier,
    /// Shown in the question.
    pub reason: Option<String>,
    /// A safety warning: ask, whatever the mode or the user's policy would allow.
    pub overrides: bool,
    pub policy: Option<Policy>,
    /// What a [`super::Standing`] rule must name to cover the call. With none, the tool's name is enough.
    pub scopes: Vec<String>,
    /// The tool restores masked secrets, or hands them on to one that does, so its arguments may hold placeholders.
    pub unmasks: bool,
    /// The call does nothing but start others, each of which crosses the gate.
    pub delegates: bool,
    /// The call sends words of the model's choosing off the machine. It may change nothing, yet `always-ask` asks.
    pub sends: bool,
    /// The existing files, links and folders that the call can be seen to delete, replace or change in place, which are
    /// saved before it runs. The paths are real and absolute. Build output, caches and temporary files are left out.
    pub destroys: Vec<PathBuf>,
    /// The git commands that can throw away work which only a snapshot of the whole workspace holds.
    pub discards: Vec<String>,
    /// What the call would destroy that cannot be saved. No mode allows that, but the user's own rules can.
    pub losses: Vec<Loss>,
}

impl ToolApprovalDecision {
    /// A decision that asks in every mode.
    pub fn warning(reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), overrides: true, ..Self::default() }
    }

    /// A decision for a call that only reads, but sends the model's words to `receiver`.
    pub fn sending_to(receiver: &str) -> Self {
        let reason = Some(format!("always-ask mode asks before anything is sent to {receiver}"));
        Self { reason, sends: true, ..ToolTier::Read.into() }
    }
}

impl From<ToolTier> for ToolApprovalDecision {
    fn from(tier: ToolTier) -> Self {
        Self { tier, ..Self::default() }
    }
}

/// What a rule does with a call, in rising order of strictness.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    Allow,
    Prompt,
    Deny,
}
