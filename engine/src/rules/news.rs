//! What omp tells the model of things that happened outside the conversation.

use super::Policy;
use crate::state::{Phase, Turn};
use crate::{Event, State, TurnEnd, jobs, planning};

/// News goes with the next request. Only a job's result is worth a request of its own.
pub(super) fn during(state: &State, turn: &Turn) -> Option<Event> {
    let is_due = turn.phase == Phase::Working || jobs::has_result(state);
    tell(state, is_due && turn.prompted && turn.compaction.is_none())
}

/// A job's result starts a turn, unless the last one was cut short or nobody is there to see another.
pub(super) fn between_turns(state: &State, policy: &dyn Policy) -> Option<Event> {
    let is_welcome = state.last_end == Some(TurnEnd::Done) && policy.wakes_for_jobs();
    tell(state, is_welcome && jobs::has_fresh_result(state))
}

fn tell(state: &State, is_due: bool) -> Option<Event> {
    let news: Vec<_> =
        jobs::news(state).chain(planning::untold(state).map(planning::words)).collect();
    (is_due && !news.is_empty()).then(|| Event::NoticeDelivered { text: news.join("\n\n") })
}
