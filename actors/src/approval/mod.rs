//! The approval gate, which every tool call crosses.

mod gate;

pub use gate::{Gate, Permit, Review, Verdict};
