//! Finding the event at which some text appears, even if it came in several deltas.

use std::collections::HashMap;
use std::io;

use omp_engine::{Event, Record, Seq, UserError};
use serde_json::Value;

use super::{Timeline, temp_file_error};

/// Fields that hold nothing that a person has read.
const OPAQUE: [&str; 5] = ["type", "kind", "base64", "signature", "digest"];

/// Which way to look from the position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

impl Timeline {
    /// The nearest event that completes `text`, in any letter case. The search goes round the end.
    pub fn search(&self, text: &str, direction: Direction) -> Result<Option<Seq>, UserError> {
        let (here, count) = (self.state.seq, self.pages.count());
        let (start, wanted) = (self.pages.holding(here), text.to_lowercase());
        // The position's own page comes first and last, for the events on either side of it.
        for step in 0..=count {
            let is_beyond = |seq: &Seq| match direction {
                Direction::Forward => step > 0 || *seq > here,
                Direction::Backward => step > 0 || *seq < here,
            };
            let hits = |page| self.hits(page % count, &wanted).map_err(temp_file_error);
            let found = match direction {
                Direction::Forward => hits(start + step)?.into_iter().find(is_beyond),
                Direction::Backward => hits(start + count - step)?.into_iter().rfind(is_beyond),
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    fn hits(&self, page: usize, wanted: &str) -> io::Result<Vec<Seq>> {
        let mut finder = Finder { wanted, ends: HashMap::new() };
        if let Some(previous) = page.checked_sub(1) {
            let streamed = self.pages.joined(previous)?;
            for record in &streamed {
                finder.follows(&record.event);
            }
        }
        if finder.clone().hits(&self.pages.joined(page)?).is_empty() {
            return Ok(Vec::new());
        }
        Ok(finder.hits(&self.pages.whole(page)?))
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Stream {
    Part(u32),
    Call(Seq),
}

#[derive(Clone)]
struct Finder<'a> {
    wanted: &'a str,
    /// The last bytes of each text that is streaming: too few to hold a match, but they may begin one.
    ends: HashMap<Stream, String>,
}

impl Finder<'_> {
    fn hits(mut self, records: &[Record]) -> Vec<Seq> {
        let found = records.iter().filter(|Record { event, .. }| {
            self.follows(event).unwrap_or_else(|| match event {
                // The prompt and the tools' descriptions would match almost anything.
                Event::EpochStarted { .. } => false,
                _ => serde_json::to_value(event).is_ok_and(|fields| self.is_in(&fields)),
            })
        });
        found.map(|record| record.seq).collect()
    }

    /// For a delta, whether it completes a match.
    fn follows(&mut self, event: &Event) -> Option<bool> {
        let (stream, more) = match event {
            Event::PartExtended { part, text } => (Stream::Part(*part), text),
            Event::CallPrinted { call, text } => (Stream::Call(*call), text),
            Event::RequestStarted { .. } => {
                self.ends.retain(|stream, _| matches!(stream, Stream::Call(_)));
                return None;
            }
            _ => return None,
        };
        let text = self.ends.entry(stream).or_default();
        text.push_str(&more.to_lowercase());
        let is_found = text.contains(self.wanted);
        text.drain(..text.ceil_char_boundary((text.len() + 1).saturating_sub(self.wanted.len())));
        Some(is_found)
    }

    fn is_in(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => text.to_lowercase().contains(self.wanted),
            Value::Array(values) => values.iter().any(|value| self.is_in(value)),
            Value::Object(fields) => {
                fields.iter().any(|(name, value)| !OPAQUE.contains(&&**name) && self.is_in(value))
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => false,
        }
    }
}
