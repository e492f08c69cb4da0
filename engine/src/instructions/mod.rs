//! The text that people write for the model ahead of time: imports, and commands with arguments.

pub mod mentions;
pub mod template;
