//! The `*** Cell` input of the `eval` tool. One parser serves running, approval, the screen and exports.
//!
//! Invariant: no line is lost without a report. Each is a marker, blank, code of a cell, listed as stray, or covered
//! by `aborted`.

mod ending;
mod header;
mod legacy;
mod marker;
mod parse;
mod sniff;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use serde::Serialize;

pub use ending::{Ending, Loss, Setback};
pub use legacy::{Listing, listings};
pub use parse::parse;

pub use crate::language::Language;

/// The form that the model is taught, in Lark. The parser accepts more.
pub const GRAMMAR: &str = include_str!("cells.lark");

pub const DEFAULT_TIMEOUT_MS: u64 = 30_000;

/// One piece of code to run, with the attributes of its header.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cell {
    pub language: Language,
    pub title: Option<String>,
    pub code: String,
    /// The time limit as it was written. [`Cell::limit_ms`] is the one in force.
    pub timeout_ms: u64,
    /// Start the language's kernel anew before the cell.
    pub reset: bool,
    /// `py`, `js` or `ts`, for highlighting.
    #[serde(skip)]
    pub syntax: &'static str,
}

impl Cell {
    /// How long it may run, waiting for its kernel included.
    pub fn limit_ms(&self) -> u64 {
        self.timeout_ms.clamp(1000, 600_000)
    }
}

/// The cells of an input, and what was left out of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Parsed {
    pub cells: Vec<Cell>,
    /// An abort marker dropped the open cell and all that followed.
    pub aborted: bool,
    /// Runs of lines outside every cell, counting from 1.
    #[serde(skip)]
    pub stray: Vec<RangeInclusive<usize>>,
}

impl Parsed {
    /// Which lines did not run, in words.
    pub fn stray_report(&self) -> Option<String> {
        let span = |lines: &RangeInclusive<usize>| match (lines.start(), lines.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        let spans = self.stray.iter().map(span).collect::<Vec<_>>().join(", ");
        match &self.stray[..] {
            [] => None,
            [only] if only.start() == only.end() => {
                Some(format!("Line {spans} is outside every cell and did not run."))
            }
            _ => Some(format!("Lines {spans} are outside every cell and did not run.")),
        }
    }
}

/// A header that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {fault}")]
pub struct ParseError {
    /// The header's line, counting from 1.
    pub line: usize,
    pub fault: Fault,
}

/// What is wrong with a header.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("invalid duration `{0}`; use a whole number with ms, s or m, such as t:90s")]
    Duration(String),
    #[error("invalid rst value `{0}`; use a bare rst, or rst:true or rst:false")]
    Reset(String),
}
