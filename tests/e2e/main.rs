//! The program as its users run it, against a scripted model. One module a topic.

// A helper that cannot do its job fails its test.
#![allow(clippy::unwrap_used)]

mod approval;
mod archive;
mod attach;
mod branches;
mod calling;
mod cells;
mod circles;
mod command_line;
mod compaction;
mod cost;
mod diagrams;
mod disk;
mod editing;
mod editors;
mod example;
mod export;
mod extending;
mod folders;
mod format_1;
mod fresh_clones;
mod images;
mod imports;
mod interruptions;
mod isolation;
mod jobs;
mod languages;
mod limits;
mod log;
mod main_job;
mod manual;
mod mcp;
mod memory;
mod models;
mod network;
mod notebooks;
mod one_view;
mod ordinary_files;
mod outsized_files;
mod patching;
mod planning;
mod providers;
mod reading;
mod rpc;
mod safeguards;
mod saved_forms;
mod scrubber;
mod searching;
mod secrets;
mod settings;
mod shell;
mod snapshot_store;
mod subagents;
mod surroundings;
mod terminal;
mod torture;
mod trust;
mod undo;
mod undo_git;
mod web;

use omp_test_support::{Reply, Scenario};

const OMP: &str = env!("CARGO_BIN_EXE_omp");

/// A scratch home and project, with a model that gives these replies in order.
fn scenario(replies: impl IntoIterator<Item = Reply>) -> Scenario {
    isolation::isolated(Scenario::new(OMP, replies))
}
