//! What tools use to describe their calls to the gate.

mod inspect;
mod judge;
#[cfg(test)]
mod loss_tests;
mod parse;
pub mod settings;
#[cfg(test)]
mod shell_tests;

pub use judge::{judge_code, judge_command, judge_writes, only_reads};
pub use parse::parse;
