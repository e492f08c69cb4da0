//! What it costs to carry a conversation, and the rules that lower that cost.
//!
//! A provider charges little to read a prompt from its cache, and much to put one there. So [`clearing`] takes old
//! output out only when that pays for the broken cache, and [`duplicates`] keeps a read from repeating what the
//! model holds. `rules::refresh` keeps the cache from lapsing.
//!
//! Invariant: each outcome is an event, and whatever is left out is named, with the call that brings it back.

pub mod clearing;
pub mod duplicates;
#[cfg(test)]
mod tests;

use crate::model::compat::CacheRetention;
use crate::{Api, Millis, Model, Prices, State};

const MINUTE: Millis = 60_000;
const HOUR: Millis = 60 * MINUTE;

/// When old output is cleared, and when the cache is kept warm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CachePolicy {
    pub clears_output: bool,
    /// The newest steps, whose output is never cleared.
    pub kept_steps: usize,
    /// A smaller gain is not worth what the model loses from sight.
    pub min_cleared_bytes: u64,
    /// Whether the cache is kept warm during a turn.
    pub keeps_warm: bool,
    /// For how long after its last request an idle session keeps the cache warm.
    pub keep_warm_idle_ms: Millis,
}

impl Default for CachePolicy {
    fn default() -> Self {
        Self {
            clears_output: true,
            kept_steps: 10,
            min_cleared_bytes: 16_000,
            keeps_warm: true,
            keep_warm_idle_ms: 0,
        }
    }
}

/// How long the model's provider keeps a prompt after its last use. Only Anthropic's protocol promises a time. For the
/// others it is one after which a hit is unlikely.
pub fn lifetime(model: &Model) -> Millis {
    let compat = &model.compat;
    let has_markers = model.api == Api::AnthropicMessages || compat.cache_control_format.is_some();
    match (compat.cache_lifetime_seconds, compat.cache_retention) {
        (Some(seconds), _) => Millis::from(seconds) * 1000,
        (None, CacheRetention::Long) if has_markers => HOUR,
        (None, CacheRetention::Long) => 24 * HOUR,
        (None, CacheRetention::Short) if has_markers => 5 * MINUTE,
        (None, CacheRetention::None) if has_markers => 0,
        (None, CacheRetention::Short | CacheRetention::None) => HOUR,
    }
}

/// Whether a request at `now` would find none of the conversation in the cache.
pub fn is_cold(state: &State, now: Millis) -> bool {
    let lifetime = state.model.as_deref().map_or(0, lifetime);
    state.epoch.seq > state.cache.request || now.saturating_sub(state.cache.used_at) >= lifetime
}

/// The dollars that one token of a prompt costs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates {
    pub hit: f64,
    pub miss: f64,
}

impl Rates {
    /// The rates for a prompt of this many tokens.
    pub fn of(prices: Prices, tokens: u64) -> Self {
        let Prices { input, cache_read, cache_write, .. } = prices.for_prompt(tokens);
        Self { hit: cache_read / 1e6, miss: cache_write.max(input) / 1e6 }
    }

    /// The rates of the session's model for its last prompt, unless the model is free or its price unknown.
    pub(crate) fn in_force(state: &State) -> Option<Self> {
        Some(Self::of(state.model.as_ref()?.prices?, state.cache.tokens)).filter(|it| it.miss > 0.0)
    }

    /// How much more a token costs on a miss than on a hit.
    pub fn penalty(self) -> f64 {
        (self.miss - self.hit).max(0.0)
    }
}
