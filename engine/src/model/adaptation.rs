//! What a session changes about its requests after a server has refused one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::compat::{CacheRetention, Compat, MaxTokensField};
use super::{Model, ThinkingLevel};

/// A change to the requests for one model. It holds until another model is selected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum Adaptation {
    /// The server does not take this parameter. A nested one has a path, such as `reasoning.summary`.
    OmitParameter {
        name: String,
    },
    /// The model lacks this level, so the nearest one is used.
    AvoidLevel {
        level: ThinkingLevel,
    },
    LowerReplyLimit {
        tokens: u64,
    },
    /// The account can pay only for a reply this long. Credit can be added, so this one ends with the turn.
    FitBalance {
        tokens: u64,
    },
    AlternateRoles,
    /// Every reply must carry the field for reasoning, if only an empty one.
    AlwaysSendReasoning,
}

/// The fields that are sent inside the prompt, and that a request can do without.
pub(crate) const OPTIONAL_PROMPT_FIELDS: [&str; 4] =
    ["cache_control", "eager_input_streaming", "strict", "developer"];

/// How deep a parameter may lie. It bounds what an imported log can build.
pub(crate) const MAX_DEPTH: usize = 4;

impl Adaptation {
    pub(crate) fn apply(&self, model: &mut Model) {
        let compat = &mut model.compat;
        match self {
            Self::OmitParameter { name } => omit(compat, name),
            Self::AvoidLevel { level } => {
                let mut levels = compat.thinking.choices().to_vec();
                let can_stop = compat.thinking.levels.contains(&ThinkingLevel::Off);
                levels.retain(|other| other != level && (can_stop || *other != ThinkingLevel::Off));
                compat.thinking.levels = levels;
            }
            Self::LowerReplyLimit { tokens } => {
                model.max_tokens = model.max_tokens.min(*tokens);
                if compat.max_tokens_field == MaxTokensField::WhenLowered {
                    compat.max_tokens_field = MaxTokensField::MaxTokens;
                }
            }
            Self::FitBalance { .. } => {}
            Self::AlternateRoles => {
                compat.requires_alternating_roles = true;
                compat.requires_assistant_after_tool_result = true;
            }
            Self::AlwaysSendReasoning => compat.requires_reasoning_content_for_tool_calls = true,
        }
    }
}

fn omit(compat: &mut Compat, name: &str) {
    match name {
        "cache_control" => compat.cache_retention = CacheRetention::None,
        "eager_input_streaming" => compat.supports_eager_input_streaming = false,
        "strict" => compat.supports_strict_mode = false,
        "developer" => {
            compat.supports_developer_role = false;
            compat.requires_instructions_as_message = false;
        }
        // A server that refuses one name for the limit mostly takes the other.
        "max_tokens" => compat.max_tokens_field = MaxTokensField::MaxCompletionTokens,
        "max_completion_tokens" => compat.max_tokens_field = MaxTokensField::MaxTokens,
        _ => {}
    }
    set_null(&mut compat.extra_body, name);
}

/// Makes a merge patch remove the field at `path`.
fn set_null(mut patch: &mut Map<String, Value>, path: &str) {
    let mut names: Vec<&str> = path.splitn(MAX_DEPTH, '.').collect();
    let last = names.pop().unwrap_or_default();
    for name in names {
        let Value::Object(inner) = patch.entry(name).or_insert_with(|| Map::new().into()) else {
            return;
        };
        patch = inner;
    }
    patch.insert(last.to_owned(), Value::Null);
}
