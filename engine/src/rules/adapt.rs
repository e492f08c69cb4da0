//! Learning from a refusal: the change that lets the next request through.
//!
//! Invariant: a change is made only if it alters the request, so the same refusal twice ends the turn.

use super::Policy;
use super::remarks::warning;
use crate::wire::Request;
use crate::{Adaptation, Event, Failure, Objection, State, compaction, window};

/// Failures in a row after which nothing more is changed, for a server that names a new limit every time.
const MAX_FAILURES: u32 = 12;

/// The events that change the requests as a refusal asks, if it asks for anything new. `state` does not hold the
/// failure yet.
pub(super) fn after(state: &State, failure: &Failure) -> Option<Vec<Event>> {
    if failure.objection.is_none() || state.turn.as_ref()?.failures >= MAX_FAILURES {
        return None;
    }
    let request = Request::next(state)?;
    let sent = request.encode();
    let adaptation = request.adaptations(failure).into_iter().find(|adaptation| {
        let mut trial = state.clone();
        trial.adapt(adaptation);
        Request::next(&trial).is_some_and(|next| next.encode() != sent)
    })?;
    let text = format!("{} {}", request.model.name(), describe(&adaptation));
    Some(vec![warning(text), Event::RequestAdapted { adaptation }])
}

/// The events that make a request fit which was too long, if any can. The fold itself takes in a window that the
/// failure names.
pub(super) fn after_overflow(
    state: &State,
    failure: &Failure,
    policy: &dyn Policy,
) -> Option<Vec<Event>> {
    let smaller = failure.window.filter(|tokens| *tokens < window::size(state));
    let lower_limit_is_enough = failure.objection == Some(Objection::ReplyDoesNotFit)
        && state.compaction().is_none()
        && smaller.is_some_and(|tokens| window::used(state) < tokens);
    let mut events = Vec::new();
    if let Some(tokens) = smaller {
        let name = state.model.as_ref()?.name();
        events.push(warning(format!(
            "{name} takes only {tokens} tokens in a request, so omp keeps within that."
        )));
    }
    if !lower_limit_is_enough {
        events.extend(compaction::after_refusal(state, failure, policy.compaction())?);
    }
    Some(events)
}

/// What the user is told, after the model's name.
fn describe(adaptation: &Adaptation) -> String {
    match adaptation {
        Adaptation::OmitParameter { name } => {
            format!("does not take `{name}`, so omp goes on without it.")
        }
        Adaptation::AvoidLevel { level } => {
            format!("lacks the thinking level `{}`, so omp uses the nearest.", level.name())
        }
        Adaptation::LowerReplyLimit { tokens } => {
            format!("allows a reply only {tokens} tokens, so omp asks for no more.")
        }
        Adaptation::FitBalance { tokens } => {
            format!(
                "has credit only for a reply of {tokens} tokens, so this turn asks for no more."
            )
        }
        Adaptation::AlternateRoles => {
            "needs the roles to alternate, so omp sends them in turn.".into()
        }
        Adaptation::AlwaysSendReasoning => {
            "needs reasoning with every reply, so omp adds the field.".into()
        }
    }
}
