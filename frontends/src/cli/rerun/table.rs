//! The outcomes of a rerun, side by side.

use std::collections::BTreeSet;

use omp_engine::TurnEnd;
use omp_engine::output::duration;
use omp_text::figures::{cost, count};
use omp_text::sanitize;

use super::attempt::{Check, Outcome};
use crate::cli::columns::align;
use crate::worktrees::{line_counts, summary};

const MAX_FILES: usize = 20;

/// A table with a column for the first run and for each model, and below it what went wrong.
pub fn render(first_run: Option<&Outcome>, outcomes: &[Outcome]) -> String {
    let columns = || first_run.into_iter().chain(outcomes);
    let row = |label: &str, cell: &dyn Fn(&Outcome) -> String| -> Vec<String> {
        let cells = [label.to_owned()].into_iter().chain(columns().map(cell));
        cells.map(|cell| sanitize(&cell).to_string()).collect()
    };
    let mut rows = vec![row("model", &|it| it.model.clone()), row("turn", &ending)];
    if outcomes.iter().any(|outcome| outcome.check.is_some()) {
        rows.push(row("check", &|it| verdict(it.check.as_ref())));
    }
    rows.push(row("time", &|it| duration(it.duration_ms)));
    rows.push(row("cost", &|it| cost(&it.spent)));
    rows.push(row("changes", &|it| summary(&it.changes)));
    let paths: BTreeSet<_> = columns().flat_map(|it| &it.changes).map(|it| &it.path).collect();
    for path in paths.iter().take(MAX_FILES) {
        rows.push(row(&format!("  {path}"), &|outcome| {
            outcome.changes.iter().find(|it| it.path == **path).map_or(String::new(), line_counts)
        }));
    }
    if paths.len() > MAX_FILES {
        rows.push(vec![format!("  and {} more", paths.len() - MAX_FILES)]);
    }
    rows.push(row("worktree", &|it| it.worktree.clone()));

    let mut lines = align(&rows);
    for Outcome { worktree, end, check, .. } in outcomes {
        if let TurnEnd::Failed { error } = end {
            lines.push(format!("\nThe turn failed in {worktree}: {}", error.with_hint()));
        }
        if let Some(check) = check.as_ref().filter(|it| !it.passed && !it.output.is_empty()) {
            lines.push(format!("\nThe check failed in {worktree}:"));
            lines.extend(check.output.lines().map(|line| format!("  {line}")));
        }
    }
    lines.join("\n")
}

fn ending(outcome: &Outcome) -> String {
    match (&outcome.end, outcome.unapproved_calls) {
        (TurnEnd::Done, 0) => "done".into(),
        (TurnEnd::Done, calls) => format!("done, {} not approved", count(calls, "call")),
        (TurnEnd::Failed { .. }, _) => "failed".into(),
        (TurnEnd::Cancelled | TurnEnd::Crashed, _) => "stopped".into(),
    }
}

fn verdict(check: Option<&Check>) -> String {
    match check {
        None => "not run".into(),
        Some(Check { passed: true, .. }) => "passed".into(),
        Some(Check { exit_code: Some(code), .. }) => format!("failed (exit {code})"),
        Some(Check { exit_code: None, .. }) => "failed".into(),
    }
}
