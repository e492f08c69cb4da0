//! What a session does next, given all that has happened.
//!
//! [`decide`], [`accept`] and [`open`] turn an input into events, and change nothing. [`advance`] applies them, then
//! all that follows from them, and returns the effects as values.

mod commands;
mod effect;
mod next;
mod opening;
mod remarks;
mod reports;
mod retry;

pub use commands::decide;
pub use effect::Effect;
pub use opening::open;
pub use reports::accept;
pub use retry::RetryPolicy;

use crate::{Event, Millis, Model, Record, State, UserError};

/// What the rules need to know of the user's settings.
pub trait Policy {
    fn find_model(&self, name: &str) -> Result<Model, UserError>;
    fn retry(&self) -> RetryPolicy;
}

/// What is to be logged, and then done.
#[derive(Debug, Default)]
pub struct Progress {
    pub records: Vec<Record>,
    pub effects: Vec<Effect>,
}

pub fn advance(state: &mut State, events: Vec<Event>, now: Millis) -> Progress {
    let mut progress = Progress::default();
    let mut events = events.into_iter().map(|event| (event, None));
    while let Some((event, effect)) = events.next().or_else(|| next::next(state)) {
        let record = Record { seq: state.seq + 1, at: now.max(state.updated_at), event };
        state.apply(&record);
        progress.effects.extend(effect);
        progress.effects.extend(effect::of(state, &record.event));
        progress.records.push(record);
    }
    progress
}
