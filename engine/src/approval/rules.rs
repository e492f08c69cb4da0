//! The user's approval settings: the mode, and a policy for single tools.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Policy, ToolTier};

/// The approval mode, in rising order of what runs unasked.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    AlwaysAsk,
    Write,
    #[default]
    Yolo,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::AlwaysAsk, Self::Write, Self::Yolo];

    pub fn name(self) -> &'static str {
        match self {
            Self::AlwaysAsk => "always-ask",
            Self::Write => "write",
            Self::Yolo => "yolo",
        }
    }

    /// The highest tier that runs unasked.
    pub fn limit(self) -> ToolTier {
        match self {
            Self::AlwaysAsk => ToolTier::Read,
            Self::Write => ToolTier::Write,
            Self::Yolo => ToolTier::Exec,
        }
    }

    /// The mode that does what one of oh-my-pi's old ones did. Both `prompt` and `custom` asked before an edit.
    pub fn from_legacy(name: &str) -> Option<Self> {
        match name.trim().to_lowercase().as_str() {
            "auto" => Some(Self::Yolo),
            "prompt" | "custom" => Some(Self::AlwaysAsk),
            _ => None,
        }
    }
}

/// Stands for every MCP or custom tool without an entry of its own.
const FALLBACK: &str = "_default";

/// The names of omp's own tools, which no other tool can take and `_default` does not cover.
const BUILT_IN_TOOLS: &str = "apply_patch ask bash edit eval fetch glob grep job lsp more_tools read recall \
    reflect render_mermaid retain task todo web_search write";

/// Whether a tool of this name is one of omp's own. Settings are merged before any tool exists to be asked.
pub fn is_built_in(tool: &str) -> bool {
    BUILT_IN_TOOLS.split(' ').any(|name| name.eq_ignore_ascii_case(tool))
}

/// `tools.approval`, by tool name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Policies(BTreeMap<String, Policy>);

impl Policies {
    /// The user's policy for a tool, if there is one.
    pub fn for_tool(&self, tool: &str, built_in: bool) -> Option<Policy> {
        self.entry(tool).or_else(|| self.entry(FALLBACK).filter(|_| !built_in))
    }

    /// These policies, with whatever in `other` is stricter.
    #[must_use]
    pub fn tightened(mut self, other: Self) -> Self {
        for (tool, policy) in other.0 {
            let name = tool.trim();
            if policy != Policy::Allow && Some(policy) >= self.for_tool(name, is_built_in(name)) {
                self.0.insert(tool, policy);
            }
        }
        self
    }

    fn entry(&self, name: &str) -> Option<Policy> {
        let spellings = self.0.iter().filter(|(key, _)| key.trim().eq_ignore_ascii_case(name));
        spellings.map(|(_, policy)| *policy).max()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn policies(map: Value) -> Policies {
        serde_json::from_value(map).unwrap()
    }

    #[test]
    fn the_fallback_policy_is_for_tools_that_are_not_built_in() {
        let policies = policies(json!({"_default": "deny", "MCP__a_b": "allow"}));
        assert_eq!(policies.for_tool("bash", true), None);
        assert_eq!(policies.for_tool("mcp__a_c", false), Some(Policy::Deny));
        assert_eq!(policies.for_tool("mcp__a_b", false), Some(Policy::Allow));
    }

    #[test]
    fn a_fallback_of_deny_hides_no_stricter_entry_for_a_built_in_tool() {
        let user = policies(json!({"edit": "allow", " eval": "deny", "_default": "deny"}));
        let project = json!({"bash": "prompt", "apply_patch": "prompt", " eval": "prompt", "deploy": "prompt"});
        let both = user.tightened(policies(project));
        let built_in = ["bash", "apply_patch", "eval"].map(|tool| both.for_tool(tool, true));
        assert_eq!(built_in, [Some(Policy::Prompt), Some(Policy::Prompt), Some(Policy::Deny)]);
        assert_eq!(both.for_tool("deploy", false), Some(Policy::Deny));
    }

    #[test]
    fn tightening_never_loosens() {
        let user = policies(json!({"bash": "deny", "eval": "allow", "_default": "deny"}));
        let project =
            json!({"BASH": "prompt", "eval": "prompt", "edit": "allow", "mcp__a_b": "prompt"});
        let both = user.tightened(policies(project));
        let built_in = ["bash", "eval", "edit"].map(|tool| both.for_tool(tool, true));
        assert_eq!(built_in, [Some(Policy::Deny), Some(Policy::Prompt), None]);
        assert_eq!(both.for_tool("mcp__a_b", false), Some(Policy::Deny));
    }
}
