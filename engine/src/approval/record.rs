//! What the log keeps of an approval.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How much a call can do, in rising order.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum ToolTier {
    /// Looks at data, or touches only the session's own bookkeeping.
    Read,
    /// Changes files in the workspace.
    Write,
    /// Runs code, or reaches outside the workspace.
    #[default]
    Exec,
}

/// What the user is asked: to approve a call, or to answer the model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    pub tier: ToolTier,
    /// Why the gate asks.
    pub reason: String,
    /// All that will run or change, uncut.
    pub details: Vec<Detail>,
    /// What the answers `session` and `always` would allow from now on. Without one, they are not offered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// Present when it is no approval but the model's own question, which `reason` holds. Any text may be the reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub choices: Option<Vec<String>>,
}

/// One piece of what a call will do, as a question shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Detail {
    Text {
        label: String,
        text: String,
    },
    Code {
        label: String,
        language: String,
        code: String,
    },
    /// The hunks of a unified diff, without the file header.
    Diff {
        path: String,
        hunks: String,
    },
}

/// The user's answer to a question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "choice", rename_all = "snake_case")]
pub enum Answer {
    Once,
    /// The question's rule, for the rest of this session.
    Session,
    /// The question's rule, in this project from now on.
    Always,
    /// The user's own rule in place of the question's: for this session or, with `always`, in this project.
    Rule {
        rule: String,
        #[serde(default)]
        always: bool,
    },
    /// To a question with `choices`: one of them, or the user's own words.
    Reply {
        text: String,
    },
    /// The model is told the reason.
    Refuse {
        #[serde(default)]
        reason: String,
    },
}

impl Answer {
    /// The rule that it allows from now on, as an answer to `question`, and whether that holds beyond the session.
    pub fn standing_rule<'a>(&'a self, question: &'a Question) -> Option<(&'a str, bool)> {
        match self {
            Self::Session => Some((question.rule.as_deref()?, false)),
            Self::Always => Some((question.rule.as_deref()?, true)),
            Self::Rule { rule, always } => Some((rule, *always)),
            Self::Once | Self::Reply { .. } | Self::Refuse { .. } => None,
        }
    }
}

/// Who allowed a call, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub tier: ToolTier,
    pub by: Grantor,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

/// Whose word allowed a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grantor {
    /// The approval mode covers the tier.
    Mode,
    /// A setting, the tool's own policy, or an earlier answer.
    Rule,
    /// The user answered, or made the call.
    User,
}
