//! The conversation as it stood at one event.
//!
//! Invariant: the work follows the size of the window, not that of the session or of a reply.

use omp_engine::{Millis, State};

use omp_draw::{self as draw, RenderOptions, Transcript};
use omp_text::Line;

/// At least the last `rows` of the screen, if it had that many.
///
/// Only the end of a long reply is laid out, so list numbers and colours in the top rows can differ from the original.
pub fn last_rows(state: &State, options: &RenderOptions, now: Millis, rows: usize) -> Vec<Line> {
    // Some entries draw nothing, so more is asked for than is needed.
    let (transcript, settled) = Transcript::resume(state, options, rows + rows / 2);
    let mut lines: Vec<_> = settled.iter().flat_map(|line| line.chop(options.width)).collect();
    lines.extend(transcript.live(state, options, now));
    if let Some((call, _)) = state.calls_under_way().find(|(_, call)| call.question().is_some()) {
        lines.push(Line::default());
        lines.extend(draw::question(state, call, options));
    }
    for queued in &state.queue {
        let start: String = queued.message.text.chars().take(options.width).collect();
        lines.push(Line::new("queued", options.theme.muted).padded(12).then(&Line::plain(start)));
    }
    lines
}
