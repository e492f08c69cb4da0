//! What stops a turn that the model would carry on with.

use crate::output::counted;
use crate::state::{Repeats, Turn};
use crate::{Event, Message, State, Topic, TurnEnd, UserError, window};

/// How often a step may come with nothing new in between before the model is told. At twice that it is stopped.
const MAX_FAILURES: u32 = 3;
const MAX_REPEATS: u32 = 5;
const MAX_POLLS: u32 = 30;

/// What one turn may take.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub dollars: Option<f64>,
    pub millis: Option<u64>,
    pub steps: Option<u32>,
}

/// The event that ends the turn with an error.
pub(super) fn stop(error: UserError) -> Event {
    Event::StopRequested { end: TurnEnd::Failed { error } }
}

/// Stops a turn that has reached its limit in dollars, or whose cost cannot be told.
pub(super) fn over_cost(state: &State, turn: &Turn, limits: Limits) -> Option<Event> {
    let (max, model) = (limits.dollars?, state.model.as_ref()?);
    let error =
        if model.prices.is_none() && turn.spent.dollars == 0.0 && turn.spent.unpriced_replies > 0 {
            UserError::new(format!(
                "the price of `{}` is unknown, so the cost cannot be limited",
                model.name()
            ))
            .hint("give the model a `cost` in models.yml, or leave the limit out")
        } else if turn.spent.dollars >= max {
            UserError::new(format!(
                "the turn has cost ${:.4}, and its limit is ${max}",
                turn.spent.dollars
            ))
            .hint("send another message to go on, or raise `--max-cost`")
        } else {
            return None;
        };
    Some(stop(error))
}

/// Stops a turn that would send one request too many. A compaction's requests are no steps.
pub(super) fn over_steps(turn: &Turn, limits: Limits) -> Option<Event> {
    let max = limits.steps.filter(|max| turn.steps >= *max && turn.compaction.is_none())?;
    let error = UserError::new(format!(
        "the turn reached its limit of {}",
        counted(u64::from(max), "step", "steps")
    ));
    Some(stop(error.hint("send another message to go on, or raise `--max-steps`")))
}

/// Stops a turn whose next request the server would cut without a word. A compaction's requests are made to fit.
pub(super) fn over_window(state: &State, turn: &Turn) -> Option<Event> {
    let model = state.model.as_ref().filter(|model| model.compat.truncates_prompts)?;
    let (used, size) = (window::used(state), window::size(state));
    (used > size && turn.compaction.is_none()).then(|| {
        let name = model.name();
        prompt_too_long(format!(
            "the prompt has about {used} tokens, and {name} would cut it to its window of {size}"
        ))
    })
}

/// Stops a turn because a server cuts its prompt.
pub(super) fn prompt_too_long(message: String) -> Event {
    stop(UserError::new(message).hint(
        "start the server with a larger window (for Ollama, OLLAMA_CONTEXT_LENGTH=64000), and resume; \
         a `contextWindow` in models.yml must not exceed it",
    ))
}

pub(super) fn over_time() -> Event {
    stop(
        UserError::new("the turn reached its time limit")
            .hint("send another message to go on, or raise `--max-time`"),
    )
}

/// Tells a model that goes round in circles, and stops one that goes on after it was told.
pub(super) fn repeating(state: &State, repeats: &Repeats) -> Option<Event> {
    let limit = if repeats.polls {
        MAX_POLLS
    } else if repeats.failed {
        MAX_FAILURES
    } else {
        MAX_REPEATS
    };
    let times = repeats.times;
    if times < limit || (repeats.warned && times < 2 * limit) {
        return None;
    }
    let name = &state.call(state.last_reply()?.calls().next()?)?.name;
    let what = match repeats.cycle_length() {
        1 if repeats.failed => format!("the same failing `{name}` call {times} times"),
        1 => format!("the same `{name}` call {times} times, with the same result"),
        steps => format!("the same {steps} steps {times} times over, with the same results"),
    };
    if repeats.warned {
        let error = UserError::new(format!("the model sent {what}"));
        return Some(stop(error.hint("tell it what to do instead, or try another model")));
    }
    let text = format!(
        "You have sent {what}. The turn will be stopped if that goes on: find the cause, try another way, or tell the \
         user what blocks you. To wait for something, use one command that ends when it happens."
    );
    Some(Event::MessageAdded { message: Message::about(Some(Topic::Repetition), text) })
}
