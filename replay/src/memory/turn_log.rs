//! A session by turns, each with the project and the backend that it was recorded under.

use std::collections::HashSet;
use std::sync::Arc;

use omp_engine::mask::Masker;
use omp_engine::memory::text::{has_words, own_words, shortened};
use omp_engine::memory::{Choice, Note};
use omp_engine::state::{Block, Call, Entry, ReplyStatus};
use omp_engine::{Author, Caller, Event, Millis, Record, Seq, State};
use omp_store::{Damage, SessionFolder};

use crate::conversation;

/// The tools whose results say something of the project.
const INFORMATIVE_TOOLS: [&str; 4] = ["bash", "eval", "read", "grep"];
const MAX_RESULT_CHARACTERS: usize = 32_000;
/// Results that would have to be shorter than this are left out.
const MIN_RESULT_CHARACTERS: usize = 120;

/// What memory needs of a session: its turns and its notes.
#[derive(Debug, Default)]
pub struct TurnLog {
    pub id: String,
    /// The last event read.
    pub seq: Seq,
    pub(super) turns: Vec<Turn>,
    pub(super) notes: Vec<SavedNote>,
    /// The sessions that it was forked from, oldest first, each with the event at which it was left.
    ancestors: Vec<(String, Seq)>,
}

/// Whether a turn log keeps tool calls. They are most of a session's bytes, and only [`TurnLog::rollout`] has a use for
/// them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calls {
    Kept,
    LeftOut,
}

/// Where something was said.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// As it was known then. Empty if the log does not say.
    pub project: Arc<str>,
    pub cwd: Arc<str>,
}

#[derive(Debug, Default)]
pub(super) struct Turn {
    pub first: Seq,
    /// Its last event, not counting those with which a later process closed it.
    pub last: Seq,
    pub at: Millis,
    pub origin: Origin,
    pub choice: Choice,
    /// No other turn followed it in its process.
    pub ends_run: bool,
    entries: Vec<Arc<Entry>>,
}

#[derive(Debug)]
pub(super) struct SavedNote {
    /// Where it was saved, so that a fork has it under the same id as its parent.
    pub session: String,
    pub seq: Seq,
    pub at: Millis,
    pub origin: Origin,
    pub note: Note,
    pub is_imported: bool,
}

impl TurnLog {
    /// Reads a session's log, up to any damage. Unless the session `is_over`, a turn under way is left out.
    pub fn read(folder: &SessionFolder, is_over: bool, calls: Calls) -> (Self, Option<Damage>) {
        let mut damage = None;
        let records = folder.records(1).map_while(|it| it.map_err(|it| damage = Some(it)).ok());
        (Self::of(records, is_over, calls), damage)
    }

    /// As [`Self::read`], from records.
    pub fn of(records: impl IntoIterator<Item = Record>, is_over: bool, calls: Calls) -> Self {
        let (mut turn_log, mut state, mut origin) = <(Self, State, Origin)>::default();
        let mut entries = Vec::new();
        let mut keep = |entry: &Arc<Entry>| {
            if calls == Calls::Kept || entry.block.as_call().is_none() {
                entries.push(entry.clone());
            }
        };
        for record in records {
            let running = state.turn.as_ref().map(|turn| turn.seq);
            conversation::apply(&mut state, &record, &mut keep);
            turn_log.follow(record, running, &state, &mut origin);
        }
        for entry in &state.entries {
            keep(entry);
        }
        turn_log.seq = state.seq;
        if is_over {
            turn_log.end_run();
        } else if let Some(running) = &state.turn {
            turn_log.turns.pop_if(|turn| turn.first == running.seq && !turn.ends_run);
        }
        let mut entries = entries.into_iter().peekable();
        for turn in &mut turn_log.turns {
            while let Some(entry) = entries.next_if(|entry| entry.seq <= turn.last) {
                turn.entries.extend((entry.seq >= turn.first).then_some(entry));
            }
        }
        // Those are the turns that a rewind has left behind.
        turn_log.turns.retain(|turn| !turn.entries.is_empty());
        turn_log
    }

    /// Takes in one record. `running` is the turn that was under way before the record, which `state` now holds.
    fn follow(
        &mut self,
        Record { seq, at, event }: Record,
        running: Option<Seq>,
        state: &State,
        origin: &mut Origin,
    ) {
        match event {
            Event::SessionStarted { cwd, project, .. }
            | Event::SessionResumed { cwd, project, .. } => {
                *origin = Origin { project: project.into(), cwd: cwd.into() };
                self.end_run();
            }
            // The parent gives memory the turns that the two share.
            Event::SessionForked { .. } => {
                for turn in &mut self.turns {
                    turn.choice.automatic = false;
                }
                self.ancestors.push((self.id.clone(), seq));
                self.end_run();
            }
            // An export's choice of memory was made by whoever wrote it, so it is not this user's consent.
            Event::SessionImported { progress: None, .. } => {
                for turn in &mut self.turns {
                    turn.choice.automatic = false;
                }
                for note in &mut self.notes {
                    note.is_imported = true;
                }
            }
            Event::NoteRetained { note } => {
                let (session, origin) = (state.id.clone(), origin.clone());
                self.notes.push(SavedNote { session, seq, at, origin, note, is_imported: false });
            }
            _ => {}
        }
        if self.id != state.id {
            self.id.clone_from(&state.id);
        }
        let choice = state.memory.choice;
        if state.turn.as_ref().is_some_and(|turn| turn.seq == seq && turn.prompted) {
            let origin = origin.clone();
            self.turns.push(Turn { first: seq, last: seq, at, origin, choice, ..Turn::default() });
        } else if let Some(turn) = self.turns.last_mut()
            && running == Some(turn.first)
            && !turn.ends_run
        {
            turn.last = seq;
            turn.choice = choice;
        }
    }

    fn end_run(&mut self) {
        if let Some(turn) = self.turns.last_mut() {
            turn.ends_run = true;
        }
    }

    /// The sessions before this one whose logs hold the event too.
    pub(super) fn ancestors_with(&self, event: Seq) -> impl Iterator<Item = &str> {
        self.ancestors.iter().filter(move |(_, left)| event < *left).map(|(id, _)| id.as_str())
    }

    /// Where each turn was said, and under which backend, without those that a fork has from one of `others`.
    pub fn turns(&self, others: &HashSet<String>) -> impl Iterator<Item = (&Origin, Choice)> {
        let is_own = |turn: &&Turn| !self.ancestors_with(turn.first).any(|id| others.contains(id));
        self.turns.iter().filter(is_own).map(|turn| (&turn.origin, turn.choice))
    }

    /// What the `local` backend reads of the turns that are `wanted` (by their first event), within about `characters`.
    ///
    /// Notes and the conversation come first, and the results of tools share the room that is left.
    pub fn rollout(
        &self,
        is_ours: impl Fn(&Origin) -> bool,
        wanted: impl Fn(Seq, Choice) -> bool,
        characters: usize,
        masker: &Masker,
    ) -> String {
        let turns = self
            .turns
            .iter()
            .filter(|turn| wanted(turn.first, turn.choice) && is_ours(&turn.origin));
        let blocks: Vec<_> = turns.flat_map(|turn| &turn.entries).map(|it| &it.block).collect();
        let notes: Vec<_> = (self.notes.iter().filter(|saved| is_ours(&saved.origin)))
            .filter(|saved| !saved.is_imported || wanted(saved.seq, Choice::default()))
            .map(|saved| format!("saved note: {}", masker.mask(&saved.note.content)))
            .collect();
        let speech: Vec<_> = (blocks.iter())
            .map(|block| spoken(block, masker).map(|(role, text)| format!("{role}: {text}")))
            .collect();
        let taken: usize = speech.iter().flatten().chain(&notes).map(String::len).sum();
        let results = blocks.iter().filter_map(|block| informative_call(block)).count();
        let share = (characters.saturating_sub(taken) / results.max(1)).min(MAX_RESULT_CHARACTERS);
        let result = |block: &Block| {
            let call = informative_call(block).filter(|_| share >= MIN_RESULT_CHARACTERS)?;
            let text = format!("{} {}\n{}", call.name, call.arguments, own_words(&call.output));
            Some(format!(
                "tool: {}",
                shortened(&masker.mask(&text), share - MIN_RESULT_CHARACTERS / 2)
            ))
        };
        let parts = speech
            .into_iter()
            .zip(blocks)
            .filter_map(|(said, block)| said.or_else(|| result(block)));
        let conversation = parts.collect::<Vec<_>>().join("\n\n");
        let notes = shortened(&notes.join("\n\n"), characters / 2).into_owned();
        let conversation =
            shortened(&conversation, characters.saturating_sub(notes.chars().count()));
        format!("{conversation}\n\n{notes}").trim().to_owned()
    }
}

impl Turn {
    /// The text of the user and of the model, by role.
    pub fn speech(&self, masker: &Masker) -> impl Iterator<Item = (&'static str, String)> {
        self.entries.iter().filter_map(|entry| spoken(&entry.block, masker))
    }
}

fn spoken(block: &Block, masker: &Masker) -> Option<(&'static str, String)> {
    let (role, mut text) = match block {
        Block::Message(said) if said.author == Author::User => ("user", own_words(&said.text)),
        Block::Reply(reply)
            if !reply.is_summary && !matches!(reply.status, ReplyStatus::Failed(_)) =>
        {
            ("assistant", own_words(&reply.text()))
        }
        _ => return None,
    };
    masker.mask_in_place(&mut text);
    has_words(&text).then_some((role, text))
}

/// The block as a call whose result says something of the project. A reading of memory's own files is left out, or
/// memory would feed on itself.
fn informative_call(block: &Block) -> Option<&Call> {
    block.as_call().filter(|call| {
        call.caller == Caller::Model
            && INFORMATIVE_TOOLS.contains(&call.name.as_str())
            && !["memory://", "agent/memories/"].iter().any(|own| call.arguments.contains(own))
    })
}
