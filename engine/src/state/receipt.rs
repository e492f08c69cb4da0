//! What a turn did, by the log and not by the model's words: the files that changed, the checks that ran, and the cost.
//!
//! The fold adds to the receipt of the turn under way, and makes a block of it when a turn that did something ends.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Block, Spent, Turn};
use crate::output::{counted, duration, one_line};
use crate::{CallId, Millis, State, TurnEnd, profile};

const MAX_CHECKS: usize = 100;
const MAX_FILES_NAMED: usize = 8;
const MAX_COMMAND_LENGTH: usize = 200;

/// What became of one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileStat {
    /// From the workspace's root, or absolute for a file outside it.
    pub path: String,
    pub status: FileStatus,
    /// The lines added and removed. They are absent for a binary file, and where they were not counted.
    pub lines: Option<(usize, usize)>,
}

/// Whether a file is new, changed or gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
}

impl FileStatus {
    pub fn of(existed: bool, exists: bool) -> Self {
        match (existed, exists) {
            (_, false) => Self::Deleted,
            (false, true) => Self::Added,
            (true, true) => Self::Modified,
        }
    }

    /// The word that follows a file's name. A file that was only modified needs none.
    pub fn word(self) -> Option<&'static str> {
        match self {
            Self::Added => Some("new"),
            Self::Modified => None,
            Self::Deleted => Some("deleted"),
        }
    }
}

impl FileStat {
    /// The lines added and removed in all of these.
    pub fn total<'a>(files: impl IntoIterator<Item = &'a Self>) -> (usize, usize) {
        let lines = files.into_iter().filter_map(|file| file.lines);
        lines.fold((0, 0), |sum, more| (sum.0.saturating_add(more.0), sum.1.saturating_add(more.1)))
    }

    /// As in `src/new.rs (new) +12 -0`.
    pub fn words(&self) -> String {
        let status = self.status.word().map(|word| format!(" ({word})"));
        let lines = self.lines.map(|(added, removed)| format!(" +{added} -{removed}"));
        format!("{}{}{}", self.path, status.unwrap_or_default(), lines.unwrap_or_default())
    }
}

/// The files that one call changed. Each is counted from the start of the turn, so a later tally replaces an earlier one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tally {
    pub files: Vec<FileStat>,
    /// The paths that are again as they were when the turn began.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub restored: Vec<String>,
    /// How many files the turn has changed beyond those that tallies list, if this call changed any of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlisted: Option<usize>,
}

impl Tally {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// A command that tests, builds or lints, and how it ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub command: String,
    /// Where it ran, unless that is the session's own folder.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub folder: String,
    pub verdict: Verdict,
}

/// What a command's exit status proves about a check in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    Failed,
    /// It was cancelled, or ran out of time.
    Stopped,
    /// The status was that of another command, as in `cargo test | tail`.
    Hidden,
    /// It went on as a job.
    Background,
}

impl Check {
    /// The command on one line, with its folder.
    pub fn name(&self) -> String {
        let command = one_line(&self.command, MAX_COMMAND_LENGTH);
        if self.folder.is_empty() { command } else { format!("{command} (in {})", self.folder) }
    }
}

/// The last run of a check in a turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckRun {
    pub check: Check,
    /// A later call changed files, so the verdict is about other files than the present ones.
    pub is_stale: bool,
}

impl CheckRun {
    /// How it ended, in words that follow its name.
    pub fn ending(&self) -> &'static str {
        match (self.check.verdict, self.is_stale) {
            (Verdict::Passed, false) => "passed",
            (Verdict::Passed, true) => "passed, but files changed after it",
            (Verdict::Failed, false) => "failed",
            (Verdict::Failed, true) => "failed, and files changed after it",
            (Verdict::Stopped, _) => "was stopped",
            (Verdict::Hidden, false) => "unknown: another command hid its exit status",
            (Verdict::Hidden, true) => "unknown: its status was hidden, and files changed after it",
            (Verdict::Background, _) => "unknown: it went to the background",
        }
    }
}

/// What a turn has done, its subagents included.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    /// The turn's number, as `omp diff --turn` takes it.
    pub turn: u64,
    /// In the order of their paths.
    pub files: Vec<FileStat>,
    /// How many more files changed than are listed.
    pub unlisted: usize,
    /// Snapshots were off or failed, so what commands changed may be missing.
    pub is_partial: bool,
    /// The one that ran last comes last.
    pub checks: Vec<CheckRun>,
    /// How long the turn took. It is absent while the turn runs, and after a crash.
    pub millis: Option<Millis>,
    pub spent: Spent,
    /// How the turn ended, unless that was with an answer.
    pub cut_short: Option<TurnEnd>,
}

impl Receipt {
    /// Whether the turn changed no file and ran no check.
    pub fn is_empty(&self) -> bool {
        self.file_count() == 0 && self.checks.is_empty()
    }

    pub fn file_count(&self) -> usize {
        self.files.len().saturating_add(self.unlisted)
    }

    /// What the receipt cannot vouch for.
    pub fn caveats(&self) -> impl Iterator<Item = &'static str> {
        let unchecked = self.checks.is_empty().then_some("no check seen");
        unchecked.into_iter().chain(self.is_partial.then_some("commands' changes not recorded"))
    }

    /// The receipt as plain text, for exports and stderr.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.file_count() > 0 {
            let mut names: Vec<_> =
                self.files.iter().take(MAX_FILES_NAMED).map(FileStat::words).collect();
            if self.file_count() > names.len() {
                names.push(format!("{} more", self.file_count() - names.len()));
            }
            let count = counted(self.file_count() as u64, "file", "files");
            lines.push(format!("{count} changed: {}", names.join(", ")));
        }
        lines.extend(
            self.checks.iter().map(|run| format!("{}: {}", run.check.name(), run.ending())),
        );
        let mut last: Vec<_> = self.caveats().map(String::from).collect();
        if self.spent.dollars > 0.0 {
            let more = if self.spent.unpriced_replies > 0 { "+" } else { "" };
            last.push(format!("${:.4}{more}", self.spent.dollars));
        }
        last.extend(self.millis.map(duration));
        if !last.is_empty() {
            lines.push(last.join(", "));
        }
        lines
    }

    fn add_tally(&mut self, tally: &Tally) {
        for file in &tally.files {
            match self.files.binary_search_by(|known| known.path.cmp(&file.path)) {
                Ok(place) => self.files[place] = file.clone(),
                Err(place) => self.files.insert(place, file.clone()),
            }
        }
        self.files.retain(|file| !tally.restored.contains(&file.path));
        self.unlisted = tally.unlisted.unwrap_or(self.unlisted);
        for run in &mut self.checks {
            run.is_stale = true;
        }
    }
}

impl State {
    /// The receipt of the turn under way so far or, between turns, that of the last one. There is none for a turn that
    /// changed no file and ran no check.
    pub fn receipt(&self) -> Option<Receipt> {
        if let Some(turn) = &self.turn {
            return self.receipt_of(turn);
        }
        let last = self.entries.iter().rev().find_map(|entry| match &entry.block {
            Block::Receipt(receipt) => Some(&**receipt),
            _ => None,
        });
        last.filter(|receipt| receipt.turn == self.turns).cloned()
    }

    fn receipt_of(&self, turn: &Turn) -> Option<Receipt> {
        if turn.receipt.is_empty() {
            return None;
        }
        let span = self.undo.spans().next_back().filter(|span| span.seq == turn.seq);
        // A subagent's snapshots are in its parent's log.
        let is_partial = self.parent.is_none() && span.is_some_and(|span| span.gap().is_some());
        Some(Receipt { turn: self.turns, is_partial, spent: turn.spent, ..(*turn.receipt).clone() })
    }

    /// Ends the turn, with a block if there is something to say of it.
    pub(crate) fn end_turn(&mut self, end: &TurnEnd) {
        let receipt = self.turn.take().and_then(|turn| {
            // A crashed turn is ended by the next resume, whenever that comes.
            let millis = self.updated_at.saturating_sub(turn.started_at);
            let millis = (*end != TurnEnd::Crashed).then_some(millis);
            Some(Receipt { millis, ..self.receipt_of(&turn)? })
        });
        self.last_end = Some(end.clone());
        let cut_short = (*end != TurnEnd::Done).then(|| end.clone());
        if let Some(receipt) = receipt {
            self.push(Block::Receipt(Box::new(Receipt { cut_short, ..receipt })));
        } else if let Some(end) = cut_short {
            self.push(Block::CutShort(end));
        }
    }

    pub(crate) fn note_tally(&mut self, tally: &Tally) {
        if let Some(turn) = self.turn.as_mut().filter(|_| !tally.is_empty()) {
            Arc::make_mut(&mut turn.receipt).add_tally(tally);
        }
    }

    /// A check takes the place of its earlier run.
    pub(crate) fn note_check(&mut self, check: &Check) {
        let Some(turn) = &mut self.turn else { return };
        let checks = &mut Arc::make_mut(&mut turn.receipt).checks;
        checks.retain(|run| run.check.command != check.command || run.check.folder != check.folder);
        checks.push(CheckRun { check: check.clone(), is_stale: false });
        if checks.len() > MAX_CHECKS {
            checks.remove(0);
        }
    }

    /// Where no snapshots are taken, a file tool's own counts stand in for a tally.
    pub(crate) fn note_unrecorded_edit(&mut self, id: CallId) {
        let (Some(turn), Some(call)) = (&self.turn, self.call(id)) else { return };
        let Some((added, removed)) = call.facts.changed_lines else { return };
        if self.undo.open().is_none_or(|span| span.is_recorded) || !self.belongs_to_turn(id) {
            return;
        }
        let paths = call.profile().files(&call.parsed_arguments());
        let stat = |path: &String| {
            let path = profile::relative(path, &self.cwd).to_owned();
            let known = turn.receipt.files.iter().filter(|file| file.path == path);
            let earlier = FileStat::total(known);
            let sum = (earlier.0.saturating_add(added), earlier.1.saturating_add(removed));
            let lines = (paths.len() == 1).then_some(sum);
            FileStat { path, status: FileStatus::Modified, lines }
        };
        let tally = Tally { files: paths.iter().map(stat).collect(), ..Tally::default() };
        self.note_tally(&tally);
    }
}
