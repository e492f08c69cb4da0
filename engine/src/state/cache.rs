//! The part of the fold that follows the provider's cache: what it holds, and why a request missed it.

use std::collections::VecDeque;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::State;
use crate::cache::{self, Rates};
use crate::output::one_line;
use crate::{Api, Event, FailureKind, Millis, Model, Seq, ToolSpec, Usage};

const RECENT_MISSES: usize = 100;
/// A smaller shortfall is no miss, since providers cache in blocks of up to this many tokens.
const MIN_MISSED_TOKENS: u64 = 1_024;
/// A cache with no promised lifetime may lapse after this, long before it surely has.
const USUAL_LIFETIME: Millis = 5 * 60_000;
const MAX_QUOTE_CHARACTERS: usize = 60;

/// What is known of the provider's cache, from the conversation's requests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cache {
    /// The last request.
    pub request: Seq,
    pub requested_at: Millis,
    /// When the last request or refresh was sent.
    pub used_at: Millis,
    /// The size of the last prompt that was counted.
    pub tokens: u64,
    /// That prompt is the last request's.
    pub is_counted: bool,
    /// The provider has counted cached tokens, and no refresh has missed since.
    pub is_confirmed: bool,
    /// Since the last request.
    pub refreshes: u32,
    /// What has happened to the prompt since the last one that was counted.
    pub changes: Vec<CacheBreak>,
    pub misses: Arc<Misses>,
}

/// The requests that paid again for what an earlier one had sent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Misses {
    pub count: u64,
    /// What they cost beyond hits, where the price is known.
    pub dollars: f64,
    /// The last hundred, oldest first.
    pub recent: VecDeque<Miss>,
}

/// One request that did not find the last one's prompt in the cache.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Miss {
    /// Its number, from 1.
    pub request: u64,
    pub turn: u64,
    /// Those that a hit would have read from the cache besides.
    pub tokens: u64,
    /// What it cost beyond a hit, if the price is known.
    pub dollars: Option<f64>,
    /// Empty if omp changed nothing, and the provider lost the prompt early.
    pub causes: Vec<CacheBreak>,
}

/// A reason for which a cached prompt no longer serves.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum CacheBreak {
    /// Nothing had used it for this long.
    Lapsed {
        millis: Millis,
    },
    Model {
        name: String,
    },
    Thinking,
    /// The first line that differs, counted from 1, and its start.
    SystemPrompt {
        line: usize,
        text: String,
    },
    /// Those that came, went or changed.
    Tools {
        names: Vec<String>,
    },
    Compacted,
    OutputCleared {
        calls: usize,
    },
    ImagesDropped,
    Rewound,
    /// A refusal changed the form of the requests.
    Adapted,
    /// The session was forked or imported.
    Copied,
}

impl State {
    /// Notes what an event does to the cache. The rest of the fold has not seen the event yet.
    pub(super) fn track_cache(&mut self, event: &Event) {
        let change = match event {
            Event::RequestStarted { .. } if self.compaction().is_none() => return self.use_cache(),
            // An early count that does not mention the cache may not be the last word on it.
            Event::UsageReported { usage } if self.compaction().is_none() => {
                if usage.prompt() > usage.input {
                    self.count_prompt(usage);
                }
                return;
            }
            Event::ReplyEnded { usage, .. } if self.compaction().is_none() => {
                return self.count_prompt(usage);
            }
            &Event::CacheRefreshed { sent_at, hit } => {
                self.cache.refreshes = self.cache.refreshes.saturating_add(1);
                self.cache.used_at = self.cache.used_at.max(sent_at);
                self.cache.is_confirmed &= hit;
                return;
            }
            Event::EpochStarted { system, tools } => {
                let system = system.as_ref().map(|new| changed_line(&self.epoch.system, new));
                let tools = tools.as_ref().map(|new| changed_tools(&self.epoch.tools, new));
                return system.into_iter().chain(tools).for_each(|it| self.break_cache(it));
            }
            Event::ModelSelected { model } => CacheBreak::Model { name: model.name() },
            Event::ThinkingSelected { level } if *level != self.thinking => CacheBreak::Thinking,
            Event::Compacted => CacheBreak::Compacted,
            Event::OutputCleared { calls } => CacheBreak::OutputCleared { calls: calls.len() },
            Event::ImagesDropped { .. } => CacheBreak::ImagesDropped,
            Event::Rewound { .. } => CacheBreak::Rewound,
            Event::RequestAdapted { .. } => CacheBreak::Adapted,
            Event::ReplyFailed { failure } if failure.kind == FailureKind::Reasoning => {
                CacheBreak::Adapted
            }
            Event::SessionForked { .. } | Event::SessionImported { .. } => CacheBreak::Copied,
            _ => return,
        };
        self.break_cache(change);
    }

    /// Keeps the newest change of each kind.
    fn break_cache(&mut self, change: CacheBreak) {
        let kind = std::mem::discriminant(&change);
        self.cache.changes.retain(|earlier| std::mem::discriminant(earlier) != kind);
        self.cache.changes.push(change);
    }

    fn use_cache(&mut self) {
        let millis = self.updated_at.saturating_sub(self.cache.used_at);
        let may_lapse_after = |model: &Model| match model.api {
            Api::AnthropicMessages => cache::lifetime(model),
            _ => cache::lifetime(model).min(USUAL_LIFETIME),
        };
        if millis >= self.model.as_deref().map_or(0, may_lapse_after) {
            self.break_cache(CacheBreak::Lapsed { millis });
        }
        self.cache.request = self.seq;
        self.cache.requested_at = self.updated_at;
        self.cache.used_at = self.updated_at;
        self.cache.refreshes = 0;
        self.cache.is_counted = false;
    }

    /// Compares the count of a request with that of the one before, once.
    fn count_prompt(&mut self, usage: &Usage) {
        if usage.prompt() == 0 || std::mem::replace(&mut self.cache.is_counted, true) {
            return;
        }
        let expected =
            std::mem::replace(&mut self.cache.tokens, usage.prompt()).min(usage.prompt());
        let causes = std::mem::take(&mut self.cache.changes);
        self.cache.is_confirmed |= usage.cache_read > 0 || usage.cache_write > 0;
        let tokens = expected.saturating_sub(usage.cache_read);
        if !self.cache.is_confirmed || tokens < MIN_MISSED_TOKENS.max(expected / 20) {
            return;
        }
        let prices = self.model.as_ref().and_then(|model| model.prices);
        let dollars = prices.map(|it| tokens as f64 * Rates::of(it, usage.prompt()).penalty());
        let misses = Arc::make_mut(&mut self.cache.misses);
        misses.count += 1;
        misses.dollars += dollars.unwrap_or(0.0);
        if misses.recent.len() == RECENT_MISSES {
            misses.recent.pop_front();
        }
        let (request, turn) = (self.requests, self.turns);
        misses.recent.push_back(Miss { request, turn, tokens, dollars, causes });
    }
}

fn changed_line(old: &str, new: &str) -> CacheBreak {
    let same = old.lines().zip(new.lines()).take_while(|(old, new)| old == new).count();
    let mut rest = new.lines().skip(same).chain(old.lines().skip(same));
    let text = rest.find(|line| !line.trim().is_empty()).unwrap_or_default();
    CacheBreak::SystemPrompt { line: same + 1, text: one_line(text, MAX_QUOTE_CHARACTERS) }
}

fn changed_tools(old: &[ToolSpec], new: &[ToolSpec]) -> CacheBreak {
    let changed = new.iter().filter(|tool| !old.contains(tool));
    let gone = old.iter().filter(|tool| new.iter().all(|other| other.name != tool.name));
    CacheBreak::Tools { names: changed.chain(gone).map(|tool| tool.name.clone()).collect() }
}
