//! When the last request is sent again, only so that the provider keeps its prompt in the cache.
//!
//! Invariant: the refreshes between two requests never cost more than the miss that they prevent.

use super::{Effect, Limits};
use crate::cache::{CachePolicy, Rates, is_cold, lifetime};
use crate::history;
use crate::state::SideCost;
use crate::wire::{Request, ThinkingMode};
use crate::{Api, Event, Millis, Model, State, Usage};

/// What the cost of refreshes is listed as.
const PURPOSE: &str = "warm cache";

/// How long after its last use the cache is refreshed. Only Anthropic's protocol says how long a prompt is kept, and
/// counts it before the reply.
pub fn interval(state: &State) -> Option<Millis> {
    let model = state.model.as_deref().filter(|model| model.api == Api::AnthropicMessages)?;
    Some(lifetime(model) / 10 * 9).filter(|millis| *millis > 0 && model.prices.is_some())
}

/// The timer for the next refresh.
pub(super) fn watch(state: &State) -> Option<Effect> {
    let used_at = state.cache.used_at;
    let delay_ms = interval(state)?.checked_sub(state.updated_at.saturating_sub(used_at))?;
    Some(Effect::WatchCache { used_at, delay_ms })
}

/// Whether the cache should be refreshed `now`, when it is about to lapse.
pub fn is_due(state: &State, now: Millis, policy: CachePolicy, limits: Limits) -> bool {
    let cache = &state.cache;
    let is_wanted = match &state.turn {
        Some(turn) => {
            policy.keeps_warm
                && turn.stopping.is_none()
                && turn.compaction.is_none()
                && limits.dollars.is_none_or(|max| turn.spent.dollars < max)
        }
        None => now.saturating_sub(cache.requested_at) < policy.keep_warm_idle_ms,
    };
    let pays = |rates: Rates| f64::from(cache.refreshes + 1) * rates.hit < rates.penalty();
    is_wanted
        && cache.is_confirmed
        && cache.changes.is_empty()
        && !is_cold(state, now)
        && interval(state).is_some()
        && Rates::in_force(state).is_some_and(pays)
}

/// The last request again, with as short a reply as leaves its cache valid.
pub(super) fn request(state: &State) -> Option<Effect> {
    let next = Request::next(state)?;
    // A change of the thinking budget is a miss, and the budget depends on the limit. The reply is dropped at its start.
    let has_budget = next.model.reasoning
        && !matches!(
            next.model.compat.thinking.mode,
            Some(ThinkingMode::AnthropicAdaptive | ThinkingMode::Effort)
        );
    let max_tokens = if has_budget { next.max_tokens } else { 1 };
    let history = history::as_sent(state, state.cache.request);
    let body = Request { history, max_tokens, ..next }.encode();
    Some(Effect::RefreshCache { model: state.model.clone()?, body })
}

/// The events of a refresh that was sent at `sent_at`, and that the provider has counted.
pub(super) fn counted(model: &Model, sent_at: Millis, usage: Usage) -> [Event; 2] {
    let cost = SideCost::of(PURPOSE, model, &usage);
    // A server that misses here does not keep prompts as long as it is thought to.
    let hit = usage.cache_read > usage.prompt() / 2;
    [Event::CostAdded { cost }, Event::CacheRefreshed { sent_at, hit }]
}
