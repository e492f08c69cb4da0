//! The conversation as it stood at one event.
//!
//! Invariant: the work follows the size of the window, not that of the session or of a reply.

use std::sync::Arc;

use omp_engine::state::{Block, Entry, Part, PartBody, Reply};
use omp_engine::{Millis, State};

use crate::terminal::draw::{self, Look, Transcript};
use crate::terminal::text::Line;

/// A text up to this long is drawn whole, so that its lists and its highlighting are exactly as they were.
const WHOLE_BYTES: usize = 6 << 10;

/// At least the last `rows` of the screen, if it had that many.
pub fn last_rows(state: &State, look: &Look, now: Millis, rows: usize) -> Vec<Line> {
    let mut state = state.clone();
    for entry in state.entries.iter_mut().rev().take(rows) {
        if let Some(reply) = entry.block.as_reply().and_then(|reply| shortened(reply, look, rows)) {
            *entry = Arc::new(Entry { block: Block::Reply(reply), ..**entry });
        }
    }
    // Some entries draw nothing, so more is asked for than is needed.
    let (transcript, settled) = Transcript::resume(&state, look, rows + rows / 2);
    let mut lines: Vec<_> = settled.iter().flat_map(|line| line.chop(look.width)).collect();
    lines.extend(transcript.live(&state, look, now));
    if let Some((call, _)) = state.calls_under_way().find(|(_, call)| call.question().is_some()) {
        lines.push(Line::default());
        lines.extend(draw::question(&state, call, look));
    }
    for queued in &state.queue {
        let start: String = queued.message.text.chars().take(look.width).collect();
        lines.push(Line::new("queued", look.theme.muted).padded(12).then(&Line::plain(start)));
    }
    lines
}

fn shortened(reply: &Reply, look: &Look, rows: usize) -> Option<Reply> {
    let is_long = |part: &Part| matches!(&part.body, PartBody::Text(text) | PartBody::Thinking(text) if text.len() > WHOLE_BYTES);
    let short = |part: &Part| {
        let body = match &part.body {
            PartBody::Text(text) => PartBody::Text(ending(text, look.width, rows)),
            PartBody::Thinking(text) => PartBody::Thinking(ending(text, look.width, rows)),
            other => other.clone(),
        };
        Part { body, ended: part.ended, signature: None }
    };
    reply.parts.iter().any(is_long).then(|| Reply {
        model: reply.model.clone(),
        parts: reply.parts.iter().map(short).collect(),
        status: reply.status.clone(),
        ..*reply
    })
}

/// Enough of the end of some Markdown to fill `rows`, with the fence of a code block that the cut falls in.
fn ending(text: &str, columns: usize, rows: usize) -> String {
    // Four bytes a column is the most that visible text takes, and blank lines may draw nothing.
    let by_bytes = text.ceil_char_boundary(text.len().saturating_sub(4 * columns * rows));
    let by_lines = text[by_bytes..].rmatch_indices('\n').nth(2 * rows);
    let cut = by_lines.map_or(by_bytes, |(index, _)| by_bytes + index + 1);
    if text.len() <= WHOLE_BYTES || cut == 0 {
        return text.to_owned();
    }
    let before = &text.as_bytes()[..cut];
    let starts_a_line = |index: &usize| *index == 0 || before[index - 1] == b'\n';
    let fences = memchr::memmem::find_iter(before, "```").filter(starts_a_line);
    let open = fences.fold(None, |open, fence| open.xor(Some(fence)));
    match open.and_then(|fence| text[fence..cut].split_inclusive('\n').next()) {
        Some(fence) => [fence, &text[cut..]].concat(),
        None => text[cut..].to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_inside_a_code_block_opens_the_block_again() {
        let text = format!("```sh\nls\n```\nThen:\n```rust\n{}", "let a = 1;\n".repeat(1000));
        assert_eq!(ending(&text, 80, 1), "```rust\nlet a = 1;\nlet a = 1;\n");
        let closed = format!("{text}```\n{}", "Prose.\n".repeat(9));
        assert_eq!(ending(&closed, 80, 1), "Prose.\nProse.\n");
    }
}
