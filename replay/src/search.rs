//! Finding sessions by what was said in them.
//!
//! A log is mostly deltas, thinking and sled's spare copies, so each closed session's words are cached.

use omp_engine::state::{Block, Entry, FOLD_VERSION};
use omp_engine::{Author, Seq, TurnEnd, UserError, arguments};
use omp_store::{Damage, Listing, SessionFolder, Store};
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{conversation, in_order};

const CACHE: &str = "transcript";
/// More words than this come mostly from tools, and their cache would be nearly as large as the log.
const MAX_CACHED_BYTES: usize = 2 << 20;
/// Of an excerpt, on either side of the match.
const CONTEXT_BYTES: usize = 40;

/// What a session says, without the model's thinking.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Words {
    pub passages: Vec<Passage>,
    /// How the last turn ended. One that never did counts as crashed.
    pub last_end: Option<TurnEnd>,
}

/// The text of one message, reply or call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub seq: Seq,
    pub by: Speaker,
    pub text: String,
}

/// Who a passage is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    User,
    Assistant,
    Tool,
}

impl Words {
    /// Reads a session's words: from the cache if it is of this very event and fold, else from as much of the log as
    /// can be read. A very long session has no cache, and may leave out the passages that are not `wanted`.
    pub fn of(
        folder: &SessionFolder,
        listing: &Listing,
        wanted: impl Fn(&Passage) -> bool,
    ) -> (Self, Option<Damage>) {
        let key = (FOLD_VERSION, listing.meta.seq);
        match folder.read_cache::<((u32, Seq), Self)>(CACHE) {
            Some((cached, words)) if cached == key && !listing.live => return (words, None),
            _ => {}
        }
        let (mut passages, mut bytes) = (Vec::new(), 0);
        let (state, damage) = conversation::read(folder, |entry| {
            passages.extend(passage(entry).filter(|passage| {
                bytes += passage.text.len();
                bytes <= MAX_CACHED_BYTES || wanted(passage)
            }));
        });
        let last_end = state.turn.map(|_| TurnEnd::Crashed).or(state.last_end);
        let words = Self { passages, last_end };
        if damage.is_none() && !listing.live && bytes <= MAX_CACHED_BYTES {
            folder.write_cache(CACHE, &(key, &words));
        }
        (words, damage)
    }
}

fn passage(entry: &Entry) -> Option<Passage> {
    let (by, text) = match &entry.block {
        Block::Message(message) if message.author == Author::User => {
            (Speaker::User, message.text.clone())
        }
        Block::Reply(reply) if !reply.is_summary => (Speaker::Assistant, reply.text()),
        Block::Call(call) => {
            let mut text = String::new();
            add_strings(&arguments::parse(&call.arguments).unwrap_or_default().into(), &mut text);
            (Speaker::Tool, text + &call.output)
        }
        _ => return None,
    };
    (!text.is_empty()).then_some(Passage { seq: entry.seq, by, text })
}

fn add_strings(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => text.extend([string, "\n"]),
        Value::Array(items) => {
            for item in items {
                add_strings(item, text);
            }
        }
        Value::Object(fields) => fields.values().for_each(|field| add_strings(field, text)),
        _ => {}
    }
}

/// A session that matches a search.
#[derive(Debug)]
pub struct Hit {
    pub listing: Listing,
    /// How many passages match. None do if only the title does.
    pub matches: usize,
    /// A line's worth of the first prompt that matches, else of a reply, else of a call.
    pub excerpt: Option<Passage>,
}

/// The result of a search.
#[derive(Debug, Default)]
pub struct Found {
    /// Newest first.
    pub hits: Vec<Hit>,
    /// These sessions were searched only up to their damage.
    pub damage: Vec<Damage>,
}

/// Finds the sessions that hold a phrase. Letter case and the kind of white space do not matter.
pub fn search(store: &Store, phrase: &str) -> Result<Found, UserError> {
    let words: Vec<_> = phrase.split_whitespace().map(regex::escape).collect();
    let pattern = RegexBuilder::new(&words.join(r"\s+")).case_insensitive(true).build();
    let pattern = pattern.ok().filter(|_| !words.is_empty()).ok_or_else(|| {
        UserError::usage("the text to search for is empty or too long").hint("give a few words")
    })?;
    let search_one = |listing: &Listing| {
        let matches = |passage: &Passage| pattern.is_match(&passage.text);
        let (words, damage) = Words::of(&store.folder(&listing.id), listing, matches);
        let matching: Vec<_> = words.passages.iter().filter(|it| matches(it)).collect();
        let best = matching.iter().min_by_key(|passage| passage.by);
        let hit = (best.is_some() || pattern.is_match(&listing.meta.title)).then(|| Hit {
            listing: listing.clone(),
            matches: matching.len(),
            excerpt: best.and_then(|passage| excerpt(passage, &pattern)),
        });
        (hit, damage)
    };
    let mut found = Found::default();
    in_order(&store.try_list()?, search_one, |_, (hit, damage)| {
        found.hits.extend(hit);
        found.damage.extend(damage);
        Ok::<_, UserError>(())
    })?;
    Ok(found)
}

fn excerpt(Passage { seq, by, text }: &Passage, pattern: &Regex) -> Option<Passage> {
    let found = pattern.find(text)?;
    let start = text.floor_char_boundary(found.start().saturating_sub(CONTEXT_BYTES));
    let end = text.ceil_char_boundary(found.end() + CONTEXT_BYTES);
    let dots = |is_cut| if is_cut { "…" } else { "" };
    let line = text[start..end].split_whitespace().collect::<Vec<_>>().join(" ");
    let text = format!("{}{line}{}", dots(start > 0), dots(end < text.trim_end().len()));
    Some(Passage { seq: *seq, by: *by, text })
}
