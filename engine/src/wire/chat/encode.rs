use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Signature;
use super::options::options;
use super::think_tags::{CLOSING, OPENING};
use crate::Image;
use crate::history::{CallName, Item, Part, ToolResult};
use crate::wire::body::{BEFORE_USER_TEXT, CacheMarker};
use crate::wire::json::DataUrl;
use crate::wire::{Compat, ReasoningField, Request, schema};

const MAX_ID_BYTES: usize = 40;
const RESULTS_SEEN: &[Part] = &[Part::Text { text: "I have the results.", signature: None }];
const GO_ON: &str = "Go on.";
const IMAGES_OF_RESULTS: &str = "The images from those results:";

#[derive(Serialize)]
struct Prompt<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Definition<'a>,
}

#[derive(Serialize)]
struct Definition<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Map<String, Value>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: Content<'a>,
    },
    Developer {
        content: Content<'a>,
    },
    User {
        content: Content<'a>,
    },
    Assistant(Reply<'a>),
    Tool {
        tool_call_id: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<&'a str>,
        content: Content<'a>,
    },
}

#[derive(Default, Serialize)]
struct Reply<'a> {
    content: Option<Content<'a>>,
    /// At most one entry: the reasoning, under the name that the server takes.
    #[serde(flatten)]
    reasoning: BTreeMap<ReasoningField, Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: Cow<'a, str>,
    function: Invocation<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Pieces(Vec<ContentPart<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart<'a> {
    Text {
        text: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<CacheMarker>,
    },
    ImageUrl {
        image_url: Url<'a>,
    },
    Thinking {
        thinking: Vec<ContentPart<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        signature: Option<String>,
    },
}

impl<'a> Content<'a> {
    fn take_pieces(&mut self) -> Vec<ContentPart<'a>> {
        match std::mem::replace(self, Self::Pieces(Vec::new())) {
            Self::Text(text) if text.trim().is_empty() => Vec::new(),
            Self::Text(text) => vec![ContentPart::Text { text, cache_control: None }],
            Self::Pieces(pieces) => pieces,
        }
    }
}

#[derive(Serialize)]
struct Url<'a> {
    url: DataUrl<'a>,
}

pub(super) fn encode(request: &Request) -> Vec<u8> {
    let tools = request.tools.iter().map(|tool| Tool {
        function: Definition {
            name: &tool.name,
            description: &tool.description,
            parameters: schema::portable(&tool.parameters),
        },
    });
    let mut conversation =
        Conversation { request, compat: &request.model.compat, messages: Vec::new() };
    conversation.add_system();
    let cache_points = request.cache_points();
    for (at, item) in request.history.iter().enumerate() {
        let marked = cache_points.contains(&Some(at));
        match item {
            Item::User { text, images } => {
                let content = request.content(text, images);
                conversation.add_user(content.text, content.images, marked);
            }
            Item::Assistant(parts) => conversation.add_reply(parts),
            Item::Results(results) => conversation.add_results(results, marked),
        }
    }
    request
        .body(options(request), Prompt { tools: tools.collect(), messages: conversation.finish() })
}

struct Conversation<'a> {
    request: &'a Request<'a>,
    compat: &'a Compat,
    messages: Vec<Message<'a>>,
}

impl<'a> Conversation<'a> {
    fn add_system(&mut self) {
        if self.request.system.is_empty() {
            return;
        }
        let content = self.content(self.request.system.into(), &[], true);
        let as_developer = self.compat.supports_developer_role && self.request.model.reasoning;
        self.messages.push(if as_developer {
            Message::Developer { content }
        } else {
            Message::System { content }
        });
    }

    /// Adds a user's message, or joins it to the one before: many chat templates take the roles only in turn.
    fn add_user(&mut self, text: Cow<'a, str>, images: &[&'a Image], marked: bool) {
        let mut content = self.content(text, images, marked);
        match (self.messages.last_mut(), &content) {
            (Some(Message::User { content: earlier }), _) => {
                let mut pieces = earlier.take_pieces();
                pieces.extend(content.take_pieces());
                *earlier = Content::Pieces(pieces);
                return;
            }
            (Some(Message::Tool { content: Content::Text(result), .. }), Content::Text(text))
                if self.compat.requires_user_text_in_tool_result =>
            {
                result.to_mut().extend([BEFORE_USER_TEXT, text.as_ref()]);
                return;
            }
            (Some(Message::Tool { .. }), _) if self.compat.requires_assistant_after_tool_result => {
                self.add_reply(RESULTS_SEEN);
            }
            _ => {}
        }
        self.messages.push(Message::User { content });
    }

    fn add_reply(&mut self, parts: &'a [Part]) {
        if matches!(self.messages.last(), Some(Message::Assistant(_))) {
            self.add_user(GO_ON.into(), &[], false);
        }
        let compat = self.compat;
        let mut reply = Reply::default();
        let (mut said, mut thoughts) = (None, Vec::new());
        let (mut thinking, mut field) = (None, compat.reasoning_content_field);
        for part in parts {
            match part {
                Part::Text { text, signature } => {
                    append(&mut said, *text);
                    reply.reasoning_details.extend(Signature::read(*signature).reasoning_details);
                }
                Part::Thinking { text, .. } if compat.requires_thinking_as_text => {
                    append(&mut said, *text);
                    append(&mut said, "\n\n");
                }
                Part::Thinking { text, signature } if compat.requires_thinking_as_parts => {
                    thoughts.push(ContentPart::Thinking {
                        thinking: Content::Text(Cow::Borrowed(text)).take_pieces(),
                        signature: Signature::read(*signature).seal,
                    });
                }
                Part::Thinking { text, signature } => {
                    match field.or(Signature::read(*signature).field) {
                        None => append(&mut said, format!("{OPENING}{text}{CLOSING}")),
                        known => {
                            field = known;
                            append(&mut thinking, *text);
                        }
                    }
                }
                Part::RedactedThinking { .. } => {}
                Part::Call { id, name, arguments, signature } => {
                    let Signature { reasoning_details, extra_content, .. } =
                        Signature::read(*signature);
                    reply.reasoning_details.extend(reasoning_details);
                    let function = Invocation { name, arguments };
                    reply.tool_calls.push(Call { id: self.id(*id), function, extra_content });
                }
            }
        }
        if !reply.reasoning_details.is_empty() {
            thinking = None;
        }
        if compat.requires_reasoning_content_for_tool_calls {
            thinking.get_or_insert_default();
        }
        if compat.requires_assistant_content_for_tool_calls {
            said.get_or_insert_default();
        }
        reply.content = said.map(Content::Text);
        if !thoughts.is_empty() {
            thoughts.extend(reply.content.iter_mut().flat_map(Content::take_pieces));
            reply.content = Some(Content::Pieces(thoughts));
        }
        let field = field.unwrap_or(ReasoningField::ReasoningContent);
        if let Some(text) = thinking
            && field != ReasoningField::None
        {
            reply.reasoning.insert(field, text);
        }
        self.messages.push(Message::Assistant(reply));
    }

    /// Adds a batch's results, and then their images. A tool's message holds only text, and nothing may come between
    /// two of them.
    fn add_results(&mut self, results: &'a [ToolResult], marked: bool) {
        let mut images = Vec::new();
        for (result, number) in results.iter().zip(1..) {
            let content = self.request.content(result.text, &result.images);
            images.extend(content.images);
            self.messages.push(Message::Tool {
                tool_call_id: self.id(result.id),
                name: self.compat.requires_tool_result_name.then_some(result.name),
                content: self.content(content.text, &[], marked && number == results.len()),
            });
        }
        if !images.is_empty() {
            self.add_user(IMAGES_OF_RESULTS.into(), &images, false);
        }
    }

    fn finish(mut self) -> Vec<Message<'a>> {
        if self.compat.requires_json_tool_results {
            for message in &mut self.messages {
                if let Message::Tool { content: Content::Text(text), .. } = message {
                    *text = json!({"output": text}).to_string().into();
                }
            }
        }
        self.messages
    }

    /// A message's content. Where markers are used, every text is a piece, so that it keeps its form when the marker
    /// moves on.
    fn content(&self, text: Cow<'a, str>, images: &[&'a Image], marked: bool) -> Content<'a> {
        let marker = self.compat.cache_control_format.and(self.request.cache_marker());
        let blank = text.trim().is_empty();
        if images.is_empty() && (marker.is_none() || blank) {
            return Content::Text(text);
        }
        let text = (!blank)
            .then_some(ContentPart::Text { text, cache_control: marker.filter(|_| marked) });
        let images = images
            .iter()
            .map(|image| ContentPart::ImageUrl { image_url: Url { url: DataUrl(image) } });
        Content::Pieces(text.into_iter().chain(images).collect())
    }

    fn id(&self, id: CallName<'a>) -> Cow<'a, str> {
        if self.compat.requires_mistral_tool_ids {
            // Ours are all digits, so theirs must not be.
            let fits = |id: &&str| {
                id.len() == 9
                    && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
                    && id.parse::<u32>().is_err()
            };
            id.theirs.filter(fits).map_or_else(|| format!("{:09}", id.ours).into(), Cow::from)
        } else if self.compat.cache_control_format.is_some() {
            id.plain()
        } else {
            // Some models read their own ids, such as `functions.read:0`, so any character stays.
            id.or_ours(|id| id.len() <= MAX_ID_BYTES)
        }
    }
}

fn append<'a>(text: &mut Option<Cow<'a, str>>, more: impl Into<Cow<'a, str>>) {
    *text.get_or_insert_default() += more.into();
}
