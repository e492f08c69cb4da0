//! The explanation of a session's bill: what was spent, what fills the context, and what other models would cost.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cache::{self, Rates};
use crate::output::one_line;
use crate::state::{Misses, Spent};
use crate::window::{self, Contents};
use crate::{CallId, Millis, Model, State};

const LARGEST_OUTPUTS: usize = 5;
const MAX_CAPTION_CHARACTERS: usize = 60;

/// What a session has cost, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bill {
    pub total: Spent,
    /// The last ten, each with its number.
    pub turns: Vec<(u64, Spent)>,
    /// The parts of the total that were not the conversation's own requests, by purpose.
    pub on_the_side: BTreeMap<String, Spent>,
    pub context: Context,
    pub misses: Misses,
    /// The session's own model comes first.
    pub forecasts: Vec<Forecast>,
}

/// What the next request would hold, in tokens. Only the whole was counted, so each part has its share of the bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Context {
    pub tokens: u64,
    pub window: u64,
    /// Each kind of content that it has.
    pub parts: Vec<(String, u64)>,
    pub largest_outputs: Vec<LargeOutput>,
    /// What is not sent, as it was cleared or repeats an earlier read.
    pub left_out: u64,
}

/// A call whose output takes much of the context.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LargeOutput {
    pub call: CallId,
    /// The tool, and what it acted on.
    pub caption: String,
    pub tokens: u64,
}

/// What it would cost to send the present context to a model, in dollars. Both are absent if its price is unknown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Forecast {
    pub model: String,
    pub next_request: Option<f64>,
    /// Once the context is in the model's cache.
    pub later_requests: Option<f64>,
    /// False if the context is larger than the model's window, so that it would be compacted first.
    pub fits: bool,
}

impl Bill {
    /// The bill at the time `now`, with a forecast for each of the `others`.
    pub fn of(state: &State, others: &[Model], now: Millis) -> Self {
        let mut forecasts: Vec<Forecast> = Vec::new();
        for model in state.model.as_deref().into_iter().chain(others) {
            if forecasts.iter().all(|known| known.model != model.name()) {
                forecasts.push(Forecast::of(state, model, now));
            }
        }
        Self {
            total: state.spent,
            turns: state.ledger.recent_turns.iter().copied().collect(),
            on_the_side: state.ledger.on_the_side.clone(),
            context: Context::of(state),
            misses: (*state.cache.misses).clone(),
            forecasts,
        }
    }
}

impl Context {
    pub fn of(state: &State) -> Self {
        let (contents, tokens) = (Contents::of(state), window::used(state));
        let share =
            |bytes: u64| (bytes as f64 / contents.bytes() as f64 * tokens as f64).round() as u64;
        let parts = contents.by_kind().into_iter().filter(|(_, bytes)| *bytes > 0);

        let calls = state.entries.iter().filter_map(|entry| {
            let call = entry.block.as_call().filter(|call| call.is_sent())?;
            Some((entry.seq, call, state.sent_output(entry.seq, call).len()))
        });
        let mut calls: Vec<_> = calls.filter(|(.., sent)| *sent > 0).collect();
        let left_out = calls.iter().map(|(_, call, sent)| call.output.len().saturating_sub(*sent));
        let left_out = share(left_out.sum::<usize>() as u64);
        calls.sort_by_key(|(.., sent)| Reverse(*sent));
        let largest = calls.into_iter().take(LARGEST_OUTPUTS).map(|(id, call, sent)| {
            let subject = call.profile().subject(&call.parsed_arguments(), &state.cwd).into_text();
            let caption = one_line(&format!("{} {subject}", call.name), MAX_CAPTION_CHARACTERS);
            LargeOutput { call: id, caption, tokens: share(sent as u64) }
        });
        Self {
            tokens,
            window: window::size(state),
            parts: parts.map(|(kind, bytes)| (kind.into(), share(bytes))).collect(),
            largest_outputs: largest.collect(),
            left_out,
        }
    }
}

impl Forecast {
    fn of(state: &State, model: &Model, now: Millis) -> Self {
        let tokens = window::used(state);
        let is_own = state.model.as_ref().is_some_and(|own| own.name() == model.name());
        let is_warm = is_own && !cache::is_cold(state, now);
        let cached = if is_warm { state.cache.tokens.min(tokens) } else { 0 };
        let rates = model.prices.map(|prices| Rates::of(prices, tokens));
        let cost = |cached: u64| {
            rates.map(|it| cached as f64 * it.hit + (tokens - cached) as f64 * it.miss)
        };
        Self {
            model: model.name(),
            next_request: cost(cached),
            later_requests: cost(if cache::lifetime(model) > 0 { tokens } else { 0 }),
            fits: tokens <= model.context_window,
        }
    }
}
