//! What the model knows of a file, so that it cannot overwrite what it has not seen.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::digest;
use crate::state::{Block, CallStatus};
use crate::{Millis, Outcome, State, ToolKind};

/// How far the clock that stamps files can be behind ours.
const FILE_CLOCK_LAG: Millis = 10;

/// What the model has seen of each file, by real path.
pub type Seen = BTreeMap<String, FileView>;

/// How much the model has seen of one version of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileView {
    /// The digest of the file's bytes at the time.
    pub digest: String,
    /// The first and the last line of each stretch that the model was not shown, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unseen: Vec<(u64, u64)>,
}

impl FileView {
    /// A view of all of a file.
    pub fn whole(bytes: &[u8]) -> Self {
        Self { digest: digest(bytes), unseen: Vec::new() }
    }

    /// A view of lines `first` to `last`, of `lines` in all.
    pub fn page(bytes: &[u8], (first, last): (u64, u64), lines: u64) -> Self {
        let around = [(1, first - 1), (last + 1, lines)];
        Self {
            unseen: around.into_iter().filter(is_nonempty_range).collect(),
            ..Self::whole(bytes)
        }
    }

    /// Takes in a later view. Pages of the same bytes add up. A view of other bytes replaces this one.
    pub fn add(&mut self, next: &Self) {
        if self.digest != next.digest {
            return self.clone_from(next);
        }
        let in_both = self.unseen.iter().flat_map(|ours| {
            next.unseen.iter().map(|theirs| (ours.0.max(theirs.0), ours.1.min(theirs.1)))
        });
        // Stretches that do not overlap give no more than this. Those of an imported log could double with each event.
        let max = self.unseen.len() + next.unseen.len();
        self.unseen = in_both.filter(is_nonempty_range).take(max).collect();
    }
}

impl State {
    /// Whether one of the model's own commands was running at this file time.
    pub fn ran_a_command_at(&self, time: Millis) -> bool {
        self.entries.iter().rev().filter_map(|entry| entry.block.as_call()).any(|call| {
            // These change files without saying which.
            matches!(call.profile().kind, ToolKind::Shell | ToolKind::Cells | ToolKind::Subagents)
                && !call.caller.is_users()
                && call.started_at.is_some_and(|start| start <= time + FILE_CLOCK_LAG)
                && matches!(call.status, CallStatus::Finished { at, outcome, .. }
                    if time <= at && outcome != Outcome::Unknown)
        })
    }

    /// The text of each file that came with a message.
    pub fn attached(&self) -> impl Iterator<Item = &str> {
        let messages = self.entries.iter().filter_map(|entry| match &entry.block {
            Block::Message(message) => Some(message),
            _ => None,
        });
        messages.flat_map(|message| &message.attachments).map(|file| &*file.text)
    }
}

fn is_nonempty_range((first, last): &(u64, u64)) -> bool {
    first <= last
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_add_up_in_any_order_until_the_file_changes() {
        let mut view = FileView::page(b"old", (4, 6), 9);
        view.add(&FileView::page(b"old", (7, 9), 9));
        assert_eq!(view.unseen, [(1, 3)]);
        view.add(&FileView::page(b"old", (1, 5), 9));
        assert_eq!(view, FileView::whole(b"old"));
        view.add(&FileView::page(b"new", (1, 5), 9));
        assert_eq!(view.unseen, [(6, 9)]);
    }
}
