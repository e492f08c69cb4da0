//! Which snapshots stand around each call that changed files, and what may be put back.
//!
//! Invariant: a change without its own first snapshot cannot be undone. No other snapshot ever stands in for that one.

mod preview;
pub(crate) mod rules;
mod track;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use preview::{Basis, Extent, Preview, Restored};
pub use rules::{begin_restore, may_change_files, require_no_turn};

use crate::state::receipt::Tally;
use crate::{CallId, Event, Millis, Seq, UserError};

/// Some files at one moment. The bytes are in a private store, and never in the log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    /// The workspace.
    pub root: String,
    /// A git tree.
    pub tree: String,
}

/// The tree of no files, which every git knows.
pub const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

impl Event {
    /// Whether it names the snapshot of files that a call is waiting to change, and so must reach the disk first.
    pub fn guards_files(&self) -> bool {
        matches!(self, Self::SnapshotTaken { snapshot, .. } if snapshot.tree != EMPTY_TREE)
    }
}

/// Which files a snapshot holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// The workspace, since a command may change any of it.
    #[default]
    Workspace,
    /// The workspace, and what the command can be seen to delete or replace beyond it.
    WorkspaceAndNamed,
    /// Only the files that a file tool names.
    Named,
}

impl Scope {
    pub(crate) fn is_workspace(&self) -> bool {
        *self == Self::Workspace
    }
}

/// The same files before and after a call, which differ.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    pub scope: Scope,
    /// When the first snapshot was begun.
    pub started: Millis,
    /// Some of the paths that a command was seen to delete or replace, which tell its changes from another session's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub named: Vec<String>,
    /// The command only ran tests, builds or linters, so a source file that changed may have been saved by the user.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_checks: bool,
    pub before: Snapshot,
    pub after: Snapshot,
    /// The files that differ, for the turn's receipt.
    #[serde(default, skip_serializing_if = "Tally::is_empty")]
    pub tally: Tally,
}

/// The record of an undo: what was put back, with the snapshots that let it be undone in turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Restoration {
    pub before: Snapshot,
    /// Absent if it could not be taken.
    pub after: Option<Snapshot>,
    /// From the workspace's root, or absolute for a file outside it.
    pub paths: Vec<String>,
    /// The parts of git's own state that were put back too, such as `branch main`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub git: Vec<String>,
    /// Where the hunk began, if only one hunk of a file was put back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

/// What was at work between two snapshots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeAuthor {
    /// A subagent's calls count as its `task` call.
    Call(CallId),
    /// The background job that this call left running, beside whoever else saved a file meanwhile.
    Job(CallId),
    /// A whole turn, which is all that log format 1 tells.
    Turn,
    Undo,
}

/// The time between two snapshots of the same files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub author: ChangeAuthor,
    pub scope: Scope,
    pub started: Millis,
    /// The last moment at which it is known to have been under way.
    pub ended: Millis,
    /// As in [`Comparison::named`].
    pub named: Vec<String>,
    /// As in [`Comparison::only_checks`].
    pub only_checks: bool,
    pub before: Snapshot,
    /// Absent for a job, and for a call that still runs or was cut off.
    pub after: Option<Snapshot>,
}

/// A turn that ran a call above the read tier, or an undo.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Span {
    /// The event that began it.
    pub seq: Seq,
    /// The start of the turn's prompt. An undo has none.
    pub prompt: Option<String>,
    /// The turn's number. An undo has none.
    #[serde(default)]
    pub turn: Option<u64>,
    /// The first and the last event between which files could change.
    pub changing: Option<(Seq, Seq)>,
    /// The steps that are over, in the order in which they ended. One that changed nothing is left out.
    finished: Arc<Vec<Step>>,
    /// The steps that are under way.
    pub running: Vec<Step>,
    /// The newest snapshot of the workspace alone. A command starts from it unless the log gives another.
    pub workspace: Option<Snapshot>,
    /// Whether a call ran that does not say which files it changes.
    ran_commands: bool,
    /// Whether any of its calls came to its end.
    has_finished_call: bool,
    /// Whether any snapshot was taken.
    pub is_recorded: bool,
    /// Why a snapshot could not be taken.
    pub failure: Option<String>,
}

impl Span {
    /// What messages call it.
    pub fn name(&self) -> String {
        match &self.prompt {
            Some(prompt) => format!("the turn \"{prompt}\" (#{})", self.seq),
            None => format!("the undo at event {}", self.seq),
        }
    }

    /// The steps in which files may have changed.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        let all = self.finished.iter().chain(&self.running);
        all.filter(|step| step.after.as_ref() != Some(&step.before))
    }

    /// Why some of its changes may have no snapshot.
    pub fn gap(&self) -> Option<&str> {
        self.failure.as_deref().or((!self.is_recorded).then_some("snapshots were off"))
    }

    /// The error for an undo that cannot start.
    pub fn cannot(&self, reason: &str) -> UserError {
        UserError::new(format!("cannot undo {}: {reason}", self.name()))
            .hint("no file was changed; `omp replay` shows what was done")
    }

    /// A call that a crash cut off before its first snapshot never ran, and must not bar the way to earlier turns.
    fn may_have_changed_files(&self) -> bool {
        let has_gap = self.failure.is_some() || (!self.is_recorded && self.has_finished_call);
        self.changing.is_some() && (self.steps().next().is_some() || has_gap)
    }
}

/// A session's spans. Compaction and rewinding leave them whole, as they leave the files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    past: Arc<Vec<Span>>,
    open: Option<Span>,
    /// The steps under way of subagents in the background. They outlast turns, so each joins a span only as it ends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    background: Vec<Step>,
}

impl Changes {
    fn all(&self) -> impl DoubleEndedIterator<Item = &Span> {
        self.past.iter().chain(&self.open)
    }

    /// The span of the turn under way.
    pub fn open(&self) -> Option<&Span> {
        self.open.as_ref()
    }

    /// The spans in which files may have changed, oldest first.
    pub fn spans(&self) -> impl DoubleEndedIterator<Item = &Span> {
        self.all().filter(|span| span.may_have_changed_files())
    }

    /// Every snapshot that an undo may need.
    pub fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        let steps = self.spans().flat_map(Span::steps).chain(&self.background);
        steps.flat_map(|step| [&step.before].into_iter().chain(&step.after))
    }

    /// What must be undone for the files to be as at that event or, without one, before the last change.
    pub fn since(&self, at: Option<Seq>) -> Vec<&Span> {
        match at {
            Some(at) => {
                self.spans().filter(|span| span.changing.is_some_and(|(_, end)| at < end)).collect()
            }
            None => self.spans().next_back().into_iter().collect(),
        }
    }

    /// The newest turn after the last change whose commands may have changed what no snapshot covers.
    pub fn passed_over(&self) -> Option<&Span> {
        let mut later = self.all().rev().take_while(|span| !span.may_have_changed_files());
        later.find(|span| span.ran_commands || !span.is_recorded)
    }
}
