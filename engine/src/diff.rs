//! A session's changes, as a frontend is given them to show.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::state::receipt::FileStat;

/// The changes of a session or a turn that still stand in the files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    pub files: Vec<FileDiff>,
    /// What is left out, and why.
    pub notes: Vec<String>,
}

/// The changes to one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileDiff {
    pub stat: FileStat,
    /// Git's old and new mode, if they differ.
    pub modes: Option<(u32, u32)>,
    /// The hunks of a unified diff, each with its header. A binary file has none.
    pub hunks: Vec<String>,
    /// It names this very change in a `revert`, so that nothing is put back that the user has not seen.
    pub digest: String,
}
