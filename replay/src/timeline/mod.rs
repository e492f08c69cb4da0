//! A log that can be entered at any event: the state there is a few milliseconds away, however long the log is.
//!
//! One pass copies the records into [`pages`] on disk, and keeps some of the states that it goes through. A move folds
//! from the nearest of those.
//!
//! Invariant: memory holds one page, a bounded number of states, and a few numbers for each page and each mark.

mod pages;
mod search;

use std::io;

use omp_engine::{Event, Millis, Outcome, Record, Seq, State, TurnEnd, UserError};
use omp_store::{Damage, SessionFolder, Stamp};

use pages::Pages;
pub use search::Direction;

const MAX_CHECKPOINTS: usize = 128;
/// About how many records are folded between two checkpoints, until there are too many of those.
const FIRST_SPACING: u64 = 1024;

/// A kind of event that the user can jump to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The message that began a turn.
    Prompt,
    TurnEnd,
    Failure,
}

/// A position in a log, with the state at that event.
pub struct Timeline {
    folder: SessionFolder,
    pages: Pages,
    /// States at the ends of pages, in order. The first is the empty one.
    checkpoints: Vec<State>,
    spacing: u64,
    since_checkpoint: u64,
    marks: Vec<(Seq, Mark)>,
    end: State,
    damage: Option<Damage>,
    /// The log's stamp before the last reading, and before the one before that.
    stamps: [Option<Stamp>; 2],
    /// The page that the position is in, and the state before it.
    page: Vec<Record>,
    before_page: State,
    state: State,
}

impl Timeline {
    /// Reads the log up to any damage, and stands at its end.
    pub fn open(folder: &SessionFolder) -> Result<Self, UserError> {
        let mut timeline = Self {
            folder: folder.clone(),
            pages: Pages::new().map_err(temp_file_error)?,
            checkpoints: vec![State::default()],
            spacing: FIRST_SPACING,
            since_checkpoint: 0,
            marks: Vec::new(),
            end: State::default(),
            damage: None,
            stamps: [None; 2],
            page: Vec::new(),
            before_page: State::default(),
            state: State::default(),
        };
        timeline.read_on().map_err(temp_file_error)?;
        if timeline.end.seq == 0 {
            let empty = || UserError::new("nothing has happened in this session yet");
            return Err(timeline.damage.map_or_else(empty, Into::into));
        }
        timeline.seek(Seq::MAX)?;
        Ok(timeline)
    }

    /// Takes in what a live session has added. The position stays.
    pub fn refresh(&mut self) -> Result<(), UserError> {
        // File times are coarse, so a write can hide behind the stamp of the one before.
        let is_settled = self.stamps == [self.folder.stamp(); 2];
        if is_settled || self.damage.is_some() {
            Ok(())
        } else {
            self.read_on().map_err(temp_file_error)
        }
    }

    pub fn folder(&self) -> &SessionFolder {
        &self.folder
    }

    /// The state after the event at the position.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// The event at the position.
    pub fn record(&self) -> &Record {
        &self.page[(self.state.seq - self.before_page.seq - 1) as usize]
    }

    /// When the event `seq` happened, if it is at the position or beside it.
    pub fn time_of(&self, seq: Seq) -> Option<Millis> {
        let in_page = seq.checked_sub(self.before_page.seq + 1).map(|index| index as usize);
        match in_page.map(|index| self.page.get(index)) {
            Some(Some(record)) => Some(record.at),
            Some(None) => self.pages.starting_at(seq),
            None => (seq > 0 && seq == self.before_page.seq).then_some(self.before_page.updated_at),
        }
    }

    /// The state after the last event.
    pub fn end(&self) -> &State {
        &self.end
    }

    /// Why the timeline ends before the log does.
    pub fn damage(&self) -> Option<&Damage> {
        self.damage.as_ref()
    }

    /// The marked events, in order.
    pub fn marks(&self) -> &[(Seq, Mark)] {
        &self.marks
    }

    /// The nearest mark of this kind, not counting one at the position.
    pub fn mark(&self, kind: Mark, direction: Direction) -> Option<Seq> {
        let (here, mut marks) = (self.state.seq, self.marks.iter());
        let found = match direction {
            Direction::Forward => marks.find(|(seq, mark)| *mark == kind && *seq > here),
            Direction::Backward => marks.rfind(|(seq, mark)| *mark == kind && *seq < here),
        };
        found.map(|(seq, _)| *seq)
    }

    /// Moves to an event, or to the nearest that there is.
    pub fn seek(&mut self, seq: Seq) -> Result<(), UserError> {
        let seq = seq.clamp(1, self.end.seq);
        let page_end = self.before_page.seq + self.page.len() as Seq;
        if seq <= self.before_page.seq || seq > page_end {
            self.turn_to(self.pages.holding(seq)).map_err(temp_file_error)?;
        } else if seq < self.state.seq {
            self.state = self.before_page.clone();
        }
        let place = |seq: Seq| (seq - self.before_page.seq) as usize;
        for record in &self.page[place(self.state.seq)..place(seq)] {
            self.state.apply(record);
        }
        Ok(())
    }

    /// The state after any event, or the empty one for 0. The position stays.
    pub fn state_at(&mut self, seq: Seq) -> Result<State, UserError> {
        let here = self.state.seq;
        self.seek(seq)?;
        let state = if seq == 0 { State::default() } else { self.state.clone() };
        self.seek(here).map(|()| state)
    }

    fn turn_to(&mut self, page: usize) -> io::Result<()> {
        let first = self.pages.first_seq(page);
        let earlier = self.checkpoints.partition_point(|state| state.seq < first);
        let nearest = match &self.checkpoints[earlier - 1] {
            checkpoint if (checkpoint.seq..first).contains(&self.before_page.seq) => {
                &self.before_page
            }
            checkpoint => checkpoint,
        };
        let mut state = nearest.clone();
        for between in self.pages.holding(state.seq + 1)..page {
            for record in &self.pages.joined(between)? {
                state.apply(record);
            }
        }
        self.page = self.pages.whole(page)?;
        self.before_page = state.clone();
        self.state = state;
        Ok(())
    }

    fn read_on(&mut self) -> io::Result<()> {
        self.stamps = [self.folder.stamp(), self.stamps[0]];
        for record in self.folder.records(self.end.seq + 1) {
            let Ok(record) = record.map_err(|damage| self.damage = Some(damage)) else { break };
            self.end.apply(&record);
            self.marks.extend(marks(&record, &self.end).map(|mark| (record.seq, mark)));
            if self.pages.add(record)? {
                self.end_page()?;
            }
        }
        self.end_page()
    }

    fn end_page(&mut self) -> io::Result<()> {
        self.since_checkpoint += self.pages.end_page()?;
        if self.since_checkpoint >= self.spacing {
            self.checkpoints.push(self.end.clone());
            self.since_checkpoint = 0;
        }
        if self.checkpoints.len() > MAX_CHECKPOINTS {
            self.checkpoints = self.checkpoints.drain(..).step_by(2).collect();
            self.spacing *= 2;
        }
        Ok(())
    }
}

/// `state` holds the record.
fn marks(record: &Record, state: &State) -> impl Iterator<Item = Mark> + use<> {
    use Outcome::{Failed, Refused, Unapproved, Unknown};
    let is_failure = matches!(
        record.event,
        Event::ReplyFailed { .. }
            | Event::CallFinished { outcome: Failed | Refused | Unapproved | Unknown, .. }
            | Event::TurnEnded { end: TurnEnd::Failed { .. } | TurnEnd::Crashed }
    );
    let is_prompt = state.turn.as_ref().is_some_and(|turn| turn.prompted && turn.seq == record.seq);
    let is_end = matches!(record.event, Event::TurnEnded { .. });
    let found = [(is_prompt, Mark::Prompt), (is_end, Mark::TurnEnd), (is_failure, Mark::Failure)];
    found.into_iter().filter_map(|(holds, mark)| holds.then_some(mark))
}

fn temp_file_error(error: io::Error) -> UserError {
    UserError::new(format!("cannot keep a working copy of the log: {error}"))
        .hint("set TMPDIR to a folder with room for one")
}
