//! What a session gives to memory: its [`Diary`] of turns and notes, and the [`Document`]s that Hindsight gets of it.
//!
//! Invariant: the same log gives the same documents under the same ids, so sending one twice is harmless.

mod diary;
mod documents;

pub use diary::{Calls, Diary, Origin};
pub use documents::{Document, Item, Marks, Mode, Retention};
