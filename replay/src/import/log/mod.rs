//! Another agent's conversation as the events that omp would have logged.
//!
//! Invariant: every turn ends and every call gets a result, whatever the file lacks, so the history can be sent.
//!
//! A reader always goes through its whole file. While it is in the part that an earlier import holds, the log is muted.

mod reply;
mod subagents;

use std::collections::{HashMap, HashSet};

use omp_engine::state::{Phase, SideCost};
use omp_engine::subagents::Parent;
use omp_engine::{
    Author, Caller, Event, FORMAT_VERSION, ImportProgress, Message, Millis, Outcome, PartKind,
    Record, Seq, Severity, State, Stop, TurnEnd, Usage, UserError,
};
use omp_store::SessionFolder;
use serde_json::Value;

pub use self::reply::Part;
use self::reply::{Reply, Sequel};
pub use self::subagents::Subagent;
use super::earlier::Earlier;
use super::{Change, Header, Importer, Sink};

const NO_RESULT: &str = "[The imported session has no result for this call.]";
const CONTINUED: &str = "The session went on in the agent that it was imported from.";

/// One session that is being converted.
pub struct Log<'a> {
    pub importer: &'a Importer<'a>,
    sink: Box<dyn Sink + 'a>,
    /// The first failure, after which nothing is written.
    failure: Option<UserError>,
    state: State,
    change: Change,
    /// How many sessions this one is a subagent of.
    depth: usize,
    /// The time of the reader's entry, and that of the last thing that was said or done.
    now: Millis,
    last_active: Millis,
    /// How much of the file an earlier import holds, until the reader is past that.
    muted_until: Option<u64>,
    /// Another agent's summary knows nothing of what the user did in omp, so it replaces nothing from here on.
    own_work: Option<Seq>,
    /// The calls that an earlier import found no result for.
    unanswered: HashSet<String>,
    /// The places that a compaction or a rewind may name, and the first that no compaction has dropped.
    marks: HashMap<String, Seq>,
    kept_from: Seq,
    reply: Option<Reply>,
    /// The id of the last reply that was written, and what it was charged.
    counted: (String, Usage),
    imported_subagents: HashSet<String>,
    /// The whole cost of subagents, until the log takes events.
    owed: Vec<SideCost>,
    pub title: Option<String>,
    /// How the turn ends, if nothing more comes.
    end: TurnEnd,
}

impl<'a> Log<'a> {
    pub fn create(
        importer: &'a Importer<'a>,
        id: &str,
        header: &Header,
        depth: usize,
    ) -> Result<Self, UserError> {
        let mut log = Self::new(importer, importer.destination.create(id)?, header, depth);
        let (id, cwd) = (id.to_owned(), header.cwd.clone());
        log.add(Event::SessionStarted {
            format: FORMAT_VERSION,
            id,
            cwd,
            project: String::new(),
            added_folders: Vec::new(),
        });
        Ok(log)
    }

    pub fn extend(
        importer: &'a Importer<'a>,
        folder: &SessionFolder,
        header: &Header,
        depth: usize,
    ) -> Result<Self, UserError> {
        let sink = importer.destination.extend(folder)?;
        // Only now is it sure that nobody adds to it.
        let Earlier { state, imports, own_work } = Earlier::read(folder)?;
        if !state.is_idle() {
            let id = folder.id();
            return Err(UserError::new(format!(
                "session {id} was cut off in the middle of a turn"
            ))
            .hint(format!("open it once with `omp --resume {id}`, then import again")));
        }
        let muted_until = imports.last().map(|progress| progress.bytes);
        let log = Self::new(importer, sink, header, depth);
        Ok(Self { state, change: Change::Unchanged, muted_until, own_work, ..log })
    }

    fn new(
        importer: &'a Importer<'a>,
        sink: Box<dyn Sink + 'a>,
        header: &Header,
        depth: usize,
    ) -> Self {
        Self {
            importer,
            sink,
            failure: None,
            state: State::default(),
            change: Change::Created,
            depth,
            now: header.started_at,
            last_active: header.started_at,
            muted_until: None,
            own_work: None,
            unanswered: HashSet::new(),
            marks: HashMap::new(),
            kept_from: 0,
            reply: None,
            counted: Default::default(),
            imported_subagents: HashSet::new(),
            owed: Vec::new(),
            title: None,
            end: TurnEnd::Done,
        }
    }

    /// Moves on to the entry that ends at `position` and has the time `at`.
    pub fn advance(&mut self, position: u64, at: Millis) -> Result<(), UserError> {
        if self.muted_until.is_some_and(|until| position > until) {
            self.unmute();
        }
        self.now = self.now.max(at);
        self.failure.clone().map_or(Ok(()), Err)
    }

    pub fn now(&self) -> Millis {
        self.now
    }

    fn unmute(&mut self) {
        self.end_turn();
        self.muted_until = None;
    }

    pub fn finish(
        mut self,
        progress: ImportProgress,
        parent: Option<Parent>,
    ) -> Result<(Change, State), UserError> {
        self.unmute();
        self.pay_for_subagents();
        self.now = self.last_active;
        if let Some(title) = self.title.take().filter(|_| !self.state.named) {
            self.add(Event::Renamed { title });
        }
        if self.change != Change::Unchanged {
            let (id, progress) = (self.state.id.clone(), Some(progress));
            self.add(Event::SessionImported { id, progress });
            if let Some(parent) = parent {
                self.add(Event::SessionAdopted { parent });
            }
        }
        self.failure.map_or(Ok(()), Err)?;
        self.sink.finish(&self.state)?;
        Ok((self.change, self.state))
    }

    /// Writes an event at the time of the last thing that was done.
    fn write(&mut self, mut event: Event) {
        if self.muted_until.is_some() || self.failure.is_some() {
            return;
        }
        if self.change == Change::Unchanged {
            self.change = Change::Continued;
            if self.own_work.is_some() {
                self.write(Event::Noticed { severity: Severity::Info, text: CONTINUED.into() });
            }
        }
        self.importer.surroundings.masker.mask_event(&mut event);
        let record = Record { seq: self.state.seq + 1, at: self.last_active, event };
        super::apply(&mut self.state, &record);
        self.failure = self.sink.push(record).err();
    }

    /// Writes an event at the time of the reader's entry.
    pub fn add(&mut self, event: Event) {
        self.write_reply();
        self.last_active = self.now;
        self.write(event);
    }

    pub fn notice(&mut self, severity: Severity, text: &str) {
        if !text.trim().is_empty() {
            self.add(Event::Noticed { severity, text: text.trim().into() });
        }
    }

    /// A message from the user starts a turn, unless the model is at work.
    pub fn say(&mut self, message: Message) {
        if message.is_empty() {
            return;
        }
        if message.author == Author::Omp {
            return self.follow(Sequel::Message(message));
        }
        self.end_turn_if_over();
        self.add(Event::MessageAdded { message });
    }

    /// The turn was cancelled, or has failed.
    pub fn cut_short(&mut self, mut end: TurnEnd) {
        if let TurnEnd::Failed { error } = &mut end {
            self.importer.surroundings.masker.mask_in_place(&mut error.message);
        }
        self.write_reply();
        (self.end, self.last_active) = (end, self.now);
    }

    /// A command that the user ran.
    pub fn own_call(&mut self, name: &str, arguments: &Value, shared: bool, end: (Outcome, &str)) {
        self.end_turn_if_over();
        let (caller, arguments) = (Caller::User { shared }, arguments.to_string());
        self.add(Event::CallIssued { caller, name: name.into(), arguments });
        self.add(Event::call_finished(self.state.seq, end.0, end.1));
    }

    /// Gives a name to the place before whatever comes next.
    pub fn mark(&mut self, name: &str) {
        self.write_reply();
        // An earlier import's places are not known, so all of it counts as one.
        let seq = if self.muted_until.is_some() { 0 } else { self.state.seq + 1 };
        self.marks.insert(name.into(), seq);
    }

    /// Goes back to a mark, if that is still in the conversation and this import wrote it.
    pub fn rewind(&mut self, mark: &str) {
        if let Some(&before) = self.marks.get(mark).filter(|seq| **seq > self.kept_from) {
            self.end_turn();
            self.add(Event::Rewound { before });
        }
    }

    /// The summary takes the place of all before the mark `kept`, or of everything.
    pub fn compact(&mut self, summary: String, kept: Option<&str>) {
        let usage = self.take_unspoken_usage();
        self.end_turn_if_over();
        self.close_calls();
        let kept = kept.and_then(|mark| self.marks.get(mark).copied());
        let keep_from = kept.unwrap_or(self.state.seq + 1).min(self.own_work.unwrap_or(Seq::MAX));
        self.kept_from = if self.muted_until.is_some() { 0 } else { keep_from };
        self.add(Event::CompactionRequested { focus: String::new() });
        self.write(Event::CompactionStarted { keep_from });
        self.write(Event::PieceChosen { until: 0 });
        self.start_request();
        self.write_part(0, PartKind::Text, self.masked(summary));
        self.write(Event::ReplyEnded { stop: Stop::Done, usage });
        self.write(Event::Compacted);
    }

    fn is_answered(&self) -> bool {
        self.state.turn.as_ref().is_some_and(|turn| turn.phase == Phase::Answered)
    }

    fn end_turn_if_over(&mut self) {
        self.write_reply();
        if self.is_answered() || self.end != TurnEnd::Done {
            self.end_turn();
        }
    }

    fn end_turn(&mut self) {
        self.write_reply();
        self.close_calls();
        let end = std::mem::replace(&mut self.end, TurnEnd::Done);
        if self.state.turn.is_some() {
            self.write(Event::TurnEnded { end });
        }
    }

    fn close_calls(&mut self) {
        for call in self.state.open_calls.clone() {
            self.write(Event::call_finished(call, Outcome::Unknown, NO_RESULT));
        }
    }

    /// Another agent's model has seen secrets in clear, so its words are masked too.
    fn masked(&self, mut text: String) -> String {
        self.importer.surroundings.masker.mask_in_place(&mut text);
        text
    }
}
