//! The fields of a request that are not its prompt. These are where servers differ most.

use serde_json::{Value, json};

use crate::ThinkingLevel;
use crate::wire::{MaxTokensField, Request, ThinkingFormat, ThinkingMode};

pub(super) fn options(request: &Request) -> Value {
    let compat = &request.model.compat;
    let limit_field = match compat.max_tokens_field {
        MaxTokensField::WhenLowered if request.max_tokens < request.model.max_tokens => {
            MaxTokensField::MaxTokens
        }
        field => field,
    };
    let limit = |field| (limit_field == field).then_some(request.max_tokens);
    let mut options = json!({
        "model": request.model.id,
        "stream": true,
        "stream_options": compat.supports_usage_in_streaming.then(|| json!({"include_usage": true})),
        "store": compat.supports_store.then_some(false),
        "max_tokens": limit(MaxTokensField::MaxTokens),
        "max_completion_tokens": limit(MaxTokensField::MaxCompletionTokens),
        "prompt_cache_key": request.prompt_cache_key(),
        "provider": request.routing(),
    });
    if let Some(level) = request.level() {
        add_thinking(&mut options, request, level);
    }
    options
}

fn add_thinking(options: &mut Value, request: &Request, level: ThinkingLevel) {
    let compat = &request.model.compat;
    let on = level != ThinkingLevel::Off;
    let effort = request.effort().filter(|_| compat.supports_reasoning_effort);
    let switch = json!({"type": if on { "enabled" } else { "disabled" }});
    match compat.thinking_format {
        ThinkingFormat::Openai => options["reasoning_effort"] = effort.into(),
        ThinkingFormat::Openrouter => {
            options["reasoning"] = match (compat.thinking.mode, effort) {
                _ if !on && !request.can_stop_thinking() => Value::Null,
                (Some(ThinkingMode::Budget), _) if on => {
                    json!({"max_tokens": request.budget(level)})
                }
                (_, Some(effort)) if on => json!({"effort": effort}),
                _ => json!({"enabled": on}),
            }
        }
        ThinkingFormat::Zai => options["thinking"] = switch,
        ThinkingFormat::Deepseek => {
            options["thinking"] = switch;
            options["reasoning_effort"] = effort.filter(|_| on).into();
        }
        ThinkingFormat::Qwen => options["enable_thinking"] = on.into(),
        ThinkingFormat::QwenChatTemplate => {
            options["chat_template_kwargs"] =
                json!({"enable_thinking": on, "preserve_thinking": true});
            if on && compat.thinking.mode == Some(ThinkingMode::Effort) {
                options["chat_template_kwargs"]["reasoning_effort"] = effort.into();
            }
        }
    }
}
