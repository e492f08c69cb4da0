//! What stops a turn that the model would carry on with.

use crate::state::{Block, Reply, Turn};
use crate::{Author, Event, Message, Outcome, State, TurnEnd, UserError};

const WARN_AT_REPEAT: usize = 3;
const STOP_AT_REPEAT: usize = 6;
const WARNING: &str = "The same call has now failed the same way three times. Do not send it again: find the cause, \
                       try another way, or tell the user what blocks you.";

/// What one turn may take.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub dollars: Option<f64>,
    pub millis: Option<u64>,
}

pub(super) fn stop(error: UserError) -> Event {
    Event::StopRequested { end: TurnEnd::Failed { error } }
}

pub(super) fn over_cost(state: &State, turn: &Turn, limits: Limits) -> Option<Event> {
    let (most, model) = (limits.dollars?, state.model.as_ref()?);
    let error =
        if model.prices.is_none() && turn.spent.dollars == 0.0 && turn.spent.unpriced_replies > 0 {
            UserError::new(format!(
                "the price of `{}` is unknown, so the cost cannot be limited",
                model.name()
            ))
            .hint("give the model a `cost` in models.yml, or leave the limit out")
        } else if turn.spent.dollars >= most {
            UserError::new(format!(
                "the turn has cost ${:.4}, and its limit is ${most}",
                turn.spent.dollars
            ))
            .hint("send another message to go on, or raise `--max-cost`")
        } else {
            return None;
        };
    Some(stop(error))
}

pub(super) fn over_time() -> Event {
    stop(
        UserError::new("the turn reached its time limit")
            .hint("send another message to go on, or raise `--max-time`"),
    )
}

pub(super) fn repeating(state: &State) -> Option<Event> {
    let since_prompt = state.entries.iter().rev().map(|entry| &entry.block);
    let since_prompt = since_prompt
        .take_while(|block| !matches!(block, Block::Message(said) if said.author == Author::User));
    let warned = since_prompt
        .clone()
        .take_while(|block| block.as_reply().is_none())
        .any(|block| matches!(block, Block::Message(said) if said.text == WARNING));
    let mut steps =
        since_prompt.filter_map(Block::as_reply).filter(|reply| reply.calls().next().is_some());
    let last = failures(state, steps.next()?)?;
    match 1 + steps.take_while(|reply| failures(state, reply).as_ref() == Some(&last)).count() {
        WARN_AT_REPEAT if !warned => {
            Some(Event::MessageAdded { message: Message::from_omp(WARNING) })
        }
        STOP_AT_REPEAT.. => Some(stop(
            UserError::new(format!(
                "the model sent the same failing `{}` call {STOP_AT_REPEAT} times",
                last[0][0]
            ))
            .hint("tell it what to do instead, or try another model"),
        )),
        _ => None,
    }
}

/// The name, arguments and output of each of a reply's calls, if all of them failed.
fn failures<'a>(state: &'a State, reply: &Reply) -> Option<Vec<[&'a str; 3]>> {
    let failed = |id| state.call(id).filter(|call| call.outcome() != Some(Outcome::Succeeded));
    reply
        .calls()
        .map(|id| failed(id).map(|call| [&*call.name, &*call.arguments, &*call.output]))
        .collect()
}
