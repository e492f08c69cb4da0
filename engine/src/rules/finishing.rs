//! What happens when the model stops: its answer is held to each [`Condition`], and a [`Veto`] sends it back to work.
//!
//! Invariant: a turn is done only if one and the same answer has met them all.

use serde_json::json;

use super::{Policy, guards};
use crate::finishing::{Condition, Veto};
use crate::output::{counted, one_line};
use crate::state::{Phase, Turn};
use crate::{Caller, Event, Message, Seq, State, Topic, UserError, todo};

/// The cheap ones come first.
const ORDER: [Condition; 4] =
    [Condition::Todos, Condition::Schema, Condition::Until, Condition::Hooks];
const MAX_CORRECTIONS: u32 = 3;
const UNTIL_SECONDS: u64 = 3600;

/// What one condition makes of the answer.
enum Finding {
    /// This event starts its examination, or records that it is met.
    Step(Event),
    Veto(Veto),
}

/// The next event for a turn whose model has stopped, or `None` if the turn may end.
pub(super) fn next(state: &State, turn: &Turn, policy: &dyn Policy) -> Option<Event> {
    if !turn.prompted || turn.compaction.is_some() {
        return None;
    }
    let mut open = ORDER.into_iter().filter(|condition| !turn.finishing.met.contains(condition));
    open.find_map(|condition| {
        let finding = match condition {
            Condition::Todos => todos(state, turn, policy),
            Condition::Schema => schema(state, policy),
            Condition::Until => until(state, turn, policy),
            Condition::Hooks => {
                policy.checks_answers().then_some(Finding::Step(Event::AnswerSubmitted))
            }
        };
        match finding? {
            Finding::Step(event) => Some(event),
            Finding::Veto(veto) => send_back(turn, condition, veto),
        }
    })
}

/// The event that ends the hooks' examination `check`, unless the turn has moved on without it.
pub(super) fn checked(state: &State, check: Seq, veto: Option<Veto>) -> Option<Event> {
    let is_waiting =
        |turn: &&Turn| turn.stopping.is_none() && turn.phase == Phase::Checking { check };
    let turn = state.turn.as_ref().filter(is_waiting)?;
    veto.and_then(|veto| send_back(turn, Condition::Hooks, veto)).or(Some(Event::AnswerAccepted))
}

/// Hands the model the veto's message while its limit lasts. After that, the turn fails or the answer stands.
fn send_back(turn: &Turn, condition: Condition, veto: Veto) -> Option<Event> {
    if turn.finishing.times(condition) >= veto.max_times {
        return veto.otherwise.map(guards::stop);
    }
    let message = Message::about(Some(Topic::Unfinished { condition }), veto.text);
    Some(Event::MessageAdded { message })
}

/// Only a list that this turn wrote counts, and a reminder is not worth running into a limit.
fn todos(state: &State, turn: &Turn, policy: &dyn Policy) -> Option<Finding> {
    let limits = policy.limits();
    let is_due = turn.has_written_todos
        && !state.planning.is_on()
        && state.running_jobs().next().is_none()
        && guards::over_steps(turn, limits).is_none()
        && guards::over_cost(state, turn, limits).is_none();
    let open: Vec<_> = state.todos().iter().filter(|it| is_due && it.is_open()).cloned().collect();
    (!open.is_empty()).then(|| {
        let text = format!(
            "Your todo list still has open items:\n{}\nDo them or update the list, unless you need the user first. \
             Then give your whole final reply again.",
            todo::checklist(&open)
        );
        Finding::Veto(Veto { text, max_times: 1, otherwise: None })
    })
}

fn schema(state: &State, policy: &dyn Policy) -> Option<Finding> {
    let faults = match policy.validate_answer(state.last_reply()?)? {
        Ok(json) => return Some(Finding::Step(Event::AnswerValidated { json })),
        Err(faults) => faults,
    };
    let tries = MAX_CORRECTIONS + 1;
    let error = format!("after {tries} tries, the final reply does not fit the schema:\n{faults}");
    Some(Finding::Veto(Veto {
        text: format!(
            "Your final reply must be one JSON value that fits the schema, and nothing else. It does not:\n\
             {faults}\nReply with the corrected JSON alone."
        ),
        max_times: MAX_CORRECTIONS,
        otherwise: Some(UserError::new(error).hint("simplify the schema, or try another model")),
    }))
}

/// In plan mode the model could mend nothing, so the command waits for the plan to be accepted.
fn until(state: &State, turn: &Turn, policy: &dyn Policy) -> Option<Finding> {
    let command = state.until.as_ref().filter(|_| !state.planning.is_on())?;
    let Some(failed) = turn.finishing.until_call.and_then(|call| state.call(call)) else {
        return Some(Finding::Step(Event::CallIssued {
            caller: Caller::Until,
            name: "bash".into(),
            arguments: json!({"command": command, "timeout": UNTIL_SECONDS}).to_string(),
        }));
    };
    let runs = policy.max_until_runs().max(1);
    let mut last_lines = Vec::from_iter(failed.output.trim_end().lines().rev().take(2));
    last_lines.reverse();
    let error = format!(
        "`{}` still fails after {}: {}",
        one_line(command, 200),
        counted(u64::from(runs), "run", "runs"),
        one_line(&last_lines.join(" "), 300)
    );
    let hint = "send another message to go on, or raise `limits.maxUntilRuns`";
    Some(Finding::Veto(Veto {
        text: format!(
            "The work is done only when the user's check passes, and it fails. Mend the cause, without weakening \
             the check. It is run again whenever you stop.\n$ {command}\n{}",
            failed.output.trim_end()
        ),
        max_times: runs - 1,
        otherwise: Some(UserError::new(error).hint(hint)),
    }))
}
