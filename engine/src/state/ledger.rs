//! The part of the fold that keeps the accounts.

use std::collections::{BTreeMap, VecDeque};
use std::ops::AddAssign;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::State;
use crate::{Millis, Model, Prices, Usage};

/// The length of a [`Period`]. Every time zone's midnight falls on a quarter of an hour.
const PERIOD_MS: Millis = 15 * 60 * 1000;
const RECENT_TURNS: usize = 10;

/// A sum of tokens and of their cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spent {
    pub tokens: Usage,
    /// The cost of the replies whose price is known.
    pub dollars: f64,
    pub unpriced_replies: u64,
}

impl Spent {
    /// What one reply took.
    pub fn on(usage: &Usage, prices: Option<Prices>) -> Self {
        let cost = usage.cost(prices);
        Self {
            tokens: Usage { charged: None, ..*usage },
            dollars: cost.unwrap_or(0.0),
            unpriced_replies: u64::from(cost.is_none()),
        }
    }

    /// The share of the prompts that came from the provider's cache, from 0 to 1.
    pub fn cache_hit_rate(&self) -> Option<f64> {
        let prompt = self.tokens.prompt();
        (prompt > 0).then(|| self.tokens.cache_read as f64 / prompt as f64)
    }

    pub fn all_tokens(&self) -> u64 {
        self.tokens.prompt().saturating_add(self.tokens.output)
    }
}

impl AddAssign for Spent {
    fn add_assign(&mut self, more: Self) {
        let tokens = &mut self.tokens;
        tokens.input = tokens.input.saturating_add(more.tokens.input);
        tokens.output = tokens.output.saturating_add(more.tokens.output);
        tokens.cache_read = tokens.cache_read.saturating_add(more.tokens.cache_read);
        tokens.cache_write = tokens.cache_write.saturating_add(more.tokens.cache_write);
        self.dollars += more.dollars;
        self.unpriced_replies = self.unpriced_replies.saturating_add(more.unpriced_replies);
    }
}

impl std::iter::Sum for Spent {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

/// What was spent for a session, but not on its own requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SideCost {
    /// A word for people, such as `title` or `subagent`.
    pub purpose: String,
    /// `provider/id`.
    pub model: String,
    /// Since the last report of the same work, so that they add up.
    pub spent: Spent,
    /// The session whose own log has the requests, if there is one. A sum over sessions then counts them once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
}

impl SideCost {
    /// The cost of one request that no log has.
    pub fn of(purpose: &str, model: &Model, usage: &Usage) -> Self {
        let spent = Spent::on(usage, model.prices);
        Self { purpose: purpose.into(), model: model.name(), spent, session: None }
    }
}

/// When and on what `State::spent` was spent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ledger {
    /// By the turn's number, oldest first.
    pub recent_turns: VecDeque<(u64, Spent)>,
    /// By purpose.
    pub on_the_side: BTreeMap<String, Spent>,
    /// By the session that made the requests: this one, one that it was forked from, or a subagent.
    pub accounts: BTreeMap<String, Vec<Period>>,
}

/// What was spent on one model in a quarter of an hour.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Period {
    pub from: Millis,
    pub model: String,
    pub spent: Spent,
}

impl State {
    pub(super) fn spend_on_the_side(&mut self, cost: &SideCost) {
        let purposes = &mut Arc::make_mut(&mut self.ledger).on_the_side;
        *purposes.entry(cost.purpose.clone()).or_default() += cost.spent;
        self.spend(cost.session.as_deref(), &cost.model, cost.spent);
    }

    pub(super) fn spend(&mut self, session: Option<&str>, model: &str, spent: Spent) {
        self.spent += spent;
        if let Some(turn) = &mut self.turn {
            turn.spent += spent;
        }

        let Ledger { recent_turns, accounts, .. } = Arc::make_mut(&mut self.ledger);
        match recent_turns.back_mut() {
            Some((turn, sum)) if *turn == self.turns => *sum += spent,
            _ => recent_turns.push_back((self.turns, spent)),
        }
        if recent_turns.len() > RECENT_TURNS {
            recent_turns.pop_front();
        }

        let from = self.updated_at / PERIOD_MS * PERIOD_MS;
        let periods = accounts.entry(session.unwrap_or(&self.id).to_owned()).or_default();
        let mut current = periods.iter_mut().rev().take_while(|period| period.from == from);
        match current.find(|period| period.model == model) {
            Some(period) => period.spent += spent,
            None => periods.push(Period { from, model: model.to_owned(), spent }),
        }
    }
}
