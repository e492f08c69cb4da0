//! Questions that a running call puts to the user: the model's own, and those of subagents.
//!
//! Each is a call of its own, so that every frontend shows and answers it as it does an approval, and no answer can reach
//! a later question. Invariant: such a call never goes to the gate and never runs. Its answer finishes it.

use crate::approval::{Answer, Question, Standing};
use crate::state::Call;
use crate::{CallId, Event, Outcome, State, UserError};

/// The event that follows `QuestionOpened`, which `state` does not hold yet. Without a `question`, it records that
/// there was nobody to ask.
pub(super) fn ask(state: &State, question: Option<Question>) -> Event {
    let call = state.seq + 1;
    match question {
        Some(question) => Event::ApprovalRequested { call, question },
        None => Event::call_finished(call, Outcome::Unapproved, ""),
    }
}

/// The event for the user's answer, unless it does not fit what was asked.
pub(super) fn answer(state: &State, call: CallId, answer: Answer) -> Result<Event, UserError> {
    let Some(question) = state.call(call).and_then(Call::question) else {
        return Err(UserError::new(format!("call {call} is not waiting for an answer")));
    };
    match (&answer, question.choices.is_some()) {
        (Answer::Reply { .. }, false) => {
            Err(UserError::usage(format!("call {call} needs an approval"))
                .hint("answer with `once`, `session`, `always` or `refuse`"))
        }
        (Answer::Once | Answer::Session | Answer::Always, true) => {
            Err(UserError::usage(format!("call {call} is a question, and no approval"))
                .hint("answer with `reply` and its text, or with `refuse`"))
        }
        (Answer::Rule { rule, always }, _) => {
            let offered = question.rule.as_deref().ok_or_else(|| {
                UserError::usage(format!("no rule can allow call {call}"))
                    .hint("answer with `once` or `refuse`")
            })?;
            let rule = Standing::edited(offered, rule)?.to_string();
            Ok(Event::ApprovalAnswered { call, answer: Answer::Rule { rule, always: *always } })
        }
        _ => Ok(Event::ApprovalAnswered { call, answer }),
    }
}

/// The event that finishes a question once it has its answer.
pub(super) fn finish(id: CallId, call: &Call) -> Option<Event> {
    let outcome = match call.answer.as_ref().filter(|_| call.is_question)? {
        Answer::Refuse { .. } => Outcome::Refused,
        _ => Outcome::Succeeded,
    };
    Some(Event::call_finished(id, outcome, ""))
}
