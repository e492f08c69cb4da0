//! The deltas of a reply, gathered until they are taken.
//!
//! Invariant: parts are numbered as they start, each ends at most once, and what one part gains between two takes is
//! one delta wherever nothing came in between.

use crate::{Delta, Failure, FailureKind, PartKind, Stop, Usage};

const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_PARTS: usize = 4_096;

/// A reply in the making, which every protocol's reader writes to.
#[derive(Default)]
pub(super) struct ReplyBuilder {
    pub deltas: Vec<Delta>,
    pub usage: Usage,
    /// The usage that has been passed on.
    told: Usage,
    /// Why the reply ends, once the server has said. The terminal event may still be to come.
    pub stop: Option<Stop>,
    pub finished: bool,
    /// The token with which the server wants to be asked for the reply's next segment.
    pub continuation: Option<String>,
    /// The output tokens of the segments before this one.
    pub earlier_output: u64,
    /// All that the reply has brought so far. It stands still while a server only pings.
    pub size: usize,
    ended: Vec<bool>,
}

impl ReplyBuilder {
    /// Starts a part, and returns its number.
    pub fn start(&mut self, kind: PartKind) -> u32 {
        let part = self.ended.len() as u32;
        self.size += 1;
        if let PartKind::Call { id, name } = &kind {
            self.size += id.len() + name.len();
        }
        self.ended.push(false);
        self.deltas.push(Delta::Started { part, kind });
        part
    }

    pub fn start_call(&mut self, id: &str, name: &str) -> u32 {
        self.start(PartKind::Call { id: id.into(), name: name.into() })
    }

    pub fn extend(&mut self, part: u32, more: &str) {
        self.size += more.len();
        match self.deltas.last_mut() {
            Some(Delta::Extended { part: last, text }) if *last == part => text.push_str(more),
            _ if more.is_empty() => {}
            _ => self.deltas.push(Delta::Extended { part, text: more.into() }),
        }
    }

    pub fn end(&mut self, part: u32, signature: Option<String>) {
        if !std::mem::replace(&mut self.ended[part as usize], true) {
            self.size += 1 + signature.as_ref().map_or(0, String::len);
            self.deltas.push(Delta::Ended { part, signature });
        }
    }

    /// Passes on the usage so far, unless that is known.
    pub fn report_usage(&mut self) {
        if std::mem::replace(&mut self.told, self.usage) != self.usage {
            self.deltas.push(Delta::Counted { usage: self.usage });
        }
    }

    /// Takes the deltas that have gathered. The prompt's count is told in case the reply is stopped. Some servers count
    /// the output anew in every event, which would double the log.
    pub fn take(&mut self) -> Vec<Delta> {
        if !self.finished && self.stop.is_none() && self.usage.prompt() != self.told.prompt() {
            self.report_usage();
        }
        std::mem::take(&mut self.deltas)
    }

    pub fn is_empty(&self) -> bool {
        self.ended.is_empty()
    }

    pub fn finish(&mut self) {
        self.finished = true;
        self.deltas
            .push(Delta::Finished { stop: self.stop.unwrap_or(Stop::Done), usage: self.usage });
    }

    /// Fails a reply that has grown too large, or has too many parts.
    pub fn check_limits(&self) -> Result<(), Failure> {
        self.check_limits_with(self.ended.len())
    }

    /// As [`Self::check_limits`], for a reader that knows of more `parts` than have started.
    pub fn check_limits_with(&self, parts: usize) -> Result<(), Failure> {
        let limit = if self.size > MAX_REPLY_BYTES {
            format!("{} MiB", MAX_REPLY_BYTES >> 20)
        } else if parts > MAX_PARTS {
            format!("{MAX_PARTS} parts")
        } else {
            return Ok(());
        };
        Err(Failure::new(FailureKind::Rejected, format!("the reply grew past {limit}")))
    }
}
