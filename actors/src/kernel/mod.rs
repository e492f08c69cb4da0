//! The kernel actor: one interpreter for each language, started by its first cell.
//!
//! [`launch`] finds and starts an [`interpreter`] on one of the [`runners`], which speaks [`frames`] over a [`channel`].
//!
//! Invariants: a cell is sent once and never again, whatever becomes of it. Whenever variables are lost, the next cell
//! is told why.

mod actor;
mod cell;
mod channel;
mod context;
mod frames;
mod interpreter;
mod launch;
mod output_merger;
mod runners;
pub mod settings;
mod tool;

pub use actor::{BY_A_PANIC, KernelActor, RunCell, ShutDown};
pub use cell::CellEvent;
pub use frames::Bundle;
pub use interpreter::{Probe, probe};
pub use launch::check;
pub use tool::Eval;
