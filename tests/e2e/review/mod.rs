//! Seeing what a session did: receipts, `omp diff`, `/diff`, `/review` and `omp blame`.

mod blame;
mod diff;
mod receipts;
mod viewer;

use omp_test_support::{Reply, Scenario, calls, says};

use crate::helpers::calls::Call;

/// Runs a turn of these replies in a new session, or in the last one with `--continue` among the flags.
#[track_caller]
fn turn(omp: &Scenario, flags: &[&str], prompt: &str, replies: impl IntoIterator<Item = Reply>) {
    omp.model.then(replies.into_iter().chain([says("Done.")]));
    omp.run([flags, &["--yolo", "-p", prompt]].concat()).ok();
}

fn call((tool, arguments): Call) -> Reply {
    calls(tool, arguments)
}

/// A file whose lines are `line 1` to `line 30`.
fn numbered() -> String {
    (1..=30).map(|number| format!("line {number}\n")).collect()
}

/// Changes a file as the user does, outside any session.
fn by_hand(omp: &Scenario, path: &str, old: &str, new: &str) {
    omp.write(path, omp.read(path).replacen(old, new, 1));
}
