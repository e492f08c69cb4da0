use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::history::{CallName, Item, Part, ToolResult};
use crate::wire::body::{BEFORE_USER_TEXT, Content};
use crate::wire::json::Verbatim;
use crate::wire::{Request, ThinkingMode, schema};
use crate::{Image, ThinkingLevel};

/// Google's stand-in for the signature of a call that its model did not make.
const UNSIGNED: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Prompt<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<[Tools<'a>; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<Turn<'a>>,
    contents: Vec<Turn<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tools<'a> {
    function_declarations: Vec<Declaration<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters_json_schema: Map<String, Value>,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    parts: Vec<GeminiPart<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GeminiPart<'a> {
    #[serde(flatten)]
    data: Data<'a>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    thought: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Data<'a> {
    Text(Cow<'a, str>),
    #[serde(rename = "inlineData")]
    Inline(Blob<'a>),
    FunctionCall(Function<'a>),
    FunctionResponse(Function<'a>),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Blob<'a> {
    mime_type: &'a str,
    data: &'a str,
}

#[derive(Serialize)]
struct Function<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Cow<'a, str>>,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<Verbatim<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response: Option<Response<'a>>,
    /// The images of a result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<GeminiPart<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Response<'a> {
    Output(Cow<'a, str>),
    Error(Cow<'a, str>),
}

pub(super) fn encode(request: &Request) -> Vec<u8> {
    let options = json!({"generationConfig": {"maxOutputTokens": request.max_tokens, "thinkingConfig": thinking(request)}});
    let declarations = request.tools.iter().map(|tool| Declaration {
        name: &tool.name,
        description: &tool.description,
        parameters_json_schema: schema::portable(&tool.parameters),
    });
    let tools = (!request.tools.is_empty())
        .then(|| [Tools { function_declarations: declarations.collect() }]);
    let mut contents = Vec::new();
    for item in &request.history {
        match item {
            Item::User { text, images } => {
                add_user(request, request.content(text, images), &mut contents)
            }
            Item::Assistant(parts) => contents.push(reply(request, parts)),
            Item::Results(results) => add_answers(request, results, &mut contents),
        }
    }
    request.alternate_roles(&mut contents, |turn| (turn.role, &mut turn.parts));
    let system_instruction =
        (!request.system.is_empty()).then(|| user(request.content(request.system, &[])));
    request.body(options, Prompt { tools, system_instruction, contents })
}

fn thinking(request: &Request) -> Value {
    match (request.level(), request.model.compat.thinking.mode) {
        (Some(ThinkingLevel::Off), _) if request.can_stop_thinking() => {
            json!({"thinkingBudget": 0})
        }
        (Some(ThinkingLevel::Off) | None, _) => Value::Null,
        (Some(level), Some(ThinkingMode::Budget)) => {
            json!({"includeThoughts": true, "thinkingBudget": request.budget(level)})
        }
        (Some(_), _) => {
            json!({"includeThoughts": true, "thinkingLevel": request.effort().map(str::to_uppercase)})
        }
    }
}

fn plain(data: Data) -> GeminiPart {
    GeminiPart { data, thought: false, thought_signature: None }
}

fn image(image: &Image) -> GeminiPart<'_> {
    plain(Data::Inline(Blob { mime_type: &image.mime, data: &image.base64 }))
}

fn user(Content { text, images }: Content) -> Turn {
    let text = (!text.is_empty()).then(|| plain(Data::Text(text)));
    Turn {
        role: "user",
        parts: text.into_iter().chain(images.iter().copied().map(image)).collect(),
    }
}

/// Adds a user's turn or, for a model that often fails on one straight after a result, puts it inside that result.
fn add_user<'a>(request: &Request, content: Content<'a>, contents: &mut Vec<Turn<'a>>) {
    let last =
        contents.last_mut().and_then(|turn| turn.parts.last_mut()).map(|part| &mut part.data);
    if request.model.compat.requires_user_text_in_tool_result
        && let Some(Data::FunctionResponse(result)) = last
        && let Some(Response::Output(text) | Response::Error(text)) = &mut result.response
    {
        text.to_mut().extend([BEFORE_USER_TEXT, content.text.as_ref()]);
        result.parts.extend(content.images.iter().copied().map(image));
    } else {
        contents.push(user(content));
    }
}

fn function<'a>(request: &Request, id: CallName<'a>, name: &'a str) -> Function<'a> {
    let id = request.model.compat.supports_function_part_id.then(|| id.plain());
    Function { id, name, args: None, response: None, parts: Vec::new() }
}

fn reply<'a>(request: &Request, parts: &'a [Part]) -> Turn<'a> {
    // Only a batch's first call must be signed.
    let mut stand_in = request.model.compat.requires_skip_thought_signature.then_some(UNSIGNED);
    let piece = |part: &'a Part| match *part {
        Part::Text { text, signature } => {
            Some(GeminiPart { thought_signature: signature, ..plain(Data::Text(text.into())) })
        }
        Part::Thinking { text, signature: signature @ Some(_) } => Some(GeminiPart {
            data: Data::Text(text.into()),
            thought: true,
            thought_signature: signature,
        }),
        Part::Thinking { .. } | Part::RedactedThinking { .. } => None,
        Part::Call { id, name, ref arguments, signature } => {
            let call = Function { args: Some(Verbatim(arguments)), ..function(request, id, name) };
            Some(GeminiPart {
                thought_signature: signature.or(stand_in.take()),
                ..plain(Data::FunctionCall(call))
            })
        }
    };
    Turn { role: "model", parts: parts.iter().filter_map(piece).collect() }
}

/// Adds a batch's results. The turn of answers has one part for each call and no more, so images get a turn of their
/// own, unless they must go inside their result.
fn add_answers<'a>(request: &Request, results: &'a [ToolResult], contents: &mut Vec<Turn<'a>>) {
    let (mut answers, mut images) = (Vec::new(), Vec::new());
    for result in results {
        let content = request.content(result.text, &result.images);
        let mut parts: Vec<_> = content.images.iter().copied().map(image).collect();
        if !request.model.compat.requires_user_text_in_tool_result {
            images.append(&mut parts);
        }
        let response = Some(if result.failed {
            Response::Error(content.text)
        } else {
            Response::Output(content.text)
        });
        answers.push(plain(Data::FunctionResponse(Function {
            response,
            parts,
            ..function(request, result.id, result.name)
        })));
    }
    let turns = [answers, images].into_iter().filter(|parts| !parts.is_empty());
    contents.extend(turns.map(|parts| Turn { role: "user", parts }));
}
