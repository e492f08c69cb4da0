//! How one server or model differs from its protocol, as data that `models.yml` can override.
//!
//! Invariant: the defaults suit a compatible server of which nothing is known, and serialise to nothing.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::ThinkingLevel;

/// How a server or a model differs from its protocol.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Compat {
    /// The header that carries the key, where it is not the protocol's own.
    #[serde(skip_serializing_if = "is_default")]
    pub key_header: Option<KeyHeader>,
    /// Merged into every request's body, where `null` removes a field. The prompt and the tools cannot be changed.
    #[serde(skip_serializing_if = "is_default")]
    pub extra_body: Map<String, Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub thinking: Thinking,
    /// The server's own word for a thinking level.
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning_effort_map: BTreeMap<ThinkingLevel, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_retention: CacheRetention,
    /// How long the server keeps a prompt after its last use, where that is not the protocol's usual time.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_lifetime_seconds: Option<u32>,
    /// The server cuts a prompt that is too long, where others refuse it.
    #[serde(skip_serializing_if = "is_default")]
    pub truncates_prompts: bool,
    /// Messages and Gemini: neighbouring messages of one role become one, as they always do on Chat Completions.
    #[serde(skip_serializing_if = "is_default")]
    pub requires_alternating_roles: bool,
    /// Chat Completions and Gemini: what the user says straight after a tool's result goes inside that result.
    #[serde(skip_serializing_if = "is_default")]
    pub requires_user_text_in_tool_result: bool,

    /// OpenAI protocols: the server takes a reasoning effort.
    #[serde(skip_serializing_if = "is_true")]
    pub supports_reasoning_effort: bool,
    /// OpenAI protocols: the server takes `prompt_cache_key`.
    #[serde(skip_serializing_if = "is_default")]
    pub supports_prompt_cache_key: bool,
    /// OpenAI protocols: OpenRouter's `provider` object, such as `{only: [cerebras]}`.
    #[serde(skip_serializing_if = "is_default")]
    pub open_router_routing: Map<String, Value>,

    /// Chat Completions: the server takes `store: false`.
    #[serde(skip_serializing_if = "is_default")]
    pub supports_store: bool,
    /// Chat Completions: a reasoning model's system prompt has the role `developer`.
    #[serde(skip_serializing_if = "is_default")]
    pub supports_developer_role: bool,
    /// Chat Completions: the server takes `stream_options.include_usage`.
    #[serde(skip_serializing_if = "is_true")]
    pub supports_usage_in_streaming: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub max_tokens_field: MaxTokensField,
    #[serde(skip_serializing_if = "is_default")]
    pub thinking_format: ThinkingFormat,
    /// Chat Completions: where earlier reasoning goes back. Unset, it returns in the field that it came in.
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning_content_field: Option<ReasoningField>,
    /// Chat Completions: earlier reasoning goes back as ordinary text.
    #[serde(skip_serializing_if = "is_default")]
    pub requires_thinking_as_text: bool,
    /// Chat Completions: earlier reasoning goes back as typed parts of `content`, in Mistral's form.
    #[serde(skip_serializing_if = "is_default")]
    pub requires_thinking_as_parts: bool,
    /// Chat Completions: every reply needs the reasoning field, if only an empty one.
    #[serde(skip_serializing_if = "is_default")]
    pub requires_reasoning_content_for_tool_calls: bool,
    /// Chat Completions: a message with calls needs `content` to be a string, if only an empty one.
    #[serde(skip_serializing_if = "is_default")]
    pub requires_assistant_content_for_tool_calls: bool,
    /// Chat Completions: a tool's result carries the tool's name.
    #[serde(skip_serializing_if = "is_default")]
    pub requires_tool_result_name: bool,
    /// Chat Completions: a tool's result is a JSON object, for a gateway that would pick JSON out of plain text.
    #[serde(skip_serializing_if = "is_default")]
    pub requires_json_tool_results: bool,
    /// Chat Completions: a user message may not come straight after a tool's result.
    #[serde(skip_serializing_if = "is_default")]
    pub requires_assistant_after_tool_result: bool,
    /// Chat Completions: a call's id is exactly nine letters or digits.
    #[serde(skip_serializing_if = "is_default")]
    pub requires_mistral_tool_ids: bool,
    /// Chat Completions: the model caches only what is marked, as Claude does behind a gateway.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_control_format: Option<CacheControlFormat>,

    /// Responses: the server takes `reasoning.summary`.
    #[serde(skip_serializing_if = "is_true")]
    pub supports_reasoning_summary: bool,
    /// Responses: the server takes a tool's `strict` field, which omp sets to false.
    #[serde(skip_serializing_if = "is_true")]
    pub supports_strict_mode: bool,
    /// Responses: the model writes a tool's input as raw text that follows a grammar.
    #[serde(skip_serializing_if = "is_default")]
    pub supports_grammar_tools: bool,
    /// Responses: the server takes tools only inside a namespace, which gets this name.
    #[serde(skip_serializing_if = "is_default")]
    pub tool_namespace: Option<String>,
    /// Responses: the system prompt is a leading `developer` message, as the model does not cache `instructions`.
    #[serde(skip_serializing_if = "is_default")]
    pub requires_instructions_as_message: bool,
    /// Responses: the model takes `prompt_cache_options` in place of `prompt_cache_retention`.
    #[serde(skip_serializing_if = "is_default")]
    pub supports_prompt_cache_options: bool,

    /// Messages: adaptive thinking takes `display`, and shows nothing without it.
    #[serde(skip_serializing_if = "is_default")]
    pub supports_thinking_display: bool,
    /// Messages: the server takes `eager_input_streaming`, without which it holds each argument back until it is whole.
    #[serde(skip_serializing_if = "is_default")]
    pub supports_eager_input_streaming: bool,

    /// Gemini: calls and their results carry ids (from Gemini 3 on).
    #[serde(skip_serializing_if = "is_true")]
    pub supports_function_part_id: bool,
    /// Gemini: a call without a thought signature needs the stand-in for one (from Gemini 3 on).
    #[serde(skip_serializing_if = "is_true")]
    pub requires_skip_thought_signature: bool,
}

impl Default for Compat {
    fn default() -> Self {
        Self {
            key_header: None,
            extra_body: Map::new(),
            thinking: Thinking::default(),
            reasoning_effort_map: BTreeMap::new(),
            cache_retention: CacheRetention::default(),
            cache_lifetime_seconds: None,
            truncates_prompts: false,
            requires_alternating_roles: false,
            requires_user_text_in_tool_result: false,
            supports_reasoning_effort: true,
            supports_prompt_cache_key: false,
            open_router_routing: Map::new(),
            supports_store: false,
            supports_developer_role: false,
            supports_usage_in_streaming: true,
            max_tokens_field: MaxTokensField::default(),
            thinking_format: ThinkingFormat::default(),
            reasoning_content_field: None,
            requires_thinking_as_text: false,
            requires_thinking_as_parts: false,
            requires_reasoning_content_for_tool_calls: false,
            requires_assistant_content_for_tool_calls: false,
            requires_tool_result_name: false,
            requires_json_tool_results: false,
            requires_assistant_after_tool_result: false,
            requires_mistral_tool_ids: false,
            cache_control_format: None,
            supports_reasoning_summary: true,
            supports_strict_mode: true,
            supports_grammar_tools: false,
            tool_namespace: None,
            requires_instructions_as_message: false,
            supports_prompt_cache_options: false,
            supports_thinking_display: false,
            supports_eager_input_streaming: false,
            supports_function_part_id: true,
            requires_skip_thought_signature: true,
        }
    }
}

/// How a reasoning model is told how hard to think.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Thinking {
    /// Unset: `budget` on Messages, `google-level` on Gemini, `effort` on the others.
    #[serde(skip_serializing_if = "is_default")]
    pub mode: Option<ThinkingMode>,
    /// The levels that the model takes, with `off` if it can stop thinking. Any other level becomes the nearest of
    /// these. Unset: `low`, `medium` and `high`, and for `off` nothing is asked.
    #[serde(skip_serializing_if = "is_default")]
    pub levels: Vec<ThinkingLevel>,
    /// Tokens for a level, in the modes that take a budget. Unset: from 1,024 for `minimal` to 32,768 for `xhigh`.
    #[serde(skip_serializing_if = "is_default")]
    pub budgets: BTreeMap<ThinkingLevel, u64>,
}

impl Thinking {
    /// The levels to choose from.
    pub(crate) fn choices(&self) -> &[ThinkingLevel] {
        use ThinkingLevel::{High, Low, Medium, Off};
        if self.levels.is_empty() { &[Off, Low, Medium, High] } else { &self.levels }
    }
}

/// The form in which a model takes its thinking level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ThinkingMode {
    Effort,
    Budget,
    GoogleLevel,
    AnthropicAdaptive,
    AnthropicBudgetEffort,
}

/// Chat Completions: the fields that ask for thinking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ThinkingFormat {
    /// `reasoning_effort`.
    #[default]
    Openai,
    /// `reasoning: {effort}`.
    Openrouter,
    /// `thinking: {type}`.
    Zai,
    /// `thinking: {type}` and `reasoning_effort`.
    Deepseek,
    /// `enable_thinking`.
    Qwen,
    /// `chat_template_kwargs: {enable_thinking}`.
    QwenChatTemplate,
}

/// Chat Completions: the field that limits a reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MaxTokensField {
    #[default]
    MaxTokens,
    MaxCompletionTokens,
    /// `max_tokens`, but only a limit below the model's own. A router passes over the hosts whose limit is lower than
    /// the one that it is sent.
    WhenLowered,
    /// No limit is sent, for servers that hold it against a quota or a balance.
    None,
}

/// Chat Completions: the field of a message that holds its reasoning.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum ReasoningField {
    ReasoningContent,
    Reasoning,
    ReasoningText,
    /// The server takes no reasoning back.
    None,
}

/// Chat Completions: whose form of cache markers the server takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CacheControlFormat {
    Anthropic,
}

/// How long the provider is asked to keep a prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CacheRetention {
    /// No cache markers and no cache key are sent.
    None,
    #[default]
    Short,
    /// An hour on Messages, half a day or more on Responses.
    Long,
}

/// The header that carries the API key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum KeyHeader {
    /// `Authorization: Bearer`, as on the OpenAI protocols.
    Bearer,
    /// As on Messages.
    XApiKey,
    /// As on Gemini.
    XGoogApiKey,
    /// As on Azure OpenAI.
    ApiKey,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn is_true(value: &bool) -> bool {
    *value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_differs_from_the_defaults_is_stored() {
        assert_eq!(serde_json::to_string(&Compat::default()).unwrap(), "{}");
        let json = r#"{"thinking":{"mode":"anthropic-adaptive","levels":["low","xhigh"]},"supportsUsageInStreaming":false}"#;
        let compat: Compat = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&compat).unwrap(), json);
    }
}
