//! A reply's text and thinking, drawn as they stream.

use omp_engine::state::{PartBody, Reply, ReplyStatus};
use omp_engine::{Millis, pulse};

use super::{RenderOptions, ending, notes, output};
use omp_text::Line;
use omp_text::markdown::Markdown;

pub fn whole(reply: &Reply, look: &RenderOptions, now: Millis) -> Vec<Line> {
    ReplyCursor::default().rest(reply, look, now)
}

#[derive(Clone, Default)]
pub struct ReplyCursor {
    /// How many bytes of each part have been taken.
    taken: Vec<usize>,
    /// The part whose last lines may still change.
    open: Option<OpenPart>,
    begun: bool,
}

#[derive(Clone)]
struct OpenPart {
    index: usize,
    thinking: bool,
    markdown: Markdown,
}

impl ReplyCursor {
    pub fn has_begun(&self) -> bool {
        self.begun
    }

    /// The lines that have become final. For a sealed reply, that is all that remain.
    /// With `rows`, a part far longer than that starts near its end.
    pub fn settle(
        &mut self,
        reply: &Reply,
        look: &RenderOptions,
        rows: Option<usize>,
    ) -> Vec<Line> {
        let mut lines = Vec::new();
        self.taken.resize(reply.parts.len(), 0);
        for (index, part) in reply.parts.iter().enumerate() {
            let (text, thinking) = match &part.body {
                PartBody::Text(text) => (text, false),
                PartBody::Thinking(text) => (text, true),
                PartBody::RedactedThinking | PartBody::Call(_) => continue,
            };
            // Hidden thinking is left untaken, so that it can still be shown until something follows it.
            if thinking && look.hide_thinking {
                continue;
            }
            let mut new = text.get(self.taken[index]..).unwrap_or_default();
            if self.open.as_ref().is_none_or(|open| open.index != index) {
                let last_word = reply.parts.len() == 1 && reply.status != ReplyStatus::Streaming;
                let worth_showing = pulse::is_substantial(new) || (last_word && !thinking);
                if !worth_showing || (thinking && self.is_overtaken(index)) {
                    continue;
                }
                self.close(look, &mut lines);
                let start = rows.and_then(|rows| ending::start(new, look.width, rows));
                if start.is_some() {
                    lines.extend((self.begun || !lines.is_empty()).then(Line::default));
                    lines.push(output::note("earlier lines", look));
                }
                let mut markdown = Markdown::new(thinking, self.begun || !lines.is_empty());
                if let Some((cut, fence)) = start {
                    markdown.feed(fence, look, &mut lines);
                    new = &new[cut..];
                }
                self.open = Some(OpenPart { index, thinking, markdown });
            }
            if let Some(open) = &mut self.open {
                open.markdown.feed(new, look, &mut lines);
            }
            self.taken[index] = text.len();
            if part.ended {
                self.close(look, &mut lines);
            }
        }
        if reply.status != ReplyStatus::Streaming {
            self.close(look, &mut lines);
        }
        self.begun |= !lines.is_empty();
        if let (ReplyStatus::Failed(failure), true) = (&reply.status, self.begun) {
            lines.push(Line::default());
            lines.extend(notes::discarded(failure, look));
        }
        lines
    }

    /// All that has not settled, as it stands, and then the pulse.
    pub fn rest(mut self, reply: &Reply, look: &RenderOptions, now: Millis) -> Vec<Line> {
        let mut lines = self.settle(reply, look, None);
        if let Some(open) = self.take_open(look) {
            open.markdown.preview(look, &mut lines);
        }
        if let Some(frame) = pulse::frame(reply, look.hide_thinking, now) {
            lines.extend((self.begun || !lines.is_empty()).then(Line::default));
            lines.push(Line::plain(" ").with(look.theme.symbols.pulse[frame], look.theme.thinking));
        }
        lines
    }

    fn is_overtaken(&self, index: usize) -> bool {
        self.taken[index + 1..].iter().any(|&bytes| bytes > 0)
    }

    fn take_open(&mut self, look: &RenderOptions) -> Option<OpenPart> {
        self.open.take().filter(|open| !(open.thinking && look.hide_thinking))
    }

    fn close(&mut self, look: &RenderOptions, lines: &mut Vec<Line>) {
        if let Some(open) = self.take_open(look) {
            open.markdown.finish(look, lines);
        }
    }
}
