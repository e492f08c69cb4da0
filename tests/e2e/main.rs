//! The program as its users run it, against a scripted model. One folder an area.

// A helper that cannot do its job fails its test.
#![allow(clippy::unwrap_used)]

mod cells;
mod cli;
mod extending;
mod helpers;
mod manual;
mod mcp;
mod memory;
mod protocols;
mod providers;
mod review;
mod safety;
mod sessions;
mod subagents;
mod terminal;
mod tools;
mod undo;
mod worktrees;

use omp_test_support::{Reply, Scenario};

const OMP: &str = env!("CARGO_BIN_EXE_omp");

/// A scratch home and project, with a model that gives these replies in order.
fn scenario(replies: impl IntoIterator<Item = Reply>) -> Scenario {
    helpers::isolation::isolated(Scenario::new(OMP, replies))
}
