//! The scrubber: a session's past, on the whole screen. Moving only reads the log, and nothing runs again.
//!
//! A [`Scrubber`] turns keys and time into a position, and at last into a [`Choice`]. `view` draws it, and [`run`] is
//! the loop around the two. The caller carries the choice out.

mod event_loop;
mod files;
mod inspector;
pub mod keys;
mod moment;
mod player;
mod track;
mod view;

use omp_engine::request::Undo;
use omp_engine::state::Block;
use omp_engine::{Author, Millis, Seq, State, UserError};
use omp_replay::{Direction, Mark, Timeline};

use super::editor::Editor;
use super::tty::Size;
use omp_draw::RenderOptions;
use omp_text::Line;
use player::Player;

pub use event_loop::run;

/// What the scrubber was opened for, which decides where it starts and what Enter does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Replay,
    Fork,
    Rewind,
    /// To look at a subagent's conversation, from which nothing can be chosen.
    Watch,
}

/// What the user chose to go back to.
pub struct Choice {
    /// The conversation to go on from, unless only the files go back.
    pub then: Option<State>,
    /// The prompt that came next, to be edited.
    pub draft: String,
    /// What the user has seen and agreed to put back.
    pub files: Option<Undo>,
}

impl Choice {
    /// The draft for a fork, which hands back by itself a message that was still in the queue.
    pub fn fork_draft(&self) -> &str {
        let mut queue = self.then.iter().flat_map(|then| &then.queue);
        if queue.any(|queued| queued.message.text == self.draft) { "" } else { &self.draft }
    }
}

enum Mode {
    Moving,
    Searching(Box<Editor>),
    /// A page in place of the conversation, and the first of its rows that is shown.
    Reading(Vec<Line>, usize),
    /// Before files are put back, with the conversation or without.
    Confirming {
        conversation: bool,
    },
}

enum Outcome {
    Left,
    Chose(Box<Choice>),
}

/// The scrubber's state: a position in a timeline, and what is shown around it.
pub struct Scrubber {
    timeline: Timeline,
    purpose: Purpose,
    options: RenderOptions,
    size: Size,
    now: Millis,
    mode: Mode,
    player: Player,
    inspecting: bool,
    /// Rows of the conversation below the window.
    scroll: usize,
    query: String,
    is_live: bool,
    comparison: Option<files::Comparison>,
    /// Shown until the next key.
    remark: Option<String>,
    outcome: Option<Outcome>,
}

impl Scrubber {
    /// It starts at the timeline's position.
    pub fn new(timeline: Timeline, purpose: Purpose, options: RenderOptions, size: Size) -> Self {
        Self {
            remark: timeline.damage().map(ToString::to_string),
            is_live: false,
            comparison: None,
            timeline,
            purpose,
            options: RenderOptions {
                images: omp_draw::Images::Labels,
                width: size.columns,
                // The scrubber's keys are not rebound.
                unfold_key: "ctrl+o",
                ..options
            },
            size,
            now: 0,
            mode: Mode::Moving,
            player: Player::default(),
            inspecting: false,
            scroll: 0,
            query: String::new(),
            outcome: None,
        }
    }

    fn tick(&mut self, now: Millis) {
        self.now = now;
        let played = self.player.tick(&mut self.timeline, now);
        self.report(played);
    }

    /// Takes in what a live session has added. Whoever is at the end of a live session stays there.
    fn refresh(&mut self) -> Result<(), UserError> {
        let follows = self.seq() == self.timeline.end().seq && matches!(self.mode, Mode::Moving);
        // Asked first, so that the last reading comes after the owner's last write.
        self.is_live = self.timeline.folder().is_live();
        self.timeline.refresh()?;
        if follows { self.timeline.seek(Seq::MAX) } else { Ok(()) }
    }

    fn seq(&self) -> Seq {
        self.timeline.state().seq
    }

    fn go_to(&mut self, seq: Seq) -> Result<(), UserError> {
        self.player.pause();
        self.scroll = 0;
        self.timeline.seek(seq)
    }

    fn step(&mut self, events: i64) -> Result<(), UserError> {
        self.go_to(self.seq().saturating_add_signed(events))
    }

    /// Goes to the next or the previous turn. A replay stops at the ends of turns, which shows each one whole. A rewind
    /// or a fork stops at the prompts, which can be taken back.
    fn step_turn(&mut self, direction: Direction) -> Result<(), UserError> {
        let (here, end) = (self.seq(), self.timeline.end());
        let stop = match self.purpose {
            Purpose::Replay | Purpose::Watch => self.timeline.mark(Mark::TurnEnd, direction),
            Purpose::Fork | Purpose::Rewind => {
                let mut prompts = prompts(&self.timeline);
                match direction {
                    Direction::Forward => prompts.find(|seq| *seq > here),
                    Direction::Backward => prompts.rfind(|seq| *seq < here),
                }
            }
        };
        let first = prompts(&self.timeline).next().unwrap_or(1).min(here);
        self.go_to(stop.unwrap_or(if direction == Direction::Forward { end.seq } else { first }))
    }

    fn go_to_failure(&mut self, direction: Direction) -> Result<(), UserError> {
        let side = if direction == Direction::Forward { "after" } else { "before" };
        let none = || UserError::new(format!("nothing failed {side} this point"));
        self.go_to(self.timeline.mark(Mark::Failure, direction).ok_or_else(none)?)
    }

    fn search(&mut self, direction: Direction) -> Result<(), UserError> {
        if self.query.is_empty() {
            return Err(UserError::new("press / to say what to search for"));
        }
        let none = || UserError::new(format!("`{}` is not in this session", self.query));
        let found = self.timeline.search(&self.query, direction)?.ok_or_else(none)?;
        self.go_to(found)
    }

    fn toggle_play(&mut self) -> Result<(), UserError> {
        if self.player.clock().is_some() {
            self.player.pause();
            return Ok(());
        }
        let at_end = self.seq() == self.timeline.end().seq;
        let start = self.timeline.marks().first().map_or(1, |(seq, _)| *seq);
        self.go_to(if at_end { start } else { self.seq() })?;
        self.player.play(&self.timeline, self.now);
        Ok(())
    }

    /// The user's message, if the event at the position is one.
    fn current_prompt(&self) -> Option<&str> {
        match &self.timeline.state().entry(self.seq())?.block {
            Block::Message(message) if message.author == Author::User => Some(&message.text),
            _ => None,
        }
    }

    /// The event to go back to. At a prompt, it is the one before.
    fn target(&self) -> Seq {
        self.seq() - Seq::from(self.current_prompt().is_some())
    }

    fn choose(&mut self, conversation: bool, files: Option<Undo>) -> Result<(), UserError> {
        self.require_choice()?;
        let draft = self.current_prompt().unwrap_or_default().to_owned();
        let then = conversation.then(|| self.timeline.state_at(self.target())).transpose()?;
        self.outcome = Some(Outcome::Chose(Box::new(Choice { then, draft, files })));
        Ok(())
    }

    fn require_choice(&self) -> Result<(), UserError> {
        if self.purpose == Purpose::Watch {
            return Err(UserError::new("a subagent is only shown here").hint("press q to go back"));
        }
        Ok(())
    }

    fn report(&mut self, result: Result<(), UserError>) {
        if let Err(error) = result {
            self.remark = Some(error.with_hint());
        }
    }
}

/// The prompts of the current branch.
fn prompts(timeline: &Timeline) -> impl DoubleEndedIterator<Item = Seq> {
    let marks = timeline.marks().iter().filter(|(_, mark)| *mark == Mark::Prompt);
    marks.map(|(seq, _)| *seq).filter(|seq| timeline.end().is_on_branch(*seq))
}
