//! The languages that a cell can be written in.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The language of a cell, and of the kernel that runs it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    Python,
    Js,
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "Python",
            Self::Js => "JavaScript",
        }
    }

    /// Its short name, as in a header, a Markdown fence or a file's extension.
    pub fn tag(self) -> &'static str {
        match self {
            Self::Python => "py",
            Self::Js => "js",
        }
    }
}
