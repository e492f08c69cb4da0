//! The approval gate, which every tool call crosses, and what tools use to describe their calls to it.

mod gate;
mod host;
mod inspect;
#[cfg(test)]
mod loss_tests;
mod parse;
pub(crate) mod safeguards;
pub mod sandbox;
pub mod settings;
#[cfg(test)]
mod shell_tests;
pub mod standing;

pub use gate::{Gate, Permit, Review, Verdict};
pub use host::{judge_code, judge_command, judge_writes, only_reads};
pub use parse::parse;
