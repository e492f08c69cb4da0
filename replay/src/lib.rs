//! What can be learnt from a log without running anything: its transcript, its requests, and whether it is sound.
//!
//! Invariant: all of it comes from the engine's one fold, and none of it writes to the session.

mod conversation;
pub mod export;
pub mod import;
mod in_order;
pub mod memory;
mod playback;
mod requests;
pub mod search;
mod stats;
mod timeline;
mod transcript;
mod verify;

pub use in_order::in_order;
pub use playback::{Playback, no_such_event};
pub use requests::{Proof, RebuiltRequest, rebuild, request};
pub use stats::Stats;
pub use timeline::{Direction, Mark, Timeline};
pub use transcript::Transcript;
pub use verify::{Verification, verify};
