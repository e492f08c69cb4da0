use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Signature;
use super::calls::{Calls, Fragment};
use super::think_tags::{ThinkTags, Voice};
use crate::wire::assembly::Assembly;
use crate::wire::decoder::{Flow, Reader, parse};
use crate::wire::json::{Text, count, items, string, text};
use crate::wire::{ReasoningField, failure};
use crate::{Failure, FailureKind, PartKind, Stop, Usage};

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
    #[serde(borrow)]
    finish_reason: Option<Text<'a>>,
    usage: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

#[derive(Deserialize)]
struct Change<'a> {
    /// A string, or a list of typed pieces.
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    #[serde(borrow)]
    refusal: Option<Text<'a>>,
    #[serde(borrow)]
    reasoning_content: Option<Text<'a>>,
    #[serde(borrow)]
    reasoning: Option<Text<'a>>,
    #[serde(borrow)]
    reasoning_text: Option<Text<'a>>,
    reasoning_details: Option<Vec<Value>>,
    #[serde(borrow)]
    tool_calls: Option<Vec<Fragment<'a>>>,
}

#[derive(Default)]
pub(super) struct Chunks {
    prose: Prose,
    tags: ThinkTags,
    calls: Calls,
    reasoning_details: Vec<Value>,
}

/// The protocol has no parts: one ends where the voice changes.
#[derive(Default)]
struct Prose {
    open: Option<(Voice, u32)>,
    field: Option<ReasoningField>,
}

impl Reader for Chunks {
    fn read(&mut self, data: &str, reply: &mut Assembly) -> Result<Flow, Failure> {
        if data == "[DONE]" {
            return Ok(Flow::Over);
        }
        let chunk: Chunk = parse(data)?;
        let mut choice = chunk.choices.into_iter().flatten().next();
        if let Some(counts) = chunk.usage.or_else(|| choice.as_mut()?.usage.take()) {
            reply.usage = usage(&counts);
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

    fn conclude(&mut self, reply: &mut Assembly) -> Result<(), Failure> {
        self.tags.flush(|voice, more| self.prose.say(voice, more, reply));
        self.calls.end(&mut self.reasoning_details, reply);
        self.prose.end(std::mem::take(&mut self.reasoning_details), reply);
        Ok(())
    }
}

impl Chunks {
    fn change(&mut self, change: Change, reply: &mut Assembly) -> Result<(), Failure> {
        // These may repeat one another.
        let reasoning = [
            (ReasoningField::ReasoningContent, text(&change.reasoning_content)),
            (ReasoningField::Reasoning, text(&change.reasoning)),
            (ReasoningField::ReasoningText, text(&change.reasoning_text)),
        ];
        if let Some((field, more)) = reasoning.into_iter().find(|(_, more)| !more.is_empty()) {
            self.prose.field = Some(field);
            self.prose.say(Voice::Thinking, more, reply);
        }
        for detail in change.reasoning_details.into_iter().flatten() {
            reply.size += detail.to_string().len();
            self.add_detail(detail);
        }
        if let Some(content) = change.content {
            match Text::from_raw(content) {
                Some(more) => {
                    self.tags.push(&more.0, |voice, more| self.prose.say(voice, more, reply))
                }
                None => self.prose.say_pieces(Voice::Text, &parse(content.get())?, reply),
            }
        }
        self.prose.say(Voice::Text, text(&change.refusal), reply);
        for fragment in change.tool_calls.into_iter().flatten() {
            self.tags.flush(|voice, more| self.prose.say(voice, more, reply));
            self.prose.end(Vec::new(), reply);
            self.calls.add(fragment, reply)?;
        }
        Ok(())
    }

    /// A detail's text is streamed in fragments, and must go back whole.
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
    fn say(&mut self, voice: Voice, more: &str, reply: &mut Assembly) {
        let part = match self.open {
            _ if more.is_empty() => return,
            Some((open, part)) if open == voice => part,
            _ => {
                self.end(Vec::new(), reply);
                reply.start(if voice == Voice::Text { PartKind::Text } else { PartKind::Thinking })
            }
        };
        self.open = Some((voice, part));
        reply.extend(part, more);
    }

    fn say_pieces(&mut self, voice: Voice, pieces: &Value, reply: &mut Assembly) {
        for piece in items(pieces) {
            self.say_pieces(Voice::Thinking, &piece["thinking"], reply);
            self.say(voice, string(&piece["text"]), reply);
        }
    }

    fn end(&mut self, reasoning_details: Vec<Value>, reply: &mut Assembly) {
        if let Some((voice, part)) = self.open.take() {
            let field = self.field.filter(|_| voice == Voice::Thinking);
            reply.end(part, Signature { field, reasoning_details, extra_content: None }.stored());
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

fn usage(counts: &Value) -> Usage {
    let details = &counts["prompt_tokens_details"];
    let cached =
        [&details["cached_tokens"], &counts["prompt_cache_hit_tokens"], &counts["cached_tokens"]];
    let cache_read = cached.into_iter().map(count).max().unwrap_or_default();
    let cache_write = count(&details["cache_write_tokens"]);
    Usage {
        input: count(&counts["prompt_tokens"])
            .saturating_sub(cache_read)
            .saturating_sub(cache_write),
        output: count(&counts["completion_tokens"]),
        cache_read,
        cache_write,
        charged: counts["cost"].as_f64(),
    }
}
