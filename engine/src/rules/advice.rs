//! What the model is told about a call besides its result: what a hook says, and the instructions that apply.

use crate::state::Block;
use crate::{CallId, Caller, Event, Message, Severity, State, Topic};

/// The event that passes a hook's text on: a message for the model or, if it would not hear it, a notice for the user.
/// The call is still open, so the model's next request has not gone, and will end with this.
pub(super) fn on(state: &State, call: CallId, text: String) -> Option<Event> {
    if !state.open_calls.contains(&call) {
        return None;
    }
    // A cell may make the same call a thousand times.
    let blocks = state.entries.iter().rev().map(|entry| &entry.block);
    let is_repeat = blocks
        .take_while(|block| block.as_reply().is_none())
        .any(|block| matches!(block, Block::Message(Message { text: said, .. }) if *said == text));
    let is_heard = state.turn.as_ref().is_some_and(|turn| turn.stopping.is_none())
        && state.belongs_to_turn(call)
        // A message would call for a new answer, and that for another run of the check.
        && state.call(call).is_some_and(|call| call.caller != Caller::Until);
    if is_heard {
        (!is_repeat).then(|| Event::MessageAdded { message: Message::from_omp(text) })
    } else {
        Some(Event::Noticed { severity: Severity::Info, text })
    }
}

/// The message that gives the model a file's instructions, unless the conversation holds it already.
pub(super) fn instructions(
    state: &State,
    call: CallId,
    path: String,
    text: String,
) -> Option<Event> {
    let topic = Topic::Instructions { path };
    let is_heard = state.turn.as_ref().is_some_and(|turn| turn.stopping.is_none())
        && state.open_calls.contains(&call)
        && state.belongs_to_turn(call);
    let is_told = |block: &Block| matches!(block, Block::Message(said) if said.topic.as_ref() == Some(&topic));
    let is_news = !state.entries.iter().any(|entry| is_told(&entry.block));
    (is_heard && is_news)
        .then(|| Event::MessageAdded { message: Message::about(Some(topic), text) })
}
