//! Session files as records: our own JSONL export, and the files of oh-my-pi and pi.
//!
//! Invariant: a line that cannot be read is an error that names it. Only a last line that was cut short is passed
//! over, with a warning.

mod diff;
mod ours;
mod peer;
mod tree;

use omp_engine::mask::Masker;
use omp_engine::{Millis, Record, UserError, arguments};
use serde_json::Value;

pub use crate::export::Artifact;

/// What a file holds.
#[derive(Debug, Default)]
pub struct Contents {
    /// Starts with `session_started`, and counts from 1 without a gap.
    pub records: Vec<Record>,
    pub artifacts: Vec<Artifact>,
    /// Each by the id that its parent knows it by, and after that parent. Their own subagents are in this list too.
    pub subagents: Vec<(String, Contents)>,
    pub warnings: Vec<String>,
}

impl Contents {
    pub fn started_at(&self) -> Millis {
        self.records.first().map_or(0, |record| record.at)
    }

    /// The session's id in the file.
    pub fn id(&self) -> &str {
        self.records.iter().rev().find_map(|record| record.event.session_id()).unwrap_or_default()
    }
}

/// What another agent's file needs besides its text.
pub struct Surroundings<'a> {
    /// Those agents log secrets in clear.
    pub masker: &'a Masker,
    /// The bytes of an image that is kept beside the file, by their SHA-256.
    pub blob: &'a dyn Fn(&str) -> Option<Vec<u8>>,
}

type Line = Result<(usize, Value), UserError>;

/// Reads a session file of any kind that omp knows. `name` is what errors call the file.
pub fn read(text: &str, name: &str, surroundings: &Surroundings) -> Result<Contents, UserError> {
    let mut numbered =
        (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).peekable();
    let (mut torn, mut is_first) = (None, true);
    let lines = std::iter::from_fn(|| {
        let (number, line) = numbered.next()?;
        let is_first = std::mem::take(&mut is_first);
        match serde_json::from_str::<Value>(&arguments::without_lone_surrogates(line)) {
            Ok(value) => Some(Ok((number, value))),
            Err(_) if is_first => Some(Err(no_session(name))),
            Err(error) if error.is_eof() && numbered.peek().is_none() => {
                torn = Some(format!("line {number} of {name} is cut short, and was left out"));
                None
            }
            Err(error) => {
                let fault = format!("is not JSON from column {}", error.column());
                Some(Err(bad_line(name, number, &fault)))
            }
        }
    });
    let mut lines = lines.peekable();
    let mut contents = match lines.peek().and_then(|first| first.as_ref().ok()?.1["type"].as_str())
    {
        Some("session_started") => ours::read(lines, name)?,
        Some("session" | "title") => peer::convert(tree::read(lines, name)?, surroundings),
        _ => return Err(no_session(name)),
    };
    contents.warnings.extend(torn);
    Ok(contents)
}

fn no_session(name: &str) -> UserError {
    UserError::new(format!("{name} is not a session file: its first line is no session's header")).hint(
        "omp reads its own `--format jsonl` and the sessions of oh-my-pi and pi, one JSON object a line",
    )
}

fn bad_line(name: &str, number: usize, fault: &str) -> UserError {
    UserError::new(format!("line {number} of {name} {fault}"))
        .hint("get a sound copy of the file, or keep only the lines before that one")
}
