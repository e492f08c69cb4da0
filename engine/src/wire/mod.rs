//! The providers' protocols, as codecs without a socket.

mod compat;

pub use compat::{
    CacheControlFormat, CacheRetention, Compat, KeyHeader, MaxTokensField, ReasoningField,
    Thinking, ThinkingFormat, ThinkingMode,
};

use crate::history::{self, Item};
use crate::{Model, State, ThinkingLevel, ToolSpec};

/// Raised whenever the same state would give other bytes. A digest from another version cannot be checked.
pub const CODEC_VERSION: u32 = 1;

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
        let model = state.model.as_deref()?;
        Some(Self {
            model,
            thinking: state.thinking,
            system: &state.epoch.system,
            tools: &state.epoch.tools,
            history: history::of(state),
            max_tokens: model.max_tokens,
            cache_key: &state.id,
        })
    }

    pub fn encode(&self) -> Vec<u8> {
        format!("{self:?}").into_bytes()
    }
}

/// What the log keeps of a request's body.
pub fn digest(body: &[u8]) -> String {
    blake3::hash(body).to_hex()[..32].to_owned()
}
