//! Which snapshots stand around each change of the workspace, and what may be put back.
//!
//! Invariant: a change without its own first snapshot cannot be undone. No other snapshot ever stands in for that one.

mod reckon;
pub(crate) mod rules;
#[cfg(test)]
mod tests;
mod track;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use reckon::{Difference, Fate, Hand, Omission, Verdict, Version, reckon};

use crate::{Millis, Seq, UserError};

/// The workspace at one moment. The bytes are in a private store, and never in the log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    pub root: String,
    /// A git tree.
    pub tree: String,
}

/// Files were put back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Restoration {
    pub before: Snapshot,
    /// Absent if it could not be taken.
    pub after: Option<Snapshot>,
    /// From the workspace's root.
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Shot {
    #[default]
    Untaken,
    /// Since this event.
    UnderWay(Seq),
    Taken(Snapshot),
    Failed(String),
}

impl Shot {
    pub fn taken(&self) -> Option<&Snapshot> {
        if let Self::Taken(snapshot) = self { Some(snapshot) } else { None }
    }
}

/// A turn that ran a call above the read tier, or an undo.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Span {
    /// The event that began it.
    pub seq: Seq,
    /// The start of the turn's prompt. An undo has none.
    pub prompt: Option<String>,
    /// The first and the last event between which files could change.
    pub changing: Option<(Seq, Seq)>,
    /// The last moment at which it is known to have been under way.
    pub until: Millis,
    pub before: Shot,
    pub after: Shot,
    /// Real paths of the files that its tools say they wrote.
    pub written: Vec<String>,
}

impl Span {
    pub fn name(&self) -> String {
        match &self.prompt {
            Some(prompt) => format!("the turn \"{prompt}\" (event {})", self.seq),
            None => format!("the undo at event {}", self.seq),
        }
    }

    /// The snapshot to go back to, or why there is none.
    pub fn start(&self) -> Result<&Snapshot, UserError> {
        let reason = match &self.before {
            Shot::Taken(snapshot) => return Ok(snapshot),
            Shot::Failed(reason) => reason,
            Shot::Untaken | Shot::UnderWay(_) => "snapshots were off",
        };
        Err(self.cannot(&format!("it has no snapshot, since {reason}")))
    }

    pub fn cannot(&self, reason: &str) -> UserError {
        UserError::new(format!("cannot undo {}: {reason}", self.name()))
            .hint("no file was changed; `omp replay` shows what was done")
    }

    fn changed_nothing(&self) -> bool {
        self.before.taken().is_some() && self.before == self.after
    }
}

/// Compaction and rewinding leave them whole, as they leave the files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    past: Arc<Vec<Span>>,
    /// The present turn's.
    open: Option<Span>,
}

impl Changes {
    /// Those in which files may have changed, oldest first.
    pub fn spans(&self) -> impl DoubleEndedIterator<Item = &Span> {
        let all = self.past.iter().chain(&self.open);
        all.filter(|span| span.changing.is_some() && !span.changed_nothing())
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
}
