//! The benchmarks of single features: `cargo bench` for all, or `cargo bench -- NAME [SIZE]` for one.

// A helper that cannot do its job fails the run.
#![allow(clippy::unwrap_used)]

mod approval;
mod bill;
mod calls;
mod catalog;
mod export;
mod imagined_machine;
mod import;
mod keystroke;
mod long_run;
mod masking;
mod mcp;
mod overview;
mod questions;
mod review;
mod searching;
mod subagents;
mod syncs;
mod time_travel;

const BENCHMARKS: &[(&str, fn())] = &[
    ("approval", || approval::run().unwrap()),
    ("bill", || bill::run().unwrap()),
    ("calls", || calls::run().unwrap()),
    ("catalog", catalog::run),
    ("export", export::run),
    ("import", import::run),
    ("keystroke", keystroke::run),
    ("long_run", long_run::run),
    ("masking", || masking::run().unwrap()),
    ("mcp", mcp::run),
    ("overview", overview::run),
    ("questions", || questions::run().unwrap()),
    ("review", review::run),
    ("searching", || searching::run().unwrap()),
    ("subagents", subagents::run),
    ("syncs", syncs::run),
    ("time_travel", time_travel::run),
];

fn main() {
    let wanted = words().next();
    let chosen =
        BENCHMARKS.iter().filter(|(name, _)| wanted.as_ref().is_none_or(|one| one == name));
    let ran = chosen.inspect(|(name, _)| println!("\n# {name}")).map(|(_, run)| run()).count();
    assert!(ran > 0, "there is no benchmark {wanted:?}");
}

fn words() -> impl Iterator<Item = String> {
    std::env::args().skip(1).filter(|word| word != "--bench")
}

fn size<T: std::str::FromStr>() -> Option<T> {
    words().find_map(|word| word.parse().ok())
}
