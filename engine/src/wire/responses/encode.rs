use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Signature;
use crate::history::{Item, Part, ToolResult};
use crate::wire::body::Content;
use crate::wire::json::{DataUrl, string};
use crate::wire::{CacheRetention, Request, schema};
use crate::{ThinkingLevel, ToolSpec};

const MIN_OUTPUT_TOKENS: u64 = 16;

#[derive(Serialize)]
struct Prompt<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    input: Vec<Input<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Tool<'a> {
    Function {
        name: &'a str,
        description: &'a str,
        parameters: Map<String, Value>,
        /// Left out, it means true, and the model must then fill in every optional argument.
        #[serde(skip_serializing_if = "Option::is_none")]
        strict: Option<bool>,
    },
    Custom {
        name: &'a str,
        description: &'a str,
        format: Value,
    },
    Namespace {
        name: &'a str,
        description: &'static str,
        tools: Vec<Tool<'a>>,
    },
}

#[derive(Serialize)]
struct Input<'a> {
    #[serde(flatten)]
    item: Kind<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Kind<'a> {
    Message {
        role: &'static str,
        content: Body<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'static str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<String>,
    },
    Reasoning {
        summary: Vec<ContentPart<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        content: Vec<ContentPart<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        encrypted_content: Option<String>,
    },
    FunctionCall {
        call_id: Cow<'a, str>,
        name: &'a str,
        arguments: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        namespace: Option<&'a str>,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: Body<'a>,
    },
    CustomToolCall {
        call_id: Cow<'a, str>,
        name: &'a str,
        input: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        namespace: Option<&'a str>,
    },
    CustomToolCallOutput {
        call_id: Cow<'a, str>,
        output: Body<'a>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body<'a> {
    Text(Cow<'a, str>),
    Pieces(Vec<ContentPart<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart<'a> {
    InputText { text: Cow<'a, str> },
    InputImage { image_url: DataUrl<'a>, detail: &'static str },
    OutputText { text: &'a str, annotations: [(); 0] },
    SummaryText { text: &'a str },
    ReasoningText { text: &'a str },
}

pub(super) fn encode(request: &Request) -> Vec<u8> {
    let mut input = Vec::new();
    let mut instructions = request.system;
    if request.model.compat.requires_instructions_as_message && !instructions.is_empty() {
        let content = Body::Text(std::mem::take(&mut instructions).into());
        let item = Kind::Message { role: "developer", content, status: None, phase: None };
        input.push(Input { item, id: None });
    }
    for item in &request.history {
        match item {
            Item::User { text, images } => {
                let content = body(request.content(text, images));
                input.push(Input {
                    item: Kind::Message { role: "user", content, status: None, phase: None },
                    id: None,
                });
            }
            Item::Assistant(parts) => add_reply(request, parts, &mut input),
            Item::Results(results) => {
                input.extend(results.iter().map(|result| answer(request, result)))
            }
        }
    }
    let mut tools: Vec<_> = request.tools.iter().map(|spec| tool(request, spec)).collect();
    if let Some(name) = request.model.compat.tool_namespace.as_deref().filter(|_| !tools.is_empty())
    {
        tools = vec![Tool::Namespace { name, description: "The tools of this session.", tools }];
    }
    request.body(options(request), Prompt { tools, instructions, input })
}

fn options(request: &Request) -> Value {
    let compat = &request.model.compat;
    let effort = request.effort().filter(|_| compat.supports_reasoning_effort);
    let thinks = request.level().is_some_and(|level| level != ThinkingLevel::Off);
    let summary = (thinks && compat.supports_reasoning_summary).then_some("auto");
    let is_long = compat.cache_retention == CacheRetention::Long;
    json!({
        "model": request.model.id,
        "stream": true,
        "store": false,
        "max_output_tokens": request.max_tokens.max(MIN_OUTPUT_TOKENS),
        "reasoning": effort.or(summary).map(|_| json!({"effort": effort, "summary": summary})),
        "include": request.model.reasoning.then_some(["reasoning.encrypted_content"]),
        "prompt_cache_key": request.prompt_cache_key(),
        "prompt_cache_retention": (is_long && !compat.supports_prompt_cache_options).then_some("24h"),
        "prompt_cache_options": (is_long && compat.supports_prompt_cache_options).then(|| json!({"ttl": "12h"})),
        "provider": request.routing(),
    })
}

fn tool<'a>(request: &Request, spec: &'a ToolSpec) -> Tool<'a> {
    let (name, description, compat) = (&spec.name, &spec.description, &request.model.compat);
    match spec.grammar.as_ref().filter(|_| compat.supports_grammar_tools) {
        Some(grammar) => Tool::Custom {
            name,
            description,
            format: json!({"type": "grammar", "syntax": "lark", "definition": grammar}),
        },
        None => {
            let strict = compat.supports_strict_mode.then_some(false);
            Tool::Function {
                name,
                description,
                parameters: schema::portable(&spec.parameters),
                strict,
            }
        }
    }
}

fn takes_raw_text(request: &Request, name: &str) -> bool {
    request.model.compat.supports_grammar_tools
        && request.tools.iter().any(|tool| tool.name == name && tool.grammar.is_some())
}

fn body(Content { text, images }: Content) -> Body {
    if images.is_empty() {
        return Body::Text(text);
    }
    let text = (!text.is_empty()).then_some(ContentPart::InputText { text });
    let images = images
        .iter()
        .map(|image| ContentPart::InputImage { image_url: DataUrl(image), detail: "auto" });
    Body::Pieces(text.into_iter().chain(images).collect())
}

/// Adds the items of one reply. The server ties reasoning to the items after it by their ids. So both go back or, if
/// either is missing, neither.
fn add_reply<'a>(request: &'a Request, parts: &'a [Part], input: &mut Vec<Input<'a>>) {
    let signatures: Vec<_> = parts.iter().map(|part| signature(request, part)).collect();
    let namespace = request.model.compat.tool_namespace.as_deref();
    let intact = signatures.iter().all(Option::is_some);
    for (part, signature) in parts.iter().zip(signatures) {
        let Signature { id, encrypted_content, phase, raw } = signature.unwrap_or_default();
        let id = id.filter(|_| intact);
        let item = match part {
            Part::Text { text, .. } if id.is_some() => {
                let content = Body::Pieces(vec![ContentPart::OutputText { text, annotations: [] }]);
                Kind::Message { role: "assistant", content, status: Some("completed"), phase }
            }
            Part::Text { text, .. } => Kind::Message {
                role: "assistant",
                content: Body::Text(Cow::Borrowed(text)),
                status: None,
                phase,
            },
            Part::Thinking { text, .. } if intact => {
                let summary =
                    (!raw && !text.is_empty()).then_some(ContentPart::SummaryText { text });
                let content = raw.then_some(ContentPart::ReasoningText { text });
                Kind::Reasoning {
                    summary: Vec::from_iter(summary),
                    content: Vec::from_iter(content),
                    encrypted_content,
                }
            }
            Part::Thinking { .. } | Part::RedactedThinking { .. } => continue,
            Part::Call { id, name, arguments, .. } if takes_raw_text(request, name) => {
                let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
                Kind::CustomToolCall {
                    call_id: id.plain(),
                    name,
                    input: string(&arguments["input"]).to_owned(),
                    namespace,
                }
            }
            Part::Call { id, name, arguments, .. } => {
                Kind::FunctionCall { call_id: id.plain(), name, arguments, namespace }
            }
        };
        input.push(Input { item, id });
    }
}

/// The part's signature, or `None` if it cannot go back as the item that it was.
fn signature(request: &Request, part: &Part) -> Option<Signature> {
    let read = |stored: &Option<&str>| serde_json::from_str::<Signature>((*stored)?).ok();
    match part {
        Part::Text { signature, .. } => read(signature),
        Part::Thinking { signature, .. } => {
            read(signature).filter(|it| it.raw || it.encrypted_content.is_some())
        }
        Part::Call { name, signature, .. } => {
            read(signature).filter(|it| it.raw == takes_raw_text(request, name))
        }
        Part::RedactedThinking { .. } => None,
    }
}

fn answer<'a>(request: &Request, result: &'a ToolResult) -> Input<'a> {
    let (call_id, output) = (result.id.plain(), body(request.content(result.text, &result.images)));
    let item = if takes_raw_text(request, result.name) {
        Kind::CustomToolCallOutput { call_id, output }
    } else {
        Kind::FunctionCallOutput { call_id, output }
    };
    Input { item, id: None }
}
