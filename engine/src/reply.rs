//! What comes back from a model, whichever protocol carried it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Usage;

/// One piece of a reply. Parts are numbered from 0 in the order in which they start, and may overlap.
#[derive(Clone, Debug, PartialEq)]
pub enum Delta {
    Started {
        part: u32,
        kind: PartKind,
    },
    /// For a call, more of its arguments as JSON text.
    Extended {
        part: u32,
        text: String,
    },
    /// The signature is whatever the codec needs to send the part back, in a form of the codec's choosing.
    Ended {
        part: u32,
        signature: Option<String>,
    },
    /// The tokens so far, of a reply that has not ended.
    Counted {
        usage: Usage,
    },
    /// The reply is whole. Nothing follows.
    Finished {
        stop: Stop,
        usage: Usage,
    },
}

/// What a part of a reply holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    Text,
    Thinking,
    /// Reasoning that only the provider can read. All of it is in the signature.
    RedactedThinking,
    /// `id` is the provider's, and may be empty or repeated.
    Call {
        id: String,
        name: String,
    },
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// The model had said all it meant to. Its calls, if any, are to run.
    Done,
    /// The output limit cut the reply.
    Length,
    /// The provider wants the conversation sent again, to go on.
    Paused,
    /// The provider's filter ended the reply.
    Filtered,
    /// Esc, a limit or a crash cut the stream.
    Interrupted,
}

impl Stop {
    /// Whether the reply's calls are run. Those of any other reply are dropped, and the model never sees them again.
    pub fn runs_calls(self) -> bool {
        matches!(self, Self::Done | Self::Length | Self::Paused)
    }
}

/// Why a request gave no reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// How long the server asked us to wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
    /// The size of the model's window in tokens, where an overflow names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<u64>,
    /// The server sent an event that could not be parsed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unreadable: bool,
    /// The user's next step, where it is not the usual one for this kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objection: Option<Objection>,
}

/// What a server has against a request, where its words tell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "to", rename_all = "snake_case")]
pub enum Objection {
    /// It does not take a parameter, or its value. Its message names the parameter, unless `name` does.
    Parameter {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    },
    /// The limit on the reply is too high. The right one is among the `numbers` of its message.
    ReplyLimit {
        numbers: Vec<u64>,
    },
    /// The limit on the reply counted towards an overflow, so a lower one may be enough.
    ReplyDoesNotFit,
    /// The account can pay for no more than this many tokens of reply.
    Balance {
        tokens: u64,
    },
    /// The account's plan has no quota at all for this model.
    NoQuota,
    RoleOrder,
    MissingReasoning,
    Image,
    /// The provider's rules forbid what was asked.
    Policy,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            retry_after_ms: None,
            window: None,
            is_unreadable: false,
            hint: None,
            objection: None,
        }
    }
}

/// The class of a failure, which decides what is tried next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The same request may succeed later: a rate limit, an overload, a broken or stalled stream.
    Transient,
    /// More tokens than the window holds.
    Overflow,
    /// More bytes than the server takes.
    TooLarge,
    /// The provider refused the reasoning that was sent back to it.
    Reasoning,
    /// The key is missing or was refused.
    Unauthorized,
    /// No credit, or a spent quota.
    Billing,
    /// Anything else that sending again would not mend.
    Rejected,
}
