//! A reply's events, as each protocol's own service sends them.

use serde_json::{Value, json};

use super::{Protocol, Request, signature_of};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Block {
    Text,
    Thinking,
    Call { id: Option<String>, name: String },
}

pub(super) struct Ending {
    pub input: u64,
    pub output: u64,
    pub cached: u64,
    pub cut: bool,
}

pub(super) struct Stream<'a> {
    request: &'a Request,
    number: usize,
    ending: Ending,
    /// The open block, and its text so far.
    block: Option<Block>,
    text: String,
    /// How many blocks have ended, and how many of those were calls.
    index: usize,
    calls: usize,
}

impl<'a> Stream<'a> {
    pub fn new(request: &'a Request, number: usize, ending: Ending) -> Self {
        Self { request, number, ending, block: None, text: String::new(), index: 0, calls: 0 }
    }

    pub fn ping(&self) -> &'static [u8] {
        match self.request.protocol {
            Protocol::Messages => b"event: ping\ndata: {\"type\":\"ping\"}\n\n",
            _ => b": ping\n\n",
        }
    }

    pub fn open(&self) -> Vec<Value> {
        let usage = json!({"input_tokens": self.ending.input, "cache_read_input_tokens": self.ending.cached, "output_tokens": 1});
        match self.request.protocol {
            Protocol::Messages => vec![
                json!({"type": "message_start", "message": {"role": "assistant", "usage": usage}}),
            ],
            Protocol::Chat => vec![chat(json!({"role": "assistant", "content": ""}), None)],
            Protocol::Responses => {
                vec![json!({"type": "response.created", "response": {"status": "in_progress"}})]
            }
            Protocol::Gemini => Vec::new(),
        }
    }

    pub fn add(&mut self, block: Block, text: &str, characters_a_delta: usize) -> Vec<Value> {
        let mut events = Vec::new();
        if self.block.as_ref() != Some(&block) || matches!(block, Block::Call { .. }) {
            events.extend(self.end_block());
            events.extend(self.start(&block));
        }
        let mut text = text.to_owned();
        if self.is_custom(&block) {
            let arguments: Value = serde_json::from_str(&text).unwrap_or_default();
            text = arguments["input"].as_str().map_or(text, str::to_owned);
        }
        let characters: Vec<_> = text.chars().collect();
        let pieces = characters.chunks(characters_a_delta).map(String::from_iter);
        events.extend(pieces.filter_map(|piece| self.delta(&block, &piece)));
        self.text += &text;
        self.block = Some(block);
        events
    }

    pub fn close(&mut self) -> Vec<Value> {
        let mut events = self.end_block();
        let Ending { input, output, cached, cut } = self.ending;
        let reason = |when_cut, with_calls, plain| match self.calls {
            _ if cut => when_cut,
            0 => plain,
            _ => with_calls,
        };
        events.extend(match self.request.protocol {
            Protocol::Messages => {
                let delta = json!({"stop_reason": reason("max_tokens", "tool_use", "end_turn")});
                vec![
                    json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": output}}),
                    json!({"type": "message_stop"}),
                ]
            }
            Protocol::Chat => {
                let details = json!({"cached_tokens": cached});
                let usage = json!({"prompt_tokens": input + cached, "completion_tokens": output, "prompt_tokens_details": details});
                let last = chat(json!({}), Some(reason("length", "tool_calls", "stop")));
                vec![last, json!({"choices": [], "usage": usage}), "[DONE]".into()]
            }
            Protocol::Responses => {
                let details = json!({"cached_tokens": cached});
                let usage = json!({"input_tokens": input + cached, "output_tokens": output, "input_tokens_details": details});
                let status = reason("incomplete", "completed", "completed");
                let why = cut.then(|| json!({"reason": "max_output_tokens"}));
                let response = json!({"status": status, "usage": usage, "incomplete_details": why});
                vec![json!({"type": format!("response.{status}"), "response": response})]
            }
            Protocol::Gemini => {
                let usage = json!({"promptTokenCount": input + cached, "cachedContentTokenCount": cached, "candidatesTokenCount": output});
                vec![json!({"candidates": [{"finishReason": reason("MAX_TOKENS", "STOP", "STOP")}], "usageMetadata": usage})]
            }
        });
        events
    }

    fn start(&self, block: &Block) -> Option<Value> {
        let index = self.index;
        let messages =
            |block| json!({"type": "content_block_start", "index": index, "content_block": block});
        Some(match (self.request.protocol, block) {
            (Protocol::Messages, Block::Text) => messages(json!({"type": "text", "text": ""})),
            (Protocol::Messages, Block::Thinking) => {
                messages(json!({"type": "thinking", "thinking": "", "signature": ""}))
            }
            (Protocol::Messages, Block::Call { id, name }) => {
                messages(json!({"type": "tool_use", "id": self.id(id), "name": name, "input": {}}))
            }
            (Protocol::Chat, Block::Call { id, name }) => {
                let function = json!({"name": name, "arguments": ""});
                chat(
                    json!({"tool_calls": [{"index": self.calls, "id": self.id(id), "type": "function", "function": function}]}),
                    None,
                )
            }
            (Protocol::Responses, _) => {
                json!({"type": "response.output_item.added", "output_index": index, "item": self.item(block, "in_progress")})
            }
            (Protocol::Chat | Protocol::Gemini, _) => return None,
        })
    }

    fn delta(&self, block: &Block, piece: &str) -> Option<Value> {
        let messages = |kind, field: &str| json!({"type": "content_block_delta", "index": self.index, "delta": {"type": kind, field: piece}});
        let responses = |kind| json!({"type": format!("response.{kind}.delta"), "item_id": self.item_id(), "output_index": self.index, "delta": piece});
        Some(match (self.request.protocol, block) {
            (Protocol::Messages, Block::Text) => messages("text_delta", "text"),
            (Protocol::Messages, Block::Thinking) => messages("thinking_delta", "thinking"),
            (Protocol::Messages, Block::Call { .. }) => {
                messages("input_json_delta", "partial_json")
            }
            (Protocol::Chat, Block::Text) => chat(json!({"content": piece}), None),
            (Protocol::Chat, Block::Thinking) => chat(json!({"reasoning_content": piece}), None),
            (Protocol::Chat, Block::Call { .. }) => chat(
                json!({"tool_calls": [{"index": self.calls, "function": {"arguments": piece}}]}),
                None,
            ),
            (Protocol::Responses, Block::Text) => responses("output_text"),
            (Protocol::Responses, Block::Thinking) => responses("reasoning_summary_text"),
            (Protocol::Responses, _) if self.is_custom(block) => {
                responses("custom_tool_call_input")
            }
            (Protocol::Responses, Block::Call { .. }) => responses("function_call_arguments"),
            (Protocol::Gemini, Block::Text) => gemini(json!({"text": piece})),
            (Protocol::Gemini, Block::Thinking) => gemini(json!({"text": piece, "thought": true})),
            (Protocol::Gemini, Block::Call { .. }) => return None,
        })
    }

    fn end_block(&mut self) -> Vec<Value> {
        let Some(block) = self.block.take() else { return Vec::new() };
        let (index, protocol) = (self.index, self.request.protocol);
        let stop = json!({"type": "content_block_stop", "index": index});
        let events = match (protocol, &block) {
            (Protocol::Messages, Block::Thinking) => {
                let delta = json!({"type": "signature_delta", "signature": signature_of(protocol, &self.text)});
                vec![json!({"type": "content_block_delta", "index": index, "delta": delta}), stop]
            }
            (Protocol::Messages, _) => vec![stop],
            (Protocol::Responses, _) => {
                vec![
                    json!({"type": "response.output_item.done", "output_index": index, "item": self.item(&block, "completed")}),
                ]
            }
            (Protocol::Gemini, Block::Thinking) => {
                vec![gemini(
                    json!({"text": "", "thought": true, "thoughtSignature": signature_of(protocol, &self.text)}),
                )]
            }
            // Gemini sends a call whole, and signs the first of a batch.
            (Protocol::Gemini, Block::Call { id, name }) => {
                let arguments: Value =
                    serde_json::from_str(&self.text).unwrap_or_else(|_| json!({}));
                let signature = (self.calls == 0).then(|| signature_of(protocol, name));
                vec![gemini(
                    json!({"functionCall": {"id": id, "name": name, "args": arguments}, "thoughtSignature": signature}),
                )]
            }
            (Protocol::Chat | Protocol::Gemini, _) => Vec::new(),
        };
        self.text.clear();
        self.index += 1;
        self.calls += usize::from(matches!(block, Block::Call { .. }));
        events
    }

    fn item(&self, block: &Block, status: &str) -> Value {
        let (id, text) = (self.item_id(), &self.text);
        match block {
            Block::Text => {
                let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
                json!({"type": "message", "id": id, "role": "assistant", "status": status, "content": content})
            }
            Block::Thinking => {
                let (summary, sealed) = (
                    json!([{"type": "summary_text", "text": text}]),
                    signature_of(Protocol::Responses, text),
                );
                json!({"type": "reasoning", "id": id, "summary": summary, "encrypted_content": sealed})
            }
            Block::Call { id: call_id, name } => {
                let (kind, field) = if self.is_custom(block) {
                    ("custom_tool_call", "input")
                } else {
                    ("function_call", "arguments")
                };
                json!({"type": kind, "id": id, "call_id": self.id(call_id), "name": name, "status": status, field: text})
            }
        }
    }

    fn is_custom(&self, block: &Block) -> bool {
        matches!(block, Block::Call { name, .. } if self.request.tool(name).is_some_and(|tool| tool["type"] == "custom"))
    }

    fn id(&self, given: &Option<String>) -> String {
        given.clone().unwrap_or_else(|| format!("call_{}_{}", self.number, self.calls + 1))
    }

    fn item_id(&self) -> String {
        format!("item_{}_{}", self.number, self.index + 1)
    }
}

fn chat(delta: Value, finish_reason: Option<&str>) -> Value {
    json!({"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})
}

fn gemini(part: Value) -> Value {
    json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]})
}
