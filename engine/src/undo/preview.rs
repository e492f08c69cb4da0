//! What a frontend is told before an undo and after it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Seq;

/// What an undo would do, for a person to read before it is done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    /// Such as `the turn "fix the adder" (#3)`. Empty if nothing has changed files since.
    pub subject: String,
    /// What happens, such as `restore`, and to which file or part of git's state.
    pub rows: Vec<(String, String)>,
    pub notes: Vec<String>,
    /// What the undo puts back.
    pub undone: Extent,
    /// What it leaves alone, since somebody else may have changed it.
    pub disputed: Extent,
    /// What it puts back with `force`.
    pub forced: Extent,
    /// How many changed files no snapshot holds.
    pub not_covered: usize,
    pub basis: Basis,
}

/// Digests of what a preview was made from, so that an undo does nothing that the user has not seen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Basis {
    pub at: Option<Seq>,
    /// The digest of the changes that are undone, and of what happens in git.
    pub changes: String,
    /// The digest of each file's present and wanted versions, by path.
    pub files: BTreeMap<String, String>,
}

/// How much of an undo is meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Extent {
    pub files: usize,
    /// Some of git's own state too.
    pub git: bool,
}

impl Extent {
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }
}

/// What an undo has done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Restored {
    pub extent: Extent,
    /// For each file that was left as it is after all, its path and why.
    pub failures: Vec<String>,
}
