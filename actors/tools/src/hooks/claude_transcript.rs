//! The conversation in the form of Claude Code's transcripts, for the hooks that open `transcript_path`.

use std::io::{self, BufWriter, Write};

use omp_engine::history::{self, Item, Part};
use omp_engine::{Seq, State};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

/// Writes what the model has of the conversation to a private file, which lasts as long as the value.
pub(super) fn write(state: &State) -> io::Result<NamedTempFile> {
    let file = tempfile::Builder::new().prefix("omp-transcript-").suffix(".jsonl").tempfile()?;
    let mut lines = BufWriter::new(file.as_file());
    for item in history::before(state, Seq::MAX) {
        let (role, content) = message(&item);
        let message = json!({"role": role, "content": content});
        writeln!(
            lines,
            "{}",
            json!({"type": role, "sessionId": state.id, "cwd": state.cwd, "message": message})
        )?;
    }
    lines.flush()?;
    drop(lines);
    Ok(file)
}

fn message(item: &Item) -> (&'static str, Value) {
    match item {
        Item::User { text, .. } => ("user", json!(text)),
        Item::Assistant(parts) => ("assistant", parts.iter().filter_map(block).collect()),
        Item::Results(results) => {
            let blocks = results.iter().map(|it| {
                json!({"type": "tool_result", "tool_use_id": it.id.ours.to_string(), "content": it.text, "is_error": it.failed})
            });
            ("user", blocks.collect())
        }
    }
}

fn block(part: &Part) -> Option<Value> {
    match part {
        Part::Text { text, .. } => Some(json!({"type": "text", "text": text})),
        Part::Call { id, name, arguments, .. } => {
            let input: Value = serde_json::from_str(arguments).unwrap_or_default();
            Some(
                json!({"type": "tool_use", "id": id.ours.to_string(), "name": name, "input": input}),
            )
        }
        Part::Thinking { .. } | Part::RedactedThinking { .. } => None,
    }
}
