//! The event that follows from the state alone, with no new input.

use std::collections::BTreeMap;

use super::{Effect, Policy, finishing, guards, news, questions};
use crate::cache::clearing;
use crate::state::{Call, CallStatus, Phase, Queued, Turn};
use crate::wire::{self, Request};
use crate::{
    Author, CallId, Caller, Delivery, Event, Outcome, State, Stop, TurnEnd, arguments, compaction,
};

const MAX_PARALLEL_CALLS: usize = 32;
const DUPLICATE: &str = "[This call arrived twice in one reply, so this copy was not run. The first one's result holds.]";

/// The next event, or `None` if the session has to wait for input. Only a request comes with its effect, so that its
/// body is encoded once.
pub(super) fn next(state: &State, policy: &dyn Policy) -> Option<(Event, Option<Effect>)> {
    match next_for_calls(state).or_else(|| next_for_turn(state, policy)) {
        Some(event) => Some((event, None)),
        None => request(state),
    }
}

/// The event that finishes a call which never started.
pub(super) fn skip(call: CallId) -> Event {
    Event::call_finished(call, Outcome::Skipped, "[Not started: the work was interrupted.]")
}

fn next_for_calls(state: &State) -> Option<Event> {
    calls_in_line(state).find_map(|(id, call, may_start)| match call.status {
        CallStatus::Streaming | CallStatus::Running | CallStatus::Finished { .. } => None,
        _ if is_unwanted(state, id, call) => Some(skip(id)),
        CallStatus::Waiting if !may_start => None,
        CallStatus::Waiting if is_duplicate(state, id, call) => {
            Some(Event::call_finished(id, Outcome::Skipped, DUPLICATE))
        }
        CallStatus::Waiting => Some(Event::CallSubmitted { call: id }),
        CallStatus::Approved => Some(Event::CallStarted { call: id }),
        CallStatus::Reviewing => questions::finish(id, call),
        CallStatus::Asking(_) => None,
    })
}

fn is_unwanted(state: &State, id: CallId, call: &Call) -> bool {
    let is_over =
        |parent| !state.open_calls.contains(&parent) && state.subagent_job(parent).is_none();
    let orphaned = matches!(call.caller, Caller::Call { parent } if is_over(parent));
    orphaned
        || (state.turn.as_ref().is_some_and(|turn| turn.stopping.is_some())
            && state.belongs_to_turn(id))
}

/// Whether the server streamed a call of this reply a second time. An id alone does not tell, as some servers give
/// every call the same one, or none. So the last call with that id must also be equal to this one.
fn is_duplicate(state: &State, id: CallId, call: &Call) -> bool {
    if call.caller != Caller::Model {
        return false;
    }
    let earlier = state.entries_before(id).iter().rev().map(|entry| &entry.block);
    let namesake = earlier
        .take_while(|block| block.as_reply().is_none())
        .filter_map(|block| block.as_call())
        .find(|other| other.caller == Caller::Model && other.provider_id == call.provider_id);
    let parsed = |call: &Call| arguments::parse(call.callers_arguments()).ok();
    namesake.is_some_and(|other| {
        other.name == call.name && parsed(call).is_some_and(|own| parsed(other) == Some(own))
    })
}

/// The calls under way, each with whether it is its turn. One caller's calls take turns, except that a run of parallel
/// ones goes together.
fn calls_in_line(state: &State) -> impl Iterator<Item = (CallId, &Call, bool)> {
    let is_parallel = |call: &Call| {
        call.profile().parallel
            || state.epoch.tools.iter().any(|tool| tool.parallel && tool.name == call.name)
    };
    // How many more calls may join each caller's run.
    let mut rooms = BTreeMap::new();
    state.calls_under_way().map(move |(id, call)| {
        let room = rooms.entry(call.caller).or_insert(MAX_PARALLEL_CALLS);
        let is_first = *room == MAX_PARALLEL_CALLS;
        let joins = *room > 0 && is_parallel(call);
        *room = if joins { *room - 1 } else { 0 };
        (id, call, is_first || joins)
    })
}

fn next_for_turn(state: &State, policy: &dyn Policy) -> Option<Event> {
    let Some(turn) = &state.turn else {
        return next_queued(state, |_| true)
            .map(|queued| Event::MessageDelivered { message: queued.seq, awaits_hooks: false })
            .or_else(|| news::between_turns(state, policy));
    };
    match (turn.phase, &turn.stopping) {
        (Phase::Streaming { .. }, Some(_)) => {
            let usage = state.last_reply().map(|reply| reply.usage).unwrap_or_default();
            Some(Event::ReplyEnded { stop: Stop::Interrupted, usage })
        }
        // The next turn would send a prompt that no hook has let through.
        (Phase::Preparing, Some(_)) if has_users_prompt(state) && policy.guards_prompts() => {
            Some(Event::PromptBlocked)
        }
        _ if waits_for_calls(state) => None,
        (_, Some(end)) => Some(Event::TurnEnded { end: end.clone() }),
        (Phase::Working, None) => steer(state, turn, policy)
            .or_else(|| guards::over_cost(state, turn, policy.limits()))
            .or_else(|| guards::over_steps(turn, policy.limits()))
            .or_else(|| {
                turn.compaction.is_none().then(|| guards::repeating(state, &turn.repeats)).flatten()
            })
            .or_else(|| compaction::images::when_too_many(state))
            .or_else(|| clearing::next(state, policy.cache(), policy.compaction().threshold(state)))
            .or_else(|| compaction::next(state, turn, policy.compaction()))
            .or_else(|| news::during(state, turn))
            .or_else(|| guards::over_window(state, turn)),
        (Phase::Answered, None) => steer(state, turn, policy)
            .or_else(|| news::during(state, turn))
            .or_else(|| finishing::next(state, turn, policy))
            .or_else(|| compaction::next(state, turn, policy.compaction()))
            .or(Some(Event::TurnEnded { end: TurnEnd::Done })),
        (Phase::Checking { .. }, None) => steer(state, turn, policy),
        (Phase::Preparing, None) => state.memory.switch_to(policy.memory()),
        (Phase::Streaming { .. } | Phase::Retrying { .. }, None) => None,
    }
}

fn has_users_prompt(state: &State) -> bool {
    state.prompt().is_some_and(|(_, message)| message.author == Author::User)
}

/// Delivers a queued message that is to join the turn. A message that comes during a compaction waits for its end.
fn steer(state: &State, turn: &Turn, policy: &dyn Policy) -> Option<Event> {
    let listening = turn.prompted && turn.compaction.is_none();
    let queued = next_queued(state, |delivery| listening && delivery == Delivery::Steer)?;
    let awaits_hooks = queued.message.author == Author::User && policy.checks_prompts();
    Some(Event::MessageDelivered { message: queued.seq, awaits_hooks })
}

fn next_queued(state: &State, wanted: impl Fn(Delivery) -> bool) -> Option<&Queued> {
    state.queue.iter().find(|queued| !queued.held && wanted(queued.delivery))
}

fn waits_for_calls(state: &State) -> bool {
    state.open_calls.iter().any(|&call| state.belongs_to_turn(call))
}

fn request(state: &State) -> Option<(Event, Option<Effect>)> {
    let turn = state.turn.as_ref()?;
    if turn.phase != Phase::Working || turn.stopping.is_some() || waits_for_calls(state) {
        return None;
    }
    let body = Request::next(state)?.encode();
    let event = Event::RequestStarted {
        codec: wire::CODEC_VERSION,
        digest: wire::digest(&body),
        bytes: body.len() as u64,
    };
    Some((
        event,
        Some(Effect::Stream { request: state.seq + 1, model: state.model.clone()?, body }),
    ))
}
