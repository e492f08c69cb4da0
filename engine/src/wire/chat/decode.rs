use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Signature;
use super::calls::{Calls, Fragment};
use super::think_tags::{Channel, ThinkTags};
use crate::wire::decoder::{Flow, Reader, parse};
use crate::wire::json::{Text, items, openai_usage, string, text};
use crate::wire::reply_builder::ReplyBuilder;
use crate::wire::{ReasoningField, failure};
use crate::{Failure, FailureKind, PartKind, Stop};

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Change<'a>>,
    finish_reason: Option<Text<'a>>,
    usage: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

#[derive(Deserialize)]
struct Change<'a> {
    /// A string, or a list of typed pieces.
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Option<Text<'a>>,
    reasoning_content: Option<Text<'a>>,
    reasoning: Option<Text<'a>>,
    reasoning_text: Option<Text<'a>>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<Fragment<'a>>>,
}

/// The reader of a Chat Completions stream.
#[derive(Default)]
pub(super) struct Chunks {
    prose: Prose,
    tags: ThinkTags,
    calls: Calls,
    reasoning_details: Vec<Value>,
}

/// The open part of text or thinking. The protocol has no parts, so one ends where the channel changes.
#[derive(Default)]
struct Prose {
    open: Option<(Channel, u32)>,
    field: Option<ReasoningField>,
    seal: Option<String>,
}

impl Reader for Chunks {
    fn read(&mut self, data: &str, reply: &mut ReplyBuilder) -> Result<Flow, Failure> {
        if data == "[DONE]" {
            return Ok(Flow::Over);
        }
        let chunk: Chunk = parse(data)?;
        let mut choice = chunk.choices.into_iter().flatten().next();
        if let Some(counts) = chunk.usage.or_else(|| choice.as_mut()?.usage.take()) {
            reply.usage = openai_usage(&counts, "prompt_tokens", "completion_tokens");
        }
        if chunk.error.is_some() {
            return Err(failure::in_stream(data));
        }
        if let Some(choice) = choice {
            if let Some(error) = choice.error {
                return Err(failure::in_stream(&error.to_string()));
            }
            if let Some(change) = choice.delta {
                self.change(change, reply)?;
            }
            reply.stop = stop(text(&choice.finish_reason))?.or(reply.stop);
        }
        Ok(Flow::More)
    }

    fn conclude(&mut self, reply: &mut ReplyBuilder) -> Result<(), Failure> {
        self.tags.flush(|channel, more| self.prose.append_text(channel, more, reply));
        self.calls.end(&mut self.reasoning_details, reply);
        self.prose.end(std::mem::take(&mut self.reasoning_details), reply);
        Ok(())
    }
}

impl Chunks {
    fn change(&mut self, change: Change, reply: &mut ReplyBuilder) -> Result<(), Failure> {
        // These may repeat one another.
        let reasoning = [
            (ReasoningField::ReasoningContent, text(&change.reasoning_content)),
            (ReasoningField::Reasoning, text(&change.reasoning)),
            (ReasoningField::ReasoningText, text(&change.reasoning_text)),
        ];
        if let Some((field, more)) = reasoning.into_iter().find(|(_, more)| !more.is_empty()) {
            self.prose.field = Some(field);
            self.prose.append_text(Channel::Thinking, more, reply);
        }
        for detail in change.reasoning_details.into_iter().flatten() {
            reply.size += detail.to_string().len();
            self.add_detail(detail);
        }
        if let Some(content) = change.content {
            match Text::from_raw(content) {
                Some(more) => self
                    .tags
                    .push(&more.0, |channel, more| self.prose.append_text(channel, more, reply)),
                None => self.prose.append_parts(Channel::Text, &parse(content.get())?, reply),
            }
        }
        self.prose.append_text(Channel::Text, text(&change.refusal), reply);
        for fragment in change.tool_calls.into_iter().flatten() {
            self.tags.flush(|channel, more| self.prose.append_text(channel, more, reply));
            self.prose.end(Vec::new(), reply);
            self.calls.add(fragment, reply)?;
        }
        Ok(())
    }

    /// Adds to `reasoning_details`. A detail's text is streamed in fragments, and must go back whole.
    fn add_detail(&mut self, detail: Value) {
        let continues = |last: &&mut Value| {
            matches!(string(&detail["type"]), "reasoning.text" | "reasoning.summary")
                && (&last["type"], &last["index"]) == (&detail["type"], &detail["index"])
                && string(&last["signature"]).is_empty()
        };
        let Some(last) = self.reasoning_details.last_mut().filter(continues) else {
            return self.reasoning_details.push(detail);
        };
        for (name, value) in
            detail.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
        {
            match (name.as_str(), &mut last[name]) {
                ("text" | "summary", Value::String(so_far)) => so_far.push_str(string(value)),
                (_, slot) => slot.clone_from(value),
            }
        }
    }
}

impl Prose {
    fn append_text(&mut self, channel: Channel, more: &str, reply: &mut ReplyBuilder) {
        let part = match self.open {
            _ if more.is_empty() => return,
            Some((open, part)) if open == channel => part,
            _ => {
                self.end(Vec::new(), reply);
                reply.start(if channel == Channel::Text {
                    PartKind::Text
                } else {
                    PartKind::Thinking
                })
            }
        };
        self.open = Some((channel, part));
        reply.extend(part, more);
    }

    fn append_parts(&mut self, channel: Channel, pieces: &Value, reply: &mut ReplyBuilder) {
        for piece in items(pieces) {
            self.append_parts(Channel::Thinking, &piece["thinking"], reply);
            if let Some(seal) = piece["signature"].as_str() {
                self.seal = Some(seal.to_owned());
            }
            self.append_text(channel, string(&piece["text"]), reply);
        }
    }

    fn end(&mut self, reasoning_details: Vec<Value>, reply: &mut ReplyBuilder) {
        if let Some((channel, part)) = self.open.take() {
            let field = self.field.filter(|_| channel == Channel::Thinking);
            let seal = self.seal.take();
            reply.end(
                part,
                Signature { field, reasoning_details, extra_content: None, seal }.stored(),
            );
        }
    }
}

fn stop(reason: &str) -> Result<Option<Stop>, Failure> {
    Ok(match reason.to_ascii_lowercase().as_str() {
        "" => None,
        "length" | "max_tokens" | "model_length" => Some(Stop::Length),
        "content_filter" => Some(Stop::Filtered),
        "error" | "network_error" | "insufficient_system_resource" => {
            return Err(failure::bad_ending(FailureKind::Transient, reason));
        }
        _ => Some(Stop::Done),
    })
}
