//! What is asked of the model that summarises.

use std::fmt::Write;

use crate::history::{self, Item, Part};
use crate::output::clipped;
use crate::state::Compaction;
use crate::{State, window};

/// The system prompt of the model that summarises.
pub const INSTRUCTIONS: &str = include_str!("summarise.md");
/// How much the summariser reads of a call's arguments and of its result. The agent can read a file again, but nothing
/// else recalls what was said.
const MAX_CALL_BYTES: usize = 2_000;
/// How much the summariser reads of one message. A huge paste or file would be paid for piece by piece, only to come
/// out as a line of notes.
const MAX_MESSAGE_BYTES: usize = 256 * 1024;
const MIN_PIECE_BYTES: usize = 512;

/// The most tokens of a summary.
pub fn allowance(state: &State) -> u64 {
    (window::size(state) / 10).clamp(128, 8_192).min(state.reply_limit())
}

/// Where the next piece ends, in bytes of the transcript. `None` once all of it has been read.
pub fn next_piece_end(state: &State, compaction: &Compaction) -> Option<usize> {
    let transcript = transcript(state, compaction);
    let besides = INSTRUCTIONS.len() + compaction.notes.len() + compaction.focus.len();
    let room = window::bytes_for(window::size(state).saturating_sub(allowance(state)) / 10 * 9)
        .saturating_sub(besides);
    let end =
        transcript.floor_char_boundary(compaction.read.saturating_add(room.max(MIN_PIECE_BYTES)));
    (end > compaction.read).then_some(end)
}

/// The message that asks for a summary of the chosen piece. `None` until one is chosen.
pub fn prompt(state: &State, compaction: &Compaction) -> Option<String> {
    let (transcript, allowance) = (transcript(state, compaction), allowance(state));
    let mut text = String::new();
    if !compaction.notes.is_empty() {
        let notes = &compaction.notes;
        let _ = write!(
            text,
            "Your notes on the conversation so far, to be carried into the new ones:\n<notes>\n{notes}\n</notes>\n\n"
        );
    }
    let piece = transcript.get(compaction.read..compaction.piece_end?)?;
    let _ = write!(
        text,
        "<conversation>\n{piece}</conversation>\n\nWrite the notes, in under {} words.",
        allowance / 3
    );
    if !compaction.focus.is_empty() {
        let _ = write!(text, " The user asks you to keep this above all: {}", compaction.focus);
    }
    Some(text)
}

fn transcript(state: &State, compaction: &Compaction) -> String {
    let mut text = String::new();
    let mut add = |who: &str, what: &str| {
        let _ = writeln!(text, "[{who}]\n{}\n", what.trim());
    };
    for item in history::before(state, compaction.keep_from) {
        match item {
            Item::User { text, .. } => add("user", &clipped(&text, MAX_MESSAGE_BYTES)),
            Item::Assistant(parts) => {
                for part in parts {
                    match &part {
                        Part::Text { text, .. } => add("agent", text),
                        Part::Call { name, arguments, .. } => {
                            add(&format!("call {name}"), &clipped(arguments, MAX_CALL_BYTES))
                        }
                        Part::Thinking { .. } | Part::RedactedThinking { .. } => {}
                    }
                }
            }
            Item::Results(results) => {
                for result in results {
                    add(
                        if result.failed { "error" } else { "result" },
                        &clipped(result.text, MAX_CALL_BYTES),
                    );
                }
            }
        }
    }
    text
}
