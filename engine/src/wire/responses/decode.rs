use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Signature;
use crate::wire::decoder::{Flow, Reader, parse};
use crate::wire::failure;
use crate::wire::json::{Text, items, openai_usage, string, text};
use crate::wire::reply_builder::ReplyBuilder;
use crate::{Failure, FailureKind, PartKind, Stop};

const BETWEEN_SUMMARIES: &str = "\n\n";
const RAW_OPENING: &str = r#"{"input":""#;
const RAW_CLOSING: &str = r#""}"#;

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    item_id: Option<Text<'a>>,
    output_index: Option<u64>,
    summary_index: Option<u64>,
    /// A string in every event that we read, but not in all.
    delta: Option<&'a RawValue>,
    item: Option<Box<Value>>,
    response: Option<&'a RawValue>,
    error: Option<Box<Value>>,
}

/// The parts of a finished response that are read. A response also repeats the instructions and the tools, which are
/// not worth building.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    status: Value,
    output: Value,
    usage: Value,
    incomplete_details: Value,
    error: Value,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Message,
    Reasoning,
    Call,
    /// A call written as raw text, which becomes the JSON `{"input": text}`.
    RawCall,
}

/// The reader of a Responses stream. Items may overlap, and servers leave out either their index or their id.
#[derive(Default)]
pub(super) struct Events {
    open: Vec<Item>,
    /// A raw call that is over but does not say whether it was cut off. What comes next tells.
    in_doubt: Option<(u32, Option<String>)>,
}

struct Item {
    kind: Kind,
    index: Option<u64>,
    id: String,
    call_id: String,
    part: u32,
    /// The bytes of its text that have been passed on.
    streamed: usize,
    summary_index: u64,
    /// Its reasoning comes in full, not as a summary.
    in_full: bool,
}

impl Reader for Events {
    fn read(&mut self, data: &str, reply: &mut ReplyBuilder) -> Result<Flow, Failure> {
        if data == "[DONE]" {
            return Ok(Flow::Over);
        }
        let event: Event = parse(data)?;
        let name = text(&event.kind);
        if event.error.is_some() || name == "error" {
            return Err(failure::in_stream(data));
        }
        match (name.strip_prefix("response.").unwrap_or(name), &event.item) {
            ("output_text.delta" | "refusal.delta", _) => self.extend(Kind::Message, &event, reply),
            ("function_call_arguments.delta", _) => self.extend(Kind::Call, &event, reply),
            ("custom_tool_call_input.delta", _) => self.extend(Kind::RawCall, &event, reply),
            ("reasoning_summary_text.delta" | "reasoning_text.delta", _) => {
                self.extend(Kind::Reasoning, &event, reply)
            }
            ("output_item.added", Some(item)) => {
                self.open.extend(Item::start(event.output_index, item, reply))
            }
            ("output_item.done", Some(item)) => self.finish_item(event.output_index, item, reply),
            (end @ ("completed" | "done" | "incomplete" | "failed"), _) => {
                let response = event.response.map(|response| parse(response.get())).transpose()?;
                self.finish(end, &response.unwrap_or_default(), reply)?;
                return Ok(Flow::Over);
            }
            _ => {}
        }
        Ok(Flow::More)
    }

    fn conclude(&mut self, reply: &mut ReplyBuilder) -> Result<(), Failure> {
        let whole = reply.stop == Some(Stop::Done);
        self.settle(whole, reply);
        for item in self.open.drain(..) {
            if item.kind == Kind::RawCall && whole {
                reply.extend(item.part, RAW_CLOSING);
            }
            reply.end(item.part, None);
        }
        Ok(())
    }
}

impl Events {
    fn find(&self, kind: Kind, index: Option<u64>, id: &str) -> Option<usize> {
        let last = |fits: &dyn Fn(&Item) -> bool| {
            self.open.iter().rposition(|item| item.kind == kind && fits(item))
        };
        last(&|item| !id.is_empty() && (item.id == id || item.call_id == id)).or_else(|| {
            last(&|item| index.is_none() || item.index.is_none() || item.index == index)
        })
    }

    fn extend(&mut self, kind: Kind, event: &Event, reply: &mut ReplyBuilder) {
        let Some(Text(more)) = event.delta.and_then(Text::from_raw) else { return };
        let id = text(&event.item_id);
        let position = self.find(kind, event.output_index, id).or_else(|| {
            // A call that was never announced has no name yet, so it waits for its finished item.
            let part = match kind {
                Kind::Message => reply.start(PartKind::Text),
                Kind::Reasoning => reply.start(PartKind::Thinking),
                Kind::Call | Kind::RawCall => return None,
            };
            self.open.push(Item::new(kind, event.output_index, id, "", part));
            Some(self.open.len() - 1)
        });
        let Some(item) = position.map(|position| &mut self.open[position]) else { return };
        item.in_full |= text(&event.kind).ends_with("reasoning_text.delta");
        if let Some(index) = event.summary_index.filter(|index| *index > item.summary_index) {
            item.summary_index = index;
            item.extend(BETWEEN_SUMMARIES, reply);
        }
        item.extend(&more, reply);
    }

    fn finish_item(&mut self, index: Option<u64>, whole: &Value, reply: &mut ReplyBuilder) {
        let id = string(whole.get("call_id").unwrap_or(&whole["id"]));
        let open = kind(whole)
            .and_then(|kind| self.find(kind, index, id))
            .map(|position| self.open.remove(position));
        let Some(mut item) = open.or_else(|| Item::start(index, whole, reply)) else { return };
        let signature = item.complete(whole, reply);
        self.settle(true, reply);
        if item.kind != Kind::RawCall {
            return reply.end(item.part, signature);
        }
        self.in_doubt = Some((item.part, signature));
        if let Some(status) = whole["status"].as_str() {
            self.settle(status != "incomplete", reply);
        }
    }

    /// Ends the raw call that is in doubt. Left unclosed, the JSON of a raw call that was cut off cannot be mistaken
    /// for a whole one.
    fn settle(&mut self, whole: bool, reply: &mut ReplyBuilder) {
        if let Some((part, signature)) = self.in_doubt.take() {
            reply.extend(part, if whole { RAW_CLOSING } else { "" });
            reply.end(part, signature);
        }
    }

    fn finish(
        &mut self,
        end: &str,
        response: &Response,
        reply: &mut ReplyBuilder,
    ) -> Result<(), Failure> {
        reply.usage = openai_usage(&response.usage, "input_tokens", "output_tokens");
        if !response.error.is_null() {
            return Err(failure::in_stream(&response.error.to_string()));
        }
        if end == "failed" || matches!(string(&response.status), "failed" | "cancelled") {
            return Err(Failure::new(FailureKind::Transient, "the server gave up on the reply"));
        }
        // Some servers finish their items, or send them at all, only here.
        let nothing_streamed = reply.is_empty();
        for (whole, index) in items(&response.output).iter().zip(0..) {
            let is_it = |item: &Item| whole["id"] == item.id || whole["call_id"] == item.call_id;
            if nothing_streamed || self.open.iter().any(is_it) {
                self.finish_item(Some(index), whole, reply);
            }
        }
        reply.stop = Some(match string(&response.incomplete_details["reason"]) {
            "content_filter" => Stop::Filtered,
            _ if end == "incomplete" || response.status == "incomplete" => Stop::Length,
            _ => Stop::Done,
        });
        Ok(())
    }
}

impl Item {
    fn new(kind: Kind, index: Option<u64>, id: &str, call_id: &str, part: u32) -> Self {
        Self {
            kind,
            index,
            id: id.into(),
            call_id: call_id.into(),
            part,
            streamed: 0,
            summary_index: 0,
            in_full: false,
        }
    }

    fn start(index: Option<u64>, item: &Value, reply: &mut ReplyBuilder) -> Option<Self> {
        let (kind, id, call_id) = (kind(item)?, string(&item["id"]), string(&item["call_id"]));
        let part = match kind {
            Kind::Message => reply.start(PartKind::Text),
            Kind::Reasoning => reply.start(PartKind::Thinking),
            Kind::Call | Kind::RawCall => reply.start_call(call_id, string(&item["name"])),
        };
        if kind == Kind::RawCall {
            reply.extend(part, RAW_OPENING);
        }
        reply.size += id.len();
        Some(Self::new(kind, index, id, call_id, part))
    }

    fn extend(&mut self, more: &str, reply: &mut ReplyBuilder) {
        self.streamed += more.len();
        if self.kind == Kind::RawCall {
            let quoted = Value::from(more).to_string();
            reply.extend(self.part, &quoted[1..quoted.len() - 1]);
        } else {
            reply.extend(self.part, more);
        }
    }

    /// Passes on what was never streamed, and gives the item's signature.
    fn complete(&mut self, whole: &Value, reply: &mut ReplyBuilder) -> Option<String> {
        let joined = |list: &str, between: &str| {
            let texts = items(&whole[list])
                .iter()
                .map(|piece| string(piece.get("text").unwrap_or(&piece["refusal"])));
            texts.collect::<Vec<_>>().join(between)
        };
        self.in_full |=
            self.kind == Kind::Reasoning && self.streamed == 0 && !joined("content", "").is_empty();
        let text = match self.kind {
            Kind::Reasoning if !self.in_full => joined("summary", BETWEEN_SUMMARIES),
            Kind::Message | Kind::Reasoning => joined("content", ""),
            Kind::Call => string(&whole["arguments"]).to_owned(),
            Kind::RawCall => string(&whole["input"]).to_owned(),
        };
        self.extend(text.get(self.streamed..).unwrap_or_default(), reply);
        let field = |name: &str| whole[name].as_str().filter(|it| !it.is_empty()).map(String::from);
        let signature = Signature {
            id: field("id"),
            encrypted_content: field("encrypted_content"),
            phase: field("phase"),
            raw: self.in_full || self.kind == Kind::RawCall,
        };
        serde_json::to_string(&signature).ok()
    }
}

fn kind(item: &Value) -> Option<Kind> {
    match string(&item["type"]) {
        "message" => Some(Kind::Message),
        "reasoning" => Some(Kind::Reasoning),
        "function_call" => Some(Kind::Call),
        "custom_tool_call" => Some(Kind::RawCall),
        _ => None,
    }
}
