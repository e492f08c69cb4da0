use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::history::{Item, Part, ToolResult};
use crate::wire::body::{CacheMarker, Content};
use crate::wire::json::Verbatim;
use crate::wire::{Request, ThinkingMode, schema};
use crate::{Image, ThinkingLevel};

const MIN_BUDGET: u64 = 1_024;

#[derive(Serialize)]
struct Prompt<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Marked<'a>>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: Map<String, Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    eager_input_streaming: bool,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Marked<'a>>,
}

#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheMarker>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: Cow<'a, str>,
    },
    Image {
        source: Source<'a>,
    },
    Thinking {
        thinking: &'a str,
        signature: &'a str,
    },
    RedactedThinking {
        data: &'a str,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: &'a str,
        input: Verbatim<'a>,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: Output<'a>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Output<'a> {
    Text(Cow<'a, str>),
    Blocks(Vec<Block<'a>>),
}

pub(super) fn encode(request: &Request) -> Vec<u8> {
    let (thinking, effort) = thinking(request);
    let options = json!({
        "model": request.model.id,
        "stream": true,
        "max_tokens": request.max_tokens,
        "thinking": thinking,
        "output_config": effort.map(|effort| json!({"effort": effort})),
    });
    let tools = request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: schema::portable(&tool.parameters),
        eager_input_streaming: request.model.compat.supports_eager_input_streaming,
    });
    let cache_points = request.cache_points();
    let messages = request.history.iter().enumerate().map(|(at, item)| {
        let (role, blocks) = match item {
            Item::User { text, images } => ("user", blocks(request.content(text, images))),
            Item::Assistant(parts) => ("assistant", reply(parts)),
            Item::Results(results) => ("user", answers(request, results)),
        };
        let marker = request.cache_marker().filter(|_| cache_points.contains(&Some(at)));
        Message { role, content: marked(blocks, marker) }
    });
    let mut messages: Vec<_> = messages.collect();
    request.alternate_roles(&mut messages, |message| (message.role, &mut message.content));
    let system = marked(blocks(request.content(request.system, &[])), request.cache_marker());
    request.body(options, Prompt { tools: tools.collect(), system, messages })
}

/// The `thinking` object and the effort.
fn thinking<'a>(request: &'a Request) -> (Value, Option<&'a str>) {
    let Some(level) = request.level() else { return (Value::Null, None) };
    let compat = &request.model.compat;
    let effort = request.effort().filter(|effort| *effort != "minimal").or(Some("low"));
    match compat.thinking.mode {
        _ if level == ThinkingLevel::Off && request.can_stop_thinking() => {
            (json!({"type": "disabled"}), None)
        }
        Some(ThinkingMode::AnthropicAdaptive | ThinkingMode::Effort) => {
            let display = compat.supports_thinking_display.then_some("summarized");
            (json!({"type": "adaptive", "display": display}), effort)
        }
        mode => {
            let budget = request.budget(level);
            let thinking =
                (budget >= MIN_BUDGET).then(|| json!({"type": "enabled", "budget_tokens": budget}));
            (thinking.into(), effort.filter(|_| mode == Some(ThinkingMode::AnthropicBudgetEffort)))
        }
    }
}

fn marked(blocks: Vec<Block>, marker: Option<CacheMarker>) -> Vec<Marked> {
    let count = blocks.len();
    let numbered = blocks.into_iter().zip(1..);
    numbered
        .map(|(block, number)| Marked { block, cache_control: marker.filter(|_| number == count) })
        .collect()
}

/// A text and its images as blocks. Blank text is left out, as the server refuses it.
fn blocks(Content { text, images }: Content) -> Vec<Block> {
    let text = (!text.trim().is_empty()).then_some(Block::Text { text });
    text.into_iter().chain(images.iter().copied().map(image)).collect()
}

fn image(image: &Image) -> Block<'_> {
    Block::Image { source: Source { media_type: &image.mime, data: &image.base64 } }
}

fn reply<'a>(parts: &'a [Part]) -> Vec<Block<'a>> {
    let block = |part: &'a Part| match part {
        Part::Text { text, .. } => Some(Block::Text { text: Cow::Borrowed(text) }),
        Part::Thinking { text, signature } => {
            signature.map(|signature| Block::Thinking { thinking: text, signature })
        }
        Part::RedactedThinking { signature } => Some(Block::RedactedThinking { data: signature }),
        Part::Call { id, name, arguments, .. } => {
            Some(Block::ToolUse { id: id.plain(), name, input: Verbatim(arguments) })
        }
    };
    let mut blocks: Vec<_> = parts.iter().filter_map(block).collect();
    // Text after a call is refused, and so is thinking that has moved.
    let is_call = |block: &Block| matches!(block, Block::ToolUse { .. });
    let first_call = blocks.iter().position(is_call).unwrap_or(blocks.len());
    let tail = &mut blocks[first_call..];
    if tail.iter().all(|block| is_call(block) || matches!(block, Block::Text { .. })) {
        tail.sort_by_key(is_call);
    }
    blocks
}

fn answers<'a>(request: &Request, results: &'a [ToolResult]) -> Vec<Block<'a>> {
    let (mut answers, mut after) = (Vec::new(), Vec::new());
    for result in results {
        let content = request.content(result.text, &result.images);
        let content = if result.failed || content.images.is_empty() {
            // An error may hold only text.
            after.extend(content.images.iter().copied().map(image));
            Output::Text(content.text)
        } else {
            Output::Blocks(blocks(content))
        };
        answers.push(Block::ToolResult {
            tool_use_id: result.id.plain(),
            content,
            is_error: result.failed,
        });
    }
    answers.append(&mut after);
    answers
}
