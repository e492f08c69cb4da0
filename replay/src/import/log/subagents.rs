//! Subagents, each of which becomes a session of its own.

use omp_engine::output::counted;
use omp_engine::state::{SideCost, Spent};
use omp_engine::subagents::Parent;
use omp_engine::{Display, Event, Outcome, State, Usage};

use super::Log;
use super::reply::Sequel;
use crate::import::{Header, Source, derived_id};

/// Files can name one another in a circle.
const MAX_DEPTH: usize = 4;

/// A subagent that a call started.
pub struct Subagent {
    /// The provider's id of that call.
    pub call: String,
    /// What tells it from the session's other subagents.
    pub key: String,
    pub agent: String,
    pub title: String,
    /// Its conversation. With none, it is only linked to the call, and must come again.
    pub source: Option<(Source, Header)>,
    pub has_failed: bool,
}

impl Log<'_> {
    pub fn subagent(&mut self, subagent: Subagent) {
        if self.depth < MAX_DEPTH {
            self.follow(Sequel::Subagent(Box::new(subagent)));
        }
    }

    pub(super) fn write_subagent(&mut self, subagent: Subagent) {
        let Subagent { call, key, agent, title, source, has_failed } = subagent;
        let parent = self.state.id.clone();
        let session = derived_id(&blake3::hash(parent.as_bytes()), &key, self.state.started_at);
        let linked = self.state.subagents.iter().find(|it| it.session == session).map(|it| it.call);
        let open = self.open_call(&call);
        if let (Some(call), None) = (open, linked) {
            let (session, agent, title) = (session.clone(), agent.clone(), self.masked(title));
            let display = Display::SubagentStarted { number: 1, session, agent, title };
            self.write(Event::CallDisplayed { call, display });
        }
        let mut summary = "in the background".to_owned();
        // A subagent that is called again has come whole with its first call.
        if let Some((source, header)) = source.filter(|_| self.imported_subagents.insert(key)) {
            let parent = Parent { session: parent, call: linked.or(open).unwrap_or(0), agent };
            match self.importer.update(&source, &header, &session, Some(parent), self.depth + 1) {
                Ok(Some((_, state))) => {
                    summary = counted(state.requests, "request", "requests");
                    self.owe(state);
                }
                Ok(None) => self.importer.warn(format!(
                    "{} differs from what was imported of that subagent, and was left out",
                    source.name()
                )),
                Err(error) => self.failure = Some(error),
            }
        }
        if let (Some(call), None) = (open, linked) {
            let outcome = if has_failed { Outcome::Failed } else { Outcome::Succeeded };
            let display = Display::SubagentEnded { number: 1, outcome, summary };
            self.write(Event::CallDisplayed { call, display });
        }
    }

    fn owe(&mut self, subagent: State) {
        let model = subagent.model.map(|model| model.name()).unwrap_or_default();
        for (session, periods) in &subagent.ledger.accounts {
            let spent = periods.iter().map(|period| period.spent).sum();
            let (model, session) = (model.clone(), Some(session.clone()));
            self.owed.push(SideCost { purpose: "subagent".into(), model, spent, session });
        }
        if self.muted_until.is_none() {
            self.pay_for_subagents();
        }
    }

    /// Adds what subagents have spent beyond what this session has been charged for them.
    pub(super) fn pay_for_subagents(&mut self) {
        for cost in std::mem::take(&mut self.owed) {
            let account = cost.session.as_ref().and_then(|it| self.state.ledger.accounts.get(it));
            let paid: Spent = account.into_iter().flatten().map(|period| period.spent).sum();
            let spent = beyond(cost.spent, paid);
            if spent.all_tokens() > 0 {
                self.write(Event::CostAdded { cost: SideCost { spent, ..cost } });
            }
        }
    }
}

fn beyond(all: Spent, paid: Spent) -> Spent {
    Spent {
        tokens: Usage {
            input: all.tokens.input.saturating_sub(paid.tokens.input),
            output: all.tokens.output.saturating_sub(paid.tokens.output),
            cache_read: all.tokens.cache_read.saturating_sub(paid.tokens.cache_read),
            cache_write: all.tokens.cache_write.saturating_sub(paid.tokens.cache_write),
            charged: None,
        },
        dollars: (all.dollars - paid.dollars).max(0.0),
        unpriced_replies: all.unpriced_replies.saturating_sub(paid.unpriced_replies),
    }
}
