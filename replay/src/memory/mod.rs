//! What a session gives to memory: its [`TurnLog`] of turns and notes, and the [`Document`]s that Hindsight gets of it.
//!
//! Invariant: the same log gives the same documents under the same ids, so sending one twice is harmless.

mod documents;
mod turn_log;

pub use documents::{Document, Item, Marks, Mode, Retention};
pub use turn_log::{Calls, Origin, TurnLog};
