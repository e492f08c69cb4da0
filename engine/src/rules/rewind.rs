//! Where a session can go back to in place. Anywhere else takes a fork.

use std::sync::Arc;

use crate::state::{Block, Entry};
use crate::{Event, Seq, State, UserError};

/// The event that goes back to before an entry, or why that takes a fork.
pub(super) fn decide(state: &State, before: Seq) -> Result<Vec<Event>, UserError> {
    let fork =
        format!("`omp fork {} --at {}` goes on from there", state.id, before.saturating_sub(1));
    if !state.is_idle() {
        Err(UserError::new("omp is still working").hint("wait for the turn to end, or stop it"))
    } else if is_summarised(state, before) {
        let message = format!("the conversation was compacted after event {before}");
        Err(UserError::new(message).hint(fork))
    } else if !state.entry(before).is_some_and(begins_a_step) {
        let message = format!("event {before} begins no message or reply of this conversation");
        Err(UserError::new(message).hint(fork))
    } else {
        Ok(vec![Event::Rewound { before }])
    }
}

/// The `before` of a rewind that makes the conversation of `now` exactly that of `then`, if there is one.
pub fn rewind_point(now: &State, then: &State) -> Option<Seq> {
    let before = now.entries.iter().find(|entry| entry.seq > then.seq && begins_a_step(entry))?.seq;
    let is_exact = !is_summarised(now, then.seq)
        && now.summary == then.summary
        && conversation(now.entries_before(before)).eq(conversation(&then.entries));
    is_exact.then_some(before)
}

/// Whether the two differ at most in what was said to the user alone.
pub fn is_same_conversation(now: &State, then: &State) -> bool {
    now.summary == then.summary && conversation(&now.entries).eq(conversation(&then.entries))
}

fn conversation(entries: &[Arc<Entry>]) -> impl Iterator<Item = &Arc<Entry>> {
    entries.iter().filter(|entry| begins_a_step(entry) || entry.block.as_call().is_some())
}

fn is_summarised(state: &State, seq: Seq) -> bool {
    let mut later = state.entries.iter().rev().take_while(|entry| entry.seq > seq);
    later.any(|entry| matches!(entry.block, Block::Compacted { .. }))
}

/// Whether the entry is a message or a reply. No call of the model's is open at one, so a cut there parts no call from
/// its reply.
fn begins_a_step(entry: &Entry) -> bool {
    matches!(entry.block, Block::Message(_) | Block::Reply(_))
}
