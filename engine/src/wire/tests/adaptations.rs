//! What each server's complaint changes about a request.

use serde_json::{Value, json};

use crate::Api::{AnthropicMessages, Gemini, OpenAiCompletions, OpenAiResponses};
use crate::wire::{Refusal, Request};
use crate::{Adaptation, Api, Model, ThinkingLevel};

fn first_change(api: Api, complaint: &str) -> Option<Adaptation> {
    let compat = json!({
        "supportsStore": true, "supportsPromptCacheKey": true, "supportsThinkingDisplay": true,
        "openRouterRouting": {"zdr": true}, "extraBody": {"top_k": 3},
        "thinking": {"mode": "anthropic-adaptive", "levels": ["low", "high"]},
    });
    let compat = serde_json::from_value(compat).unwrap();
    let model = &Model { reasoning: true, compat, ..Model::new("p", "m", api) };
    let request = Request {
        model,
        thinking: ThinkingLevel::High,
        system: "",
        tools: &[],
        history: Vec::new(),
        max_tokens: 128_000,
        cache_key: "session",
    };
    let failure = Refusal { status: 400, headers: &[], body: complaint }.failure(0);
    request.adaptations(&failure).into_iter().next()
}

fn with_param(message: &str, param: &str) -> String {
    json!({"error": {"message": message, "param": Value::from(param)}}).to_string()
}

#[test]
fn a_parameter_is_found_however_the_server_names_it() {
    let unverified = with_param(
        "Your organization must be verified to generate reasoning summaries.",
        "reasoning.summary",
    );
    let pydantic =
        r#"{"message":{"detail":[{"type":"extra_forbidden","loc":["body","stream_options"]}]}}"#;
    for (api, complaint, name) in [
        (OpenAiResponses, unverified.as_str(), "reasoning.summary"),
        (OpenAiResponses, "Unknown parameter: 'tools[0].strict'.", "strict"),
        (OpenAiCompletions, pydantic, "stream_options"),
        (OpenAiCompletions, "Unrecognized request argument supplied: store", "store"),
        (OpenAiCompletions, "property 'top_k' is unsupported", "top_k"),
        (
            OpenAiCompletions,
            "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
            "max_tokens",
        ),
        (OpenAiCompletions, "\"gemma3\" does not support thinking", "reasoning_effort"),
        (
            AnthropicMessages,
            "tools.0.custom.eager_input_streaming: Extra inputs are not permitted",
            "eager_input_streaming",
        ),
        (
            AnthropicMessages,
            "thinking.adaptive.display: Extra inputs are not permitted",
            "thinking.display",
        ),
        (
            Gemini,
            "Unknown name \"thinkingLevel\" at 'generation_config'",
            "generationConfig.thinkingConfig.thinkingLevel",
        ),
    ] {
        assert_eq!(
            first_change(api, complaint),
            Some(Adaptation::OmitParameter { name: name.into() }),
            "{complaint}"
        );
    }
}

#[test]
fn a_lower_limit_is_found_among_the_numbers() {
    for (complaint, tokens) in [
        ("max_tokens: 128000 > 64000, which is the maximum for claude-x-2025", 64_000),
        (
            "max_tokens is too large: 128000. This model supports at most 16,384 completion tokens",
            16_384,
        ),
        ("`max_completion_tokens` must be less than or equal to `8192`", 8_192),
        ("the valid range of max_tokens is [1,8192]", 8_192),
        (
            "maxOutputTokens value of 128000 but the supported range is from 1 (inclusive) to 65537 (exclusive)",
            65_536,
        ),
    ] {
        assert_eq!(
            first_change(OpenAiCompletions, complaint),
            Some(Adaptation::LowerReplyLimit { tokens }),
            "{complaint}"
        );
    }
}

#[test]
fn a_refused_level_gives_way_to_another_and_not_to_none() {
    let complaint = with_param(
        "Unsupported value: 'high' is not supported with this model.",
        "reasoning.effort",
    );
    let level = ThinkingLevel::High;
    assert_eq!(first_change(OpenAiResponses, &complaint), Some(Adaptation::AvoidLevel { level }));
}

#[test]
fn english_and_what_a_request_needs_are_left_alone() {
    for complaint in [
        "Unsupported file. You must include one that we can store.",
        "Unknown model: 'model' is not allowed",
        "Unknown parameter: 'provider.zdr'",
        "Unknown parameter: 'temperature'",
    ] {
        assert_eq!(first_change(OpenAiResponses, complaint), None, "{complaint}");
    }
}
