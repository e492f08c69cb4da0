//! A turn log as Hindsight's documents.
//!
//! Retaining under an id replaces what was there, so what an id stands for must never shrink. Turns are therefore
//! parted into stretches that share a project and are all, or none of them, to be sent unasked. No document spans two.

use std::collections::HashSet;
use std::ops::Range;

use omp_engine::mask::Masker;
use omp_engine::memory::text::{has_words, own_words, timestamp};
use omp_engine::memory::{Backend, Bank};
use omp_engine::{Millis, Seq};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::turn_log::{Origin, Turn, TurnLog};

const MIN_TRANSCRIPT_BYTES: usize = 10;

/// How a conversation is divided into documents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// One document that grows.
    #[default]
    FullSession,
    /// A document for every few turns.
    LastTurn,
}

/// The user's settings for what Hindsight is sent, and how often.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retention {
    pub mode: Mode,
    pub every_turns: usize,
    pub overlap_turns: usize,
    pub context: String,
}

/// How far into a log its turns and its notes have been sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marks {
    turns: Seq,
    notes: Seq,
}

impl Marks {
    /// The last event that anything was sent of.
    pub fn reach(self) -> Seq {
        self.turns.max(self.notes)
    }
}

/// Some turns or a note, which Hindsight keeps under one id.
#[derive(Debug)]
pub struct Document<'a> {
    pub origin: &'a Origin,
    /// It was recorded for Hindsight, so it may be sent without asking.
    pub automatic: bool,
    turn_log: &'a TurnLog,
    retention: &'a Retention,
    id: String,
    body: Body,
}

#[derive(Debug)]
enum Body {
    /// `is_whole`: no later turn of this run will join it.
    Turns {
        turns: Range<usize>,
        own_from: usize,
        is_whole: bool,
    },
    Note(usize),
}

/// One item of a retain request.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Item {
    pub content: String,
    context: String,
    pub document_id: String,
    timestamp: String,
    metadata: Metadata,
    #[serde(skip_serializing_if = "Option::is_none")]
    tags: Option<[String; 1]>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Metadata {
    session_id: String,
}

impl TurnLog {
    /// Every document of the session: the transcripts in order, and then the notes.
    pub fn documents<'a>(&'a self, retention: &'a Retention) -> Vec<Document<'a>> {
        let is_automatic = |turn: &Turn| turn.choice.feeds(Backend::Hindsight);
        let alike = |one: &Turn, next: &Turn| {
            one.origin.project == next.origin.project
                && is_automatic(one) == is_automatic(next)
                && self.ancestors_with(one.first).eq(self.ancestors_with(next.first))
        };
        let mut documents = Vec::new();
        let mut add = |origin, automatic, id, body| {
            documents.push(Document { origin, automatic, turn_log: self, retention, id, body });
        };
        let mut start = 0;
        for stretch in self.turns.chunk_by(alike) {
            let (first, end) = (&stretch[0], start + stretch.len());
            let mut from = start;
            for (turn, next) in stretch.iter().zip(start + 1..) {
                let is_whole = turn.ends_run || (next == end && end < self.turns.len());
                let is_full = next - from >= retention.every_turns;
                let (id, turns) = match retention.mode {
                    Mode::FullSession if next < end => continue,
                    Mode::FullSession if start == 0 => (self.id.clone(), start..end),
                    Mode::FullSession => (format!("{}-{}", self.id, first.first), start..end),
                    Mode::LastTurn if !(is_whole || is_full || next == end) => continue,
                    Mode::LastTurn => {
                        let with_overlap = from.saturating_sub(retention.overlap_turns).max(start);
                        (format!("{}-{}", self.id, turn.last), with_overlap..next)
                    }
                };
                let own_from = std::mem::replace(&mut from, next);
                add(
                    &turn.origin,
                    is_automatic(first),
                    id,
                    Body::Turns { turns, own_from, is_whole },
                );
            }
            start = end;
        }
        for (index, saved) in self.notes.iter().enumerate() {
            add(
                &saved.origin,
                !saved.is_imported,
                format!("{}-note-{}", saved.session, saved.seq),
                Body::Note(index),
            );
        }
        documents
    }
}

impl Document<'_> {
    pub fn is_note(&self) -> bool {
        matches!(self.body, Body::Note(_))
    }

    /// Whether a fork has it from one of `others`, which gives it to memory under an id of its own.
    pub fn is_from(&self, others: &HashSet<String>) -> bool {
        let event = match &self.body {
            Body::Turns { turns, .. } => self.turn_log.turns[turns.start].first,
            Body::Note(index) => self.turn_log.notes[*index].seq,
        };
        self.turn_log.ancestors_with(event).any(|id| others.contains(id))
    }

    /// Its turns that have not been sent.
    fn unsent(&self, sent: Marks) -> &[Turn] {
        let Body::Turns { turns, own_from, .. } = &self.body else { return &[] };
        let own = &self.turn_log.turns[*own_from..turns.end];
        &own[own.partition_point(|turn| turn.last <= sent.turns)..]
    }

    /// How many more turns it takes until it is due: 0 if it is, `None` if it has been sent or is never sent unasked.
    pub fn due_in(&self, sent: Marks) -> Option<usize> {
        match &self.body {
            _ if !self.automatic => None,
            Body::Note(index) => (self.turn_log.notes[*index].seq > sent.notes).then_some(0),
            Body::Turns { is_whole, turns, own_from } => match self.unsent(sent) {
                [] => None,
                unsent if *is_whole || unsent.iter().any(|turn| turn.ends_run) => Some(0),
                unsent => {
                    // A window's id names its last turn, so it waits until it is full.
                    let counted = match self.retention.mode {
                        Mode::FullSession => unsent.len(),
                        Mode::LastTurn => turns.end - own_from,
                    };
                    Some(self.retention.every_turns.saturating_sub(counted))
                }
            },
        }
    }

    /// The marks once it has been sent too.
    pub fn marks_after(&self, sent: Marks) -> Marks {
        match &self.body {
            Body::Turns { turns, .. } => {
                Marks { turns: self.turn_log.turns[turns.end - 1].last, ..sent }
            }
            Body::Note(index) => Marks { notes: self.turn_log.notes[*index].seq, ..sent },
        }
    }

    /// The document as it is sent, or `None` if it says too little to be worth keeping.
    pub fn item(&self, bank: &Bank, masker: &Masker) -> Option<Item> {
        let (content, context, at): (String, &str, Millis) = match &self.body {
            Body::Turns { turns, .. } => {
                let turns = &self.turn_log.turns[turns.clone()];
                (transcript(turns, masker)?, "", turns[0].at)
            }
            Body::Note(index) => {
                let saved = &self.turn_log.notes[*index];
                let content = masker.mask(&own_words(&saved.note.content)).into_owned();
                (Some(content).filter(|text| has_words(text))?, &saved.note.context, saved.at)
            }
        };
        Some(Item {
            content,
            context: masker
                .mask(if context.is_empty() { &self.retention.context } else { context })
                .into(),
            document_id: self.id.clone(),
            timestamp: timestamp(at).to_string(),
            metadata: Metadata { session_id: self.turn_log.id.clone() },
            tags: bank.tag.clone().map(|tag| [tag]),
        })
    }
}

fn transcript(turns: &[Turn], masker: &Masker) -> Option<String> {
    let speech: Vec<_> = turns.iter().flat_map(|turn| turn.speech(masker)).collect();
    let said: usize = speech.iter().map(|(_, text)| text.len()).sum();
    let marked = speech.iter().map(|(role, text)| format!("[role: {role}]\n{text}\n[{role}:end]"));
    (said >= MIN_TRANSCRIPT_BYTES).then(|| marked.collect::<Vec<_>>().join("\n\n"))
}
