//! What a session does next, given all that has happened.
//!
//! [`decide`], [`accept`] and [`open`] turn an input into events, and change nothing. [`advance`] applies them, then
//! all that follows from them, and returns the effects as values.

mod adapt;
mod advice;
mod commands;
mod effect;
mod finishing;
mod guards;
mod news;
mod next;
mod non_answer;
mod opening;
mod plan_mode;
mod questions;
pub mod refresh;
mod remarks;
mod reports;
mod retry;
mod rewind;

pub use commands::decide;
pub use effect::Effect;
pub use guards::Limits;
pub use opening::{fork, open};
pub use reports::accept;
pub use retry::RetryPolicy;
pub use rewind::{is_same_conversation, rewind_point};

use std::collections::VecDeque;

use crate::cache::CachePolicy;
use crate::compaction::CompactionPolicy;
use crate::memory::Choice;
use crate::{Event, Millis, Model, Record, State, ThinkingLevel, UserError};

/// What the rules need to know of the user's settings.
pub trait Policy {
    /// The model that a name stands for, as after `--model`.
    fn find_model(&self, name: &str) -> Result<Model, UserError>;
    fn retry(&self) -> RetryPolicy;
    /// The model to go on with when this one's retries have run out.
    fn fallback(&self, failed: &Model) -> Option<Model>;
    /// A model of the same provider that a free key can use, for an account that has no quota for this one.
    fn free_model(&self, _failed: &Model) -> Option<Model> {
        None
    }
    fn compaction(&self) -> CompactionPolicy;
    fn cache(&self) -> CachePolicy;
    /// What one turn may take in time, money and steps.
    fn limits(&self) -> Limits;
    /// The memory backend that the settings name.
    fn memory(&self) -> Choice {
        Choice::default()
    }
    /// The model of the `plan` role, if that is set, and the thinking level that comes with it.
    fn planner(&self) -> Result<Option<(Model, Option<ThinkingLevel>)>, UserError> {
        Ok(None)
    }
    /// The JSON in a final reply, or what is wrong with it. There is neither if no schema is asked for.
    fn validate_answer(&self, _reply: &crate::state::Reply) -> Option<Result<String, String>> {
        None
    }
    /// How often a turn runs the command of `--until` before it fails.
    fn max_until_runs(&self) -> u32;
    /// Whether hooks examine the user's messages.
    fn checks_prompts(&self) -> bool {
        false
    }
    /// Whether such a hook may block one. This must be known even if no turn has got as far as running it.
    fn guards_prompts(&self) -> bool {
        false
    }
    /// Whether hooks examine the model's answer before a turn ends, and may send the model back to work.
    fn checks_answers(&self) -> bool {
        false
    }
    /// Whether a job that finishes between turns starts one.
    fn wakes_for_jobs(&self) -> bool {
        true
    }
}

/// What is to be logged, and then done.
#[derive(Debug, Default)]
pub struct Progress {
    pub records: Vec<Record>,
    pub effects: Vec<Effect>,
}

/// Applies `events` to the state, and then every event that follows from them, until the session has to wait for input.
/// Returns the records to log and the effects to start.
pub fn advance(
    state: &mut State,
    events: Vec<Event>,
    now: Millis,
    policy: &dyn Policy,
) -> Progress {
    let mut progress = Progress::default();
    let mut events = VecDeque::from(events);
    while let Some((event, effect)) =
        events.pop_front().map(|event| (event, None)).or_else(|| next::next(state, policy))
    {
        let record = Record { seq: state.seq + 1, at: now.max(state.updated_at), event };
        state.apply(&record);
        events.extend(remarks::on(state, &record.event));
        progress.effects.extend(effect);
        progress.effects.extend(effect::of(state, &record.event));
        progress.records.push(record);
    }
    progress
}
