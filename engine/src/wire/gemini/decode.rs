use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::wire::decoder::{Flow, Reader, parse};
use crate::wire::failure;
use crate::wire::json::{Text, text};
use crate::wire::reply_builder::ReplyBuilder;
use crate::{Failure, FailureKind, PartKind, Stop, Usage};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    #[serde(borrow)]
    candidates: Option<Vec<Candidate<'a>>>,
    usage_metadata: Option<Counts>,
    prompt_feedback: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate<'a> {
    #[serde(borrow)]
    content: Option<Content<'a>>,
    finish_reason: Option<Text<'a>>,
    continuation_token: Option<String>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    parts: Option<Vec<GeminiPart<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GeminiPart<'a> {
    #[serde(borrow)]
    text: Option<Text<'a>>,
    thought: Option<bool>,
    thought_signature: Option<String>,
    function_call: Option<Call<'a>>,
}

#[derive(Deserialize)]
struct Call<'a> {
    #[serde(borrow)]
    id: Option<Text<'a>>,
    name: Option<Text<'a>>,
    args: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    prompt_token_count: Option<u64>,
    cached_content_token_count: Option<u64>,
    candidates_token_count: Option<u64>,
    thoughts_token_count: Option<u64>,
}

/// The reader of a Gemini stream.
#[derive(Default)]
pub(super) struct Responses {
    open: Option<Prose>,
}

struct Prose {
    thought: bool,
    part: u32,
    signature: Option<String>,
}

impl Reader for Responses {
    fn read(&mut self, data: &str, reply: &mut ReplyBuilder) -> Result<Flow, Failure> {
        let response: Response = parse(data)?;
        if response.error.is_some() {
            return Err(failure::in_stream(data));
        }
        if let Some(counts) =
            response.usage_metadata.filter(|counts| counts.prompt_token_count.is_some())
        {
            reply.usage = counts.usage();
            reply.usage.output = reply.usage.output.saturating_add(reply.earlier_output);
        }
        if response.prompt_feedback.is_some_and(|feedback| feedback["blockReason"].is_string()) {
            reply.stop = Some(Stop::Filtered);
        }
        if let Some(candidate) = response.candidates.into_iter().flatten().next() {
            for incoming in
                candidate.content.and_then(|content| content.parts).into_iter().flatten()
            {
                self.add(incoming, reply);
            }
            match (text(&candidate.finish_reason), candidate.continuation_token) {
                ("CONTINUATION", Some(token)) => reply.continuation = Some(token),
                (reason, _) => reply.stop = stop(reason)?.or(reply.stop),
            }
        }
        Ok(if reply.stop.is_some() { Flow::Over } else { Flow::More })
    }

    fn conclude(&mut self, reply: &mut ReplyBuilder) -> Result<(), Failure> {
        self.end_prose(reply);
        Ok(())
    }
}

impl Responses {
    fn add(&mut self, incoming: GeminiPart, reply: &mut ReplyBuilder) {
        if let Some(call) = incoming.function_call {
            self.end_prose(reply);
            let part = reply.start_call(text(&call.id), text(&call.name));
            reply.extend(part, call.args.map_or("{}", RawValue::get));
            return reply.end(part, incoming.thought_signature);
        }
        let (more, thought) = (text(&incoming.text), incoming.thought.unwrap_or(false));
        if !more.is_empty() {
            let signed = incoming.thought_signature.is_some();
            if self
                .open
                .as_ref()
                .is_some_and(|open| open.thought != thought || (signed && open.signature.is_some()))
            {
                self.end_prose(reply);
            }
            let kind = if thought { PartKind::Thinking } else { PartKind::Text };
            let open = self.open.get_or_insert_with(|| Prose {
                thought,
                part: reply.start(kind),
                signature: None,
            });
            reply.extend(open.part, more);
        }
        // The signature of a text often comes after it, on an empty part.
        if let Some(open) = self.open.as_mut().filter(|open| open.signature.is_none()) {
            open.signature = incoming.thought_signature;
        }
    }

    fn end_prose(&mut self, reply: &mut ReplyBuilder) {
        if let Some(open) = self.open.take() {
            reply.end(open.part, open.signature);
        }
    }
}

impl Counts {
    fn usage(&self) -> Usage {
        let cache_read = self.cached_content_token_count.unwrap_or(0);
        Usage {
            input: self.prompt_token_count.unwrap_or(0).saturating_sub(cache_read),
            output: self
                .candidates_token_count
                .unwrap_or(0)
                .saturating_add(self.thoughts_token_count.unwrap_or(0)),
            cache_read,
            ..Usage::default()
        }
    }
}

fn stop(reason: &str) -> Result<Option<Stop>, Failure> {
    let failed = |kind| Err(failure::bad_ending(kind, reason));
    match reason {
        "" | "FINISH_REASON_UNSPECIFIED" => Ok(None),
        "STOP" => Ok(Some(Stop::Done)),
        "MAX_TOKENS" | "CONTINUATION" => Ok(Some(Stop::Length)),
        "SAFETY" | "RECITATION" | "PROHIBITED_CONTENT" | "BLOCKLIST" | "SPII" | "LANGUAGE"
        | "ESCALATION" | "MODEL_ARMOR" => Ok(Some(Stop::Filtered)),
        "MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "UNEXPECTED_TOOL_CALL" | "OTHER" => {
            failed(FailureKind::Transient)
        }
        "MISSING_THOUGHT_SIGNATURE" => failed(FailureKind::Reasoning),
        _ => failed(FailureKind::Rejected),
    }
}
