//! The terminal frontend, in a pseudo-terminal and through an emulator.

mod approval;
mod attach;
mod commands;
mod conversation;
mod detached;
mod drawing;
mod editing;
mod keyboard;
mod long_sessions;
mod looks;
mod modes;
mod overview;
mod pager;
mod pulse;
mod scrubber;
mod session_commands;
mod working;

use omp_test_support::Terminal;

/// In the status line while nothing runs and the draft is empty.
const IDLE: &str = "? keys";
/// In the status line once a question has the focus.
const FOCUSED: &str = "other keys go to the draft";

/// Waits for `text` and for the turn to be over.
#[track_caller]
pub fn answered(terminal: &Terminal, text: &str) {
    terminal.until_screen(text, |screen| screen.contains(text) && screen.contains(IDLE));
}

/// The conversation, from its first prompt down to the rule.
fn conversation(terminal: &Terminal) -> String {
    let all = untimed(&terminal.everything());
    let rows = all.lines().skip_while(|row| !row.starts_with("> "));
    rows.take_while(|row| !row.starts_with('─')).collect::<Vec<_>>().join("\n")
}

/// What stands between the rule and the status line.
fn draft(screen: &str) -> String {
    let rows: Vec<_> =
        screen.lines().rev().skip(1).take_while(|row| !row.starts_with('─')).collect();
    rows.into_iter()
        .rev()
        .map(|row| row.get(2..).unwrap_or_default())
        .collect::<Vec<_>>()
        .join("\n")
}

#[track_caller]
fn until_draft(terminal: &Terminal, text: &str) {
    terminal.until_screen(text, |screen| draft(screen) == text);
}

/// Without the durations that calls show on a slow machine.
fn untimed(screen: &str) -> String {
    let is_duration =
        |text: &str| text.strip_suffix('s').is_some_and(|seconds| seconds.parse::<u8>().is_ok());
    let is_time = |field: &&str| is_duration(field.trim_start_matches("took "));
    let rows = screen.lines().map(|row| {
        row.split(" · ").filter(|field| !is_time(field)).collect::<Vec<_>>().join(" · ")
    });
    rows.collect::<Vec<_>>().join("\n")
}
