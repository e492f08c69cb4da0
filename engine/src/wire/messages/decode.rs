use serde::Deserialize;
use serde_json::Value;

use crate::wire::decoder::{Flow, Reader, parse};
use crate::wire::failure;
use crate::wire::json::{Text, string, text};
use crate::wire::reply_builder::ReplyBuilder;
use crate::{Failure, PartKind, Stop, Usage};

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    index: Option<u64>,
    delta: Option<Change<'a>>,
    content_block: Option<Box<Value>>,
    message: Option<Box<Value>>,
    usage: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

#[derive(Deserialize)]
struct Change<'a> {
    #[serde(borrow)]
    text: Option<Text<'a>>,
    thinking: Option<Text<'a>>,
    partial_json: Option<Text<'a>>,
    signature: Option<Text<'a>>,
    stop_reason: Option<Text<'a>>,
    stop_details: Option<Box<Value>>,
}

/// The reader of a Messages stream. Blocks may overlap, so they go by their index.
#[derive(Default)]
pub(super) struct Events {
    open: Vec<Block>,
}

struct Block {
    index: Option<u64>,
    part: u32,
    signature: Option<String>,
    /// A call's arguments as its start gave them. They count only if none are streamed.
    input: String,
}

impl Reader for Events {
    fn read(&mut self, data: &str, reply: &mut ReplyBuilder) -> Result<Flow, Failure> {
        if data == "[DONE]" {
            return Ok(Flow::Over);
        }
        let event: Event = parse(data)?;
        if event.error.is_some() {
            return Err(failure::in_stream(data));
        }
        let position = self.open.iter().rposition(|block| block.index == event.index);
        match (text(&event.kind), event.delta, position) {
            ("content_block_delta", Some(change), Some(position)) => {
                self.open[position].extend(&change, reply)
            }
            ("content_block_start", ..) => {
                self.open.extend(
                    event.content_block.and_then(|block| Block::start(event.index, &block, reply)),
                );
            }
            ("content_block_stop", _, Some(position)) => self.open.remove(position).end(reply),
            ("message_start", ..) => {
                update(&mut reply.usage, &event.message.unwrap_or_default()["usage"]);
            }
            ("message_delta", change, _) => {
                update(&mut reply.usage, &event.usage.unwrap_or_default());
                let Some(change) = change else { return Ok(Flow::More) };
                match (stop(text(&change.stop_reason)), &change.stop_details) {
                    (Some(Stop::Filtered), Some(details)) => {
                        return Err(failure::refused_by_policy(details));
                    }
                    (stop, _) => reply.stop = stop.or(reply.stop),
                }
            }
            ("message_stop", ..) => return Ok(Flow::Over),
            _ => {}
        }
        Ok(Flow::More)
    }

    fn conclude(&mut self, reply: &mut ReplyBuilder) -> Result<(), Failure> {
        self.open.drain(..).for_each(|block| block.end(reply));
        Ok(())
    }
}

impl Block {
    fn start(index: Option<u64>, block: &Value, reply: &mut ReplyBuilder) -> Option<Self> {
        let field = |name: &str| string(&block[name]);
        let (part, signature) = match field("type") {
            "text" => (reply.start(PartKind::Text), None),
            "thinking" => (reply.start(PartKind::Thinking), Some(field("signature").to_owned())),
            "redacted_thinking" => {
                (reply.start(PartKind::RedactedThinking), Some(field("data").to_owned()))
            }
            "tool_use" => (reply.start_call(field("id"), field("name")), None),
            _ => return None,
        };
        reply.extend(part, field("text"));
        reply.extend(part, field("thinking"));
        let given = block["input"].as_object().is_some_and(|input| !input.is_empty());
        let input = if given { block["input"].to_string() } else { String::new() };
        reply.size += input.len() + signature.as_ref().map_or(0, String::len);
        Some(Self { index, part, signature, input })
    }

    fn extend(&mut self, change: &Change, reply: &mut ReplyBuilder) {
        if !text(&change.partial_json).is_empty() {
            self.input.clear();
        }
        // A model that hides its thinking sends empty deltas of it, which show that it is still at work.
        if change.thinking.as_ref().is_some_and(|more| more.0.is_empty()) {
            reply.size += 1;
        }
        for more in [&change.text, &change.thinking, &change.partial_json].into_iter().flatten() {
            reply.extend(self.part, &more.0);
        }
        if let (Some(signature), Some(more)) = (&mut self.signature, &change.signature) {
            reply.size += more.0.len();
            signature.push_str(&more.0);
        }
    }

    fn end(self, reply: &mut ReplyBuilder) {
        reply.extend(self.part, &self.input);
        reply.end(self.part, self.signature);
    }
}

/// Takes in an event's usage. The counts are totals so far. Some gateways send 0 for one that they gave earlier.
fn update(usage: &mut Usage, counts: &Value) {
    for (total, name) in [
        (&mut usage.input, "input_tokens"),
        (&mut usage.output, "output_tokens"),
        (&mut usage.cache_read, "cache_read_input_tokens"),
        (&mut usage.cache_write, "cache_creation_input_tokens"),
    ] {
        *total = counts[name].as_u64().filter(|count| *count > 0).unwrap_or(*total);
    }
}

fn stop(reason: &str) -> Option<Stop> {
    match reason {
        "" => None,
        "max_tokens" | "model_context_window_exceeded" => Some(Stop::Length),
        "pause_turn" => Some(Stop::Paused),
        "refusal" | "sensitive" => Some(Stop::Filtered),
        _ => Some(Stop::Done),
    }
}
