//! The scrubber's keys. The help and the manual are made from the same table.

use crossterm::event::KeyEvent;
use omp_engine::UserError;
use omp_replay::Direction::{Backward, Forward};

use super::{Mode, Outcome, Scrubber, inspector};
use crate::terminal::chord;
use crate::terminal::panels::table;
use omp_text::Line;

/// How many leaps cross the whole session.
const LEAPS: u64 = 50;

type Action = fn(&mut Scrubber) -> Result<(), UserError>;

#[rustfmt::skip]
pub const BINDINGS: &[(&str, &str, Action)] = &[
    ("left h", "Go to the previous event", |it| it.step(-1)),
    ("right l", "Go to the next event", |it| it.step(1)),
    ("shift+left H", "Leap back a fiftieth of the session", |it| it.step(-it.leap())),
    ("shift+right L", "Leap ahead a fiftieth of the session", |it| it.step(it.leap())),
    ("up k", "Go to the previous turn", |it| it.step_turn(Backward)),
    ("down j", "Go to the next turn", |it| it.step_turn(Forward)),
    ("home g", "Go to the first event", |it| it.go_to(1)),
    ("end G", "Go to the last event", |it| it.go_to(u64::MAX)),
    ("space", "Play at the recorded pace, or pause", Scrubber::toggle_play),
    ("+ =", "Play faster, up to 64x", |it| it.change(|it| it.player.change_speed(1))),
    ("-", "Play slower", |it| it.change(|it| it.player.change_speed(-1))),
    ("f", "Go to the next failure or refusal", |it| it.go_to_failure(Forward)),
    ("F", "Go to the previous failure or refusal", |it| it.go_to_failure(Backward)),
    ("/", "Search, or go to an event with #NUMBER", |it| it.enter(Mode::Searching(Box::default()))),
    ("n", "Go to the next match", |it| it.search(Forward)),
    ("N", "Go to the previous match", |it| it.search(Backward)),
    ("i", "Show or hide the event's timing, cost and approval", |it| it.change(|it| it.inspecting ^= true)),
    ("e", "Read the whole event", Scrubber::read_event),
    ("m", "Read the model's request", Scrubber::read_request),
    ("pageup", "Scroll up", |it| it.change(|it| it.scroll += it.size.rows / 2)),
    ("pagedown", "Scroll down", |it| it.change(|it| it.scroll = it.scroll.saturating_sub(it.size.rows / 2))),
    ("ctrl+t", "Hide or show thinking", |it| it.change(|it| it.options.hide_thinking ^= true)),
    ("ctrl+o", "Unfold or fold tool output", |it| it.change(|it| it.options.expanded ^= true)),
    ("enter", "Continue from here. At a prompt, edit that prompt", |it| it.choose(true, None)),
    ("r", "Continue from here, and put the files back as they were", |it| it.ask_to_restore(true)),
    ("u", "Put the files back, and keep the conversation", |it| it.ask_to_restore(false)),
    ("?", "Show these keys", Scrubber::read_keys),
    ("q esc ctrl+c", "Leave", |it| it.change(|it| it.outcome = Some(Outcome::Left))),
];

impl Scrubber {
    pub fn key(&mut self, key: KeyEvent) {
        self.remark = None;
        let is = |names: &str| chord::is(key, names);
        let page = self.size.rows.saturating_sub(2);
        let result = match &mut self.mode {
            Mode::Moving => match BINDINGS.iter().find(|(names, ..)| is(names)) {
                Some((.., action)) => action(self),
                None => Ok(()),
            },
            &mut Mode::Confirming { conversation } => self.confirm(key, conversation),
            Mode::Searching(_) | Mode::Reading(..) if is("esc ctrl+c") => self.enter(Mode::Moving),
            Mode::Searching(editor) if is("enter") => {
                let typed = editor.text();
                self.seek_typed(typed)
            }
            Mode::Searching(editor) => {
                editor.key(key, self.size.columns);
                Ok(())
            }
            Mode::Reading(..) if is("q enter e m ?") => self.enter(Mode::Moving),
            Mode::Reading(lines, first) => {
                let wanted = match key {
                    _ if is("up k") => first.saturating_sub(1),
                    _ if is("down j") => *first + 1,
                    _ if is("pageup b") => first.saturating_sub(page),
                    _ if is("pagedown space") => *first + page,
                    _ if is("home g") => 0,
                    _ if is("end G") => usize::MAX,
                    _ => *first,
                };
                *first = wanted.min(lines.len().saturating_sub(page));
                Ok(())
            }
        };
        self.report(result);
    }

    /// Adds a paste to the search. It is never taken for keys.
    pub(super) fn paste(&mut self, text: &str) {
        if let Mode::Searching(editor) = &mut self.mode {
            editor.insert(text.lines().next().unwrap_or_default());
        }
    }

    fn change(&mut self, change: impl FnOnce(&mut Self)) -> Result<(), UserError> {
        change(self);
        Ok(())
    }

    fn enter(&mut self, mode: Mode) -> Result<(), UserError> {
        self.player.pause();
        self.change(|it| it.mode = mode)
    }

    fn leap(&self) -> i64 {
        (self.timeline.end().seq / LEAPS).max(10) as i64
    }

    fn seek_typed(&mut self, typed: String) -> Result<(), UserError> {
        self.mode = Mode::Moving;
        if let Some(seq) = typed.strip_prefix('#').and_then(|number| number.trim().parse().ok()) {
            return self.go_to(seq);
        }
        if !typed.is_empty() {
            self.query = typed;
        }
        self.search(Forward)
    }

    fn read(&mut self, lines: impl IntoIterator<Item = Line>) -> Result<(), UserError> {
        let rows = lines.into_iter().flat_map(|line| line.chop(self.size.columns)).collect();
        self.enter(Mode::Reading(rows, 0))
    }

    fn read_event(&mut self) -> Result<(), UserError> {
        let record = serde_json::to_string_pretty(self.timeline.record()).unwrap_or_default();
        self.read(record.lines().map(Line::plain))
    }

    fn read_request(&mut self) -> Result<(), UserError> {
        let page = inspector::request_page(&mut self.timeline, &self.options)?;
        self.read(page)
    }

    fn read_keys(&mut self) -> Result<(), UserError> {
        let keys: Vec<_> =
            BINDINGS.iter().map(|(names, about, _)| (names.replace(' ', ", "), about)).collect();
        self.read(table(&keys, &self.options.theme, self.size.columns))
    }
}
