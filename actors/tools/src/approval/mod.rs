//! What tools use to describe their calls to the gate.

mod inspect;
mod judge;
#[cfg(test)]
mod loss_tests;
mod parse;
#[cfg(test)]
mod reader_tests;
pub mod settings;
#[cfg(test)]
mod shell_tests;

pub(crate) use judge::Machine;
pub use judge::{commands, judge_code, judge_command, judge_writes, only_reads};
pub use parse::parse;
