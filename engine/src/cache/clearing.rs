//! When old output gives way to a note.
//!
//! Clearing changes the middle of the prompt, so the rest is paid for again as a miss. It is free when the cache is cold
//! anyway. Otherwise it waits until carrying the old output has cost as much as that miss would. For a conversation that
//! grows steadily, that is the cheapest interval, and it needs no guess at how long the session will go on.

use super::{CachePolicy, Rates, is_cold};
use crate::state::{Block, Call};
use crate::window::{self, Contents};
use crate::{CallId, Caller, Event, Outcome, State, ToolKind};

/// A shorter output stays, since the note that would take its place saves little.
const MIN_OUTPUT_BYTES: usize = 400;
/// A call that names one of these reads instructions, which hold for the rest of the session.
const INSTRUCTIONS: [&str; 5] = ["skill://", "rule://", "SKILL.md", "AGENTS.md", "CLAUDE.md"];

/// The outputs that could be cleared now.
#[derive(Default)]
struct Batch {
    calls: Vec<CallId>,
    bytes: u64,
    /// Each output's bytes, times the requests that have carried it since it could have been cleared.
    carried_bytes: u64,
}

/// The event that clears old output before the next request, if that pays, or if it spares a compaction that would
/// start at `threshold` tokens.
pub fn next(state: &State, policy: CachePolicy, threshold: u64) -> Option<Event> {
    if !policy.clears_output || state.compaction().is_some() {
        return None;
    }
    let batch = clearable(state, policy.kept_steps);
    let is_due = batch.bytes >= policy.min_cleared_bytes.max(1)
        && (pays(state, &batch) || spares_compaction(state, &batch, threshold));
    is_due.then_some(Event::OutputCleared { calls: batch.calls })
}

fn pays(state: &State, batch: &Batch) -> bool {
    Rates::in_force(state).is_some_and(|rates| {
        // The system prompt and the tools stay in the cache, and reasoning ends with its epoch.
        let conversation = Contents { system: 0, tools: 0, thinking: 0, ..Contents::of(state) };
        let rewritten = conversation.bytes().saturating_sub(batch.bytes);
        is_cold(state, state.updated_at)
            || batch.carried_bytes as f64 * rates.hit >= rewritten as f64 * rates.penalty()
    })
}

/// Whether the window is full, and would have room for a good while after the clearing.
fn spares_compaction(state: &State, batch: &Batch, threshold: u64) -> bool {
    let used = window::used(state);
    used > threshold && used.saturating_sub(window::fewest_tokens(batch.bytes)) < threshold / 4 * 3
}

fn clearable(state: &State, kept_steps: usize) -> Batch {
    let (mut batch, mut later_steps) = (Batch::default(), 0_usize);
    // The reads that the newest steps refer to, in place of repeating them.
    let mut still_needed = Vec::new();
    for entry in state.entries.iter().rev() {
        match &entry.block {
            Block::Reply(reply) if reply.is_sent() => later_steps += 1,
            Block::Call(_) if later_steps < kept_steps => {
                still_needed.extend(state.duplicates(entry.seq).iter().map(|it| it.source));
            }
            Block::Call(call)
                if call.output.len() >= MIN_OUTPUT_BYTES
                    && !state.is_cleared(entry.seq)
                    && !still_needed.contains(&entry.seq)
                    && may_clear(call) =>
            {
                let bytes = state.sent_output(entry.seq, call).len() as u64;
                batch.calls.push(entry.seq);
                batch.bytes += bytes;
                batch.carried_bytes += bytes * (later_steps - kept_steps + 1) as u64;
            }
            _ => {}
        }
    }
    batch.calls.reverse();
    batch
}

/// Whether the output is mere material. What the user, a rule or a subagent said stays, and images have their own rule.
fn may_clear(call: &Call) -> bool {
    call.caller == Caller::Model
        && matches!(call.outcome(), Some(Outcome::Succeeded | Outcome::Failed))
        && !matches!(
            call.profile().kind,
            ToolKind::Question | ToolKind::Subagents | ToolKind::Todos
        )
        && call.facts.rules.is_empty()
        && call.images().next().is_none()
        && !(call.profile().kind == ToolKind::Read
            && INSTRUCTIONS.iter().any(|name| call.arguments.contains(name)))
}
