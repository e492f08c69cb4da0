//! The first events of each process that holds a session, and of a fork.

use super::next::skip;
use crate::state::CallStatus;
use crate::{CallFacts, Event, FORMAT_VERSION, Outcome, State, TurnEnd, Usage};

const OUTCOME_UNKNOWN: &str = "\n[Interrupted: omp stopped while this call ran, so its outcome is unknown. \
                               It was not run again. Check its effects before you repeat it.]";
const FORKED_MEANWHILE: &str = "\n[Interrupted: the conversation was forked while this call ran, so its \
                                outcome is unknown. Check its effects before you repeat it.]";

/// Starts a new session, or closes all that the last owner of an old one left open. Nothing is run again.
pub fn open(
    state: &State,
    id: &str,
    cwd: &str,
    project: String,
    added_folders: Vec<String>,
) -> Vec<Event> {
    if state.seq == 0 {
        return vec![Event::SessionStarted {
            format: FORMAT_VERSION,
            id: id.to_owned(),
            cwd: cwd.to_owned(),
            project,
            added_folders,
        }];
    }
    let resumed = Event::SessionResumed { cwd: cwd.to_owned(), project, added_folders };
    take_over(state, resumed, OUTCOME_UNKNOWN, TurnEnd::Crashed)
}

/// What follows the events that a fork has from its parent, whose fold is `state`.
pub fn fork(state: &State, id: &str) -> Vec<Event> {
    let forked = Event::SessionForked { id: id.to_owned() };
    let mut events = take_over(state, forked, FORKED_MEANWHILE, TurnEnd::Cancelled);
    // The parent pays for a reply that is under way.
    if state.live_request().is_some() {
        events.insert(1, Event::UsageReported { usage: Usage::default() });
    }
    events
}

fn take_over(state: &State, first: Event, unknown: &str, end: TurnEnd) -> Vec<Event> {
    let mut events = vec![first];
    events.extend(state.calls_under_way().filter_map(|(id, call)| match call.status {
        CallStatus::Running => Some(Event::CallFinished {
            call: id,
            outcome: Outcome::Unknown,
            text: unknown.into(),
            facts: CallFacts::closing(unknown, ""),
        }),
        // These go with their reply.
        CallStatus::Streaming => None,
        _ => Some(skip(id)),
    }));
    events.extend(crate::jobs::lost(state));
    if !state.is_idle() {
        events.push(Event::StopRequested { end });
    }
    events
}
