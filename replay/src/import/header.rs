//! Which agent wrote a file, and what the file says of its session.

use omp_engine::{Millis, UserError};
use serde_json::Value;

use super::json::{count, text, time};
use super::{Source, claude, codex};

/// The entries of Claude Code that may come before the first one that names the session.
const MAX_PREAMBLE: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Omp,
    Claude,
    Codex,
    Gemini,
    /// That of oh-my-pi too.
    Pi,
}

/// What the start of a session file says.
#[derive(Debug)]
pub struct Header {
    pub(super) format: Format,
    /// The session's id in the file.
    pub id: String,
    pub(super) cwd: String,
    pub(super) started_at: Millis,
    /// The session whose subagent this one is.
    pub(super) parent: Option<String>,
}

impl Header {
    /// Reads it. `None` if the file does not start as a session does.
    pub fn find(source: &Source) -> Result<Option<Self>, UserError> {
        let mut entries = source.entries()?;
        for _ in 0..MAX_PREAMBLE {
            let entry: Value = match entries.read() {
                Ok(Some(entry)) => entry,
                Err(error) if entries.position() > 0 || entries.is_over_limit() => {
                    return Err(error);
                }
                Ok(None) | Err(_) => break,
            };
            let header = Self::of(&entry);
            if header.is_some() || !entry["type"].is_string() {
                return Ok(header);
            }
        }
        Ok(None)
    }

    /// As [`Self::find`], for a file that must be a session.
    pub fn read(source: &Source) -> Result<Self, UserError> {
        Self::find(source)?.ok_or_else(|| no_session(source.name()))
    }

    /// Whether the file is a subagent's, and comes along when its parent's file is imported.
    pub fn has_parent_nearby(&self, source: &Source) -> bool {
        let (Some(parent), Some(path)) = (&self.parent, source.path()) else { return false };
        match self.format {
            Format::Claude => claude::has_parent(path, parent),
            _ => codex::find_thread(path, parent).is_some(),
        }
    }

    fn of(entry: &Value) -> Option<Self> {
        let new = |format, fields: &Value, id: &str, started_at| Self {
            format,
            id: text(&fields[id]).into(),
            cwd: text(&fields["cwd"]).into(),
            started_at,
            parent: None,
        };
        let at = time(&entry["timestamp"]);
        Some(match text(&entry["type"]) {
            "session_started" => new(Format::Omp, entry, "id", count(&entry["at"])),
            "session" => new(Format::Pi, entry, "id", at),
            "session_meta" => {
                let spawn = &entry["payload"]["source"]["subagent"]["thread_spawn"];
                let parent = spawn["parent_thread_id"].as_str().map(String::from);
                Self { parent, ..new(Format::Codex, &entry["payload"], "id", at) }
            }
            "" if entry["projectHash"].is_string() && entry["messages"].is_array() => {
                new(Format::Gemini, entry, "sessionId", time(&entry["startTime"]))
            }
            _ if entry["sessionId"].is_string() && entry["uuid"].is_string() => {
                let session = new(Format::Claude, entry, "sessionId", at);
                if entry["isSidechain"] != true {
                    return Some(session);
                }
                let id = format!("{}-{}", session.id, text(&entry["agentId"]));
                Self { id, parent: Some(session.id.clone()), ..session }
            }
            _ => return None,
        })
    }
}

pub fn no_session(name: &str) -> UserError {
    UserError::new(format!("{name} is not a session file: no line at its start names a session")).hint(
        "omp reads its own `--format jsonl` and the sessions of Claude Code, Codex, pi and oh-my-pi, one JSON object a line",
    )
}
