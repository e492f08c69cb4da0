//! The providers' protocols, as codecs without a socket.
//!
//! [`Request::encode`] gives a request's body and [`Target`] says where it goes. A [`Decoder`] turns the reply's bytes
//! into deltas, and a [`Refusal`] turns an HTTP error into a failure.
//!
//! Invariant: the same request gives the same bytes, and the history comes last in them. So a request is the one before
//! it with more at the end, cache markers aside.

mod adapt;
mod body;
mod chat;
mod decoder;
mod failure;
mod gemini;
mod json;
mod messages;
mod objection;
mod plan;
mod reply_builder;
mod responses;
mod schema;
mod sse;
mod target;
#[cfg(test)]
mod tests;
mod thinking;

pub use crate::ids::digest;
pub use crate::model::compat::{
    CacheControlFormat, CacheRetention, Compat, KeyHeader, MaxTokensField, ReasoningField,
    Thinking, ThinkingFormat, ThinkingMode,
};
pub use decoder::Decoder;
pub use failure::Refusal;
pub use plan::PLAN_USAGE_PAGE;
pub use target::Target;

use crate::history::{self, Item};
use crate::{Api, Caller, Model, Seq, State, ThinkingLevel, ToolSpec, compaction, window};

/// All that is particular to one protocol.
struct Protocol {
    /// What follows the base URL, given the base URL.
    path: fn(&Model, &str) -> String,
    key_header: KeyHeader,
    headers: fn(&Model) -> Vec<(&'static str, String)>,
    encode: fn(&Request) -> Vec<u8>,
    reader: fn() -> Box<dyn decoder::Reader>,
}

fn protocol(api: Api) -> &'static Protocol {
    match api {
        Api::AnthropicMessages => &messages::PROTOCOL,
        Api::OpenAiCompletions => &chat::PROTOCOL,
        Api::OpenAiResponses => &responses::PROTOCOL,
        Api::Gemini => &gemini::PROTOCOL,
    }
}

/// The version of the encoders. It is raised whenever the same state would give other bytes, so a digest from another
/// version that does not match is no damage.
pub const CODEC_VERSION: u32 = 2;
/// The codec of a request that another agent sent, or whose history was masked afterwards.
pub const UNCHECKABLE: u32 = 0;

/// All that the bytes of a request depend on.
#[derive(Clone, Debug)]
pub struct Request<'a> {
    pub model: &'a Model,
    pub thinking: ThinkingLevel,
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub history: Vec<Item<'a>>,
    pub max_tokens: u64,
    /// The same for all of a session's requests, so that they reach the same cache.
    pub cache_key: &'a str,
}

impl<'a> Request<'a> {
    /// The request that the session would send next, if it has a model.
    pub fn next(state: &'a State) -> Option<Self> {
        let model = state.model_in_use()?;
        if let Some(compaction) = state.compaction() {
            let text = compaction::prompt(state, compaction)?.into();
            return Some(Self {
                model,
                thinking: ThinkingLevel::Off,
                system: compaction::INSTRUCTIONS,
                tools: &[],
                history: vec![Item::User { text, images: Vec::new() }],
                max_tokens: compaction::allowance(state),
                cache_key: &state.id,
            });
        }
        Self::continuing(state, history::of(state))
    }

    /// A question on the side. It extends the conversation's last request, so the provider's cache has most of it.
    pub fn aside(state: &'a State, question: &'a str) -> Option<Self> {
        // A reply whose calls still run has no results to send yet, so it is left out.
        let is_waiting = state.calls_under_way().any(|(_, call)| call.caller == Caller::Model);
        let last_reply = state.entries.iter().rfind(|entry| entry.block.as_reply().is_some());
        let limit = last_reply.filter(|_| is_waiting).map_or(Seq::MAX, |entry| entry.seq);
        let mut history = history::as_sent(state, limit);
        history.push(Item::User { text: question.into(), images: Vec::new() });
        Self::continuing(state, history)
    }

    fn continuing(state: &'a State, history: Vec<Item<'a>>) -> Option<Self> {
        Some(Self {
            model: state.model_in_use()?,
            thinking: state.thinking,
            system: &state.epoch.system,
            tools: &state.epoch.tools,
            history,
            max_tokens: window::allowance(state, state.reply_limit()),
            cache_key: &state.id,
        })
    }

    /// The request's body, in the protocol of its model.
    pub fn encode(&self) -> Vec<u8> {
        (protocol(self.model.api).encode)(self)
    }
}
