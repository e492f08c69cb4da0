//! A place in the conversation: what is before it has been written to scrollback, and the rest is redrawn.
//!
//! Invariant: each line settles once unless it is taken back, and a frame's work follows what is new, not the size
//! of the session or of a reply.

use std::collections::VecDeque;

use omp_engine::state::{Block, CallStatus, Entry, Part, PartBody, Phase};
use omp_engine::{Author, CallId, Caller, Millis, Seq, State, pulse};

use super::reply::ReplyCursor;
use super::{Images, RenderOptions, SPINNER_MILLIS, call, notes, output};
use omp_text::Line;
use omp_text::theme::Theme;

/// No window is taller than this, so older lines are out of reach.
const MAX_RECENT_LINES: usize = 200;

#[derive(Default)]
pub struct Transcript {
    place: Place,
    /// What settled last, oldest first. A resize may take it back.
    recent: VecDeque<Step>,
}

/// Lines that settled together.
struct Step {
    from: Place,
    /// The oldest entry that they were drawn from.
    entry: Seq,
    lines: Vec<Line>,
    /// The width that they were laid out for.
    columns: usize,
}

/// How much of the window's text can be erased after its width has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reach {
    /// So many rows above the tail are surely in the window.
    pub rows: usize,
    /// The width at which the terminal has wrapped its rows anew. `None` if it cuts them.
    pub reflowed_to: Option<usize>,
}

#[derive(Clone, Default)]
struct Place {
    /// Entries before this one are settled or set aside.
    next: Seq,
    /// How far the reply at `next` has settled.
    reply: Option<ReplyCursor>,
    /// The user's own calls, which may outlive many turns and so hold nothing else up.
    aside: Vec<CallId>,
    page: Page,
}

impl Transcript {
    /// Starts about `rows` before the end, and returns the lines that have settled from there. Earlier entries are
    /// not even looked at.
    pub fn resume(state: &State, look: &RenderOptions, rows: usize) -> (Self, Vec<Line>) {
        let oldest_live = state.live_request().into_iter().chain(state.open_calls.first().copied());
        let oldest_live = oldest_live.min().unwrap_or(Seq::MAX);
        let (mut left, mut transcript) = (rows, Self::default());
        let before = state.entries.iter().rposition(|entry| {
            let enough = left == 0 && entry.seq < oldest_live;
            left = left.saturating_sub(rough_height(entry, look, left));
            enough
        });
        let mut lines = Vec::new();
        if let Some(before) = before {
            transcript.place.next = state.entries[before].seq + 1;
            let note = output::folded(before + 1, "earlier step", look);
            transcript.place.page.add(Kind::Block, vec![note], &mut lines);
        }
        lines.extend(transcript.settle_last(state, look, Some(rows)));
        (transcript, lines)
    }

    /// The lines that have become final since the last call. Code and long words may be wider than the look: the
    /// terminal breaks them, so they are copied whole.
    pub fn settle(&mut self, state: &State, look: &RenderOptions) -> Vec<Line> {
        self.settle_last(state, look, None)
    }

    fn settle_last(
        &mut self,
        state: &State,
        look: &RenderOptions,
        rows: Option<usize>,
    ) -> Vec<Line> {
        let mut lines = Vec::new();
        self.settle_aside(state, look, &mut lines);
        for entry in self.ahead(state) {
            let (from, first_line) = (self.place.clone(), lines.len());
            match &entry.block {
                Block::Reply(reply) if reply.is_summary && entry.block.is_live() => break,
                Block::Reply(reply) if !reply.is_summary => {
                    let cursor = self.place.reply.get_or_insert_default();
                    let begun = cursor.has_begun();
                    let settled = cursor.settle(reply, look, rows);
                    self.place.page.add(
                        if begun { Kind::Rest } else { Kind::Block },
                        settled,
                        &mut lines,
                    );
                    if entry.block.is_live() {
                        self.place.next = entry.seq;
                        self.remember(from, entry.seq, &lines[first_line..], look);
                        break;
                    }
                    self.place.reply = None;
                }
                Block::Call(made) => match made.caller {
                    Caller::Call { .. } => {}
                    _ if call::is_final(state, entry.seq) => {
                        self.place.page.add_entry(state, entry, look, 0, &mut lines)
                    }
                    Caller::User { .. } => self.place.aside.push(entry.seq),
                    Caller::Model | Caller::Until => break,
                },
                _ => self.place.page.add_entry(state, entry, look, 0, &mut lines),
            }
            self.place.next = entry.seq + 1;
            self.remember(from, entry.seq, &lines[first_line..], look);
            self.settle_aside(state, look, &mut lines);
        }
        lines
    }

    fn remember(&mut self, from: Place, entry: Seq, lines: &[Line], look: &RenderOptions) {
        if lines.len() > MAX_RECENT_LINES || lines.iter().any(Line::has_picture) {
            self.keep_all();
        } else if !lines.is_empty() {
            self.recent.push_back(Step { from, entry, lines: lines.to_vec(), columns: look.width });
            let mut kept: usize = self.recent.iter().map(|step| step.lines.len()).sum();
            while let Some(oldest) = self.recent.pop_front_if(|_| kept > MAX_RECENT_LINES) {
                kept -= oldest.lines.len();
            }
        }
    }

    /// Gives up taking back what has settled so far, as when something else has been written under it.
    pub fn keep_all(&mut self) {
        self.recent.clear();
    }

    /// Has the lines that are within reach settle again, and returns how many rows they now take in the terminal.
    pub fn take_back(&mut self, state: &State, reach: Reach) -> usize {
        let (mut rows, mut room) = (0, reach.rows);
        while let Some(step) = self.recent.pop_back() {
            let height =
                |columns| step.lines.iter().map(|line| line.chop(columns).len()).sum::<usize>();
            let now = height(reach.reflowed_to.unwrap_or(step.columns));
            // Not every terminal fills a window that has widened from its scrollback.
            let left = room.checked_sub(now.max(height(step.columns)));
            // A compaction may have dropped the entry.
            let Some(left) = left.filter(|_| state.entry(step.entry).is_some()) else {
                self.recent.push_back(step);
                break;
            };
            (rows, room, self.place) = (rows + now, left, step.from);
        }
        rows
    }

    /// All that has not settled, as rows that fit the width. A call that is asking is left to [`super::question`].
    pub fn live(&self, state: &State, look: &RenderOptions, now: Millis) -> Vec<Line> {
        let look = &RenderOptions { images: Images::Labels, ..*look };
        let (mut page, mut lines) = (self.place.page, Vec::new());
        let aside = self.place.aside.iter().filter_map(|&id| state.entry(id));
        for entry in self.ahead(state).chain(aside) {
            match &entry.block {
                Block::Reply(reply) if !reply.is_summary => {
                    let cursor = self.place.reply.as_ref().filter(|_| entry.seq == self.place.next);
                    let cursor = cursor.cloned().unwrap_or_default();
                    let kind = if cursor.has_begun() { Kind::Rest } else { Kind::Block };
                    page.add(kind, cursor.rest(reply, look, now), &mut lines);
                }
                Block::Call(call)
                    if call.question().is_some() || matches!(call.caller, Caller::Call { .. }) => {}
                _ => page.add_entry(state, entry, look, now, &mut lines),
            }
        }
        page.add(Kind::Block, notes::retry(state, look, now), &mut lines);
        lines.iter().flat_map(|line| line.chop(look.width)).collect()
    }

    /// When [`Self::live`] next changes by the clock alone. `None` while nothing moves.
    pub fn next_frame(&self, state: &State, look: &RenderOptions, now: Millis) -> Option<Millis> {
        let tick = |period: Millis| now - now % period + period;
        let reply = state.live_request().and_then(|request| state.entry(request)?.block.as_reply());
        let pulsing = reply.and_then(|reply| pulse::frame(reply, look.hide_thinking, now));
        let spinning = state
            .calls_under_way()
            .any(|(_, call)| matches!(call.status, CallStatus::Streaming | CallStatus::Running));
        let countdown = match state.turn.as_ref().map(|turn| turn.phase) {
            Some(Phase::Retrying { until, .. }) if until > now => {
                Some(now + (until - now - 1) % 1000 + 1)
            }
            _ => None,
        };
        let pulse = pulsing.map(|_| tick(pulse::FRAME_MILLIS));
        [pulse, spinning.then(|| tick(SPINNER_MILLIS)), countdown].into_iter().flatten().min()
    }

    fn ahead<'a>(&self, state: &'a State) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let first = state.entries.partition_point(|entry| entry.seq < self.place.next);
        state.entries[first..].iter().map(|entry| &**entry)
    }

    fn settle_aside(&mut self, state: &State, look: &RenderOptions, lines: &mut Vec<Line>) {
        // A rewind may have dropped the reply that was half written.
        if self.place.reply.is_some() && state.entry(self.place.next).is_none() {
            self.place.reply = None;
        }
        if self.place.reply.as_ref().is_some_and(ReplyCursor::has_begun) {
            return;
        }
        while let Some(index) = self.place.aside.iter().position(|id| call::is_final(state, *id)) {
            let (from, first_line) = (self.place.clone(), lines.len());
            if let Some(entry) = state.entry(self.place.aside.remove(index)) {
                self.place.page.add_entry(state, entry, look, 0, lines);
                self.remember(from, entry.seq, &lines[first_line..], look);
            }
        }
    }
}

/// The whole conversation with nothing folded, as rows that fit the width.
#[derive(Default)]
pub struct Unfolded {
    pub rows: Vec<Line>,
    /// The row at which each block starts.
    pub blocks: Vec<usize>,
    /// The rows at which the user's prompts start.
    pub prompts: Vec<usize>,
    /// The rows at which the blocks start that are otherwise folded.
    pub folds: Vec<usize>,
}

impl Unfolded {
    pub fn new(state: &State, look: &RenderOptions, now: Millis) -> Self {
        let look = &RenderOptions { expanded: true, images: Images::Labels, ..*look };
        // Without tints, diffs are spared their highlighting.
        let folded = &RenderOptions { expanded: false, theme: Theme::default(), ..*look };
        let (mut whole, mut page) = (Self::default(), Page::default());
        for entry in &state.entries {
            let may_fold = match &entry.block {
                Block::Call(call) if matches!(call.caller, Caller::Call { .. }) => continue,
                Block::Reply(_) => false,
                _ => true,
            };
            let mut lines = Vec::new();
            page.add_entry(state, entry, look, now, &mut lines);
            let Some(first) = lines.first() else { continue };
            let start = whole.rows.len() + usize::from(first.is_empty());
            whole.blocks.push(start);
            if matches!(&entry.block, Block::Message(message) if message.author == Author::User) {
                whole.prompts.push(start);
            }
            let has_note = |line: &Line| line.spans().iter().any(|span| span.style.is_fold());
            if may_fold && super::entry(state, entry, folded, now).iter().any(has_note) {
                whole.folds.push(start);
            }
            whole.rows.extend(lines.iter().flat_map(|line| line.chop(look.width)));
        }
        whole
    }
}

/// Cheap enough to ask of entries that may not be drawn. It stops counting a text's lines at `most`.
fn rough_height(entry: &Entry, look: &RenderOptions, most: usize) -> usize {
    let rows = |text: &str| -> usize {
        text.lines().take(most).map(|line| line.len() / look.width.max(1) + 1).sum()
    };
    match &entry.block {
        Block::Message(message) => notes::MESSAGE_LINES.min(rows(&message.text)) + 1,
        Block::Reply(reply) => {
            let height = |part: &Part| match &part.body {
                PartBody::Text(text) => rows(text),
                PartBody::Thinking(text) if !look.hide_thinking => rows(text),
                _ => 0,
            };
            reply.parts.iter().map(height).sum()
        }
        _ => 1,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Block,
    Call,
    /// More of the block before.
    Rest,
}

/// A blank line parts blocks, except that calls of one line stand together.
#[derive(Clone, Copy, Default)]
struct Page {
    begun: bool,
    after_short_call: bool,
}

impl Page {
    fn add(&mut self, kind: Kind, block: Vec<Line>, lines: &mut Vec<Line>) {
        if block.is_empty() {
            return;
        }
        let joins = kind == Kind::Rest || (kind == Kind::Call && self.after_short_call);
        lines.extend((self.begun && !joins).then(Line::default));
        *self = Self { begun: true, after_short_call: kind == Kind::Call && block.len() == 1 };
        lines.extend(block);
    }

    fn add_entry(
        &mut self,
        state: &State,
        entry: &Entry,
        look: &RenderOptions,
        now: Millis,
        lines: &mut Vec<Line>,
    ) {
        let by_model = entry.block.as_call().is_some_and(|call| call.caller == Caller::Model);
        let kind = if by_model { Kind::Call } else { Kind::Block };
        self.add(kind, super::entry(state, entry, look, now), lines);
    }
}
