//! A session's records in order: up to a chosen event, to the end, or on as the session goes on.

use std::time::Duration;

use omp_engine::{Record, Seq, UserError};
use omp_store::{Damage, Records, SessionFolder, Stamp};

const POLL: Duration = Duration::from_millis(40);

/// An iterator over a session's records that can wait for a live session to add more.
#[derive(Debug)]
pub struct Playback {
    folder: SessionFolder,
    records: Records,
    /// The last record given.
    seq: Seq,
    until: Seq,
    /// The log's stamp before the last reading, and before the one before that. File times are coarse, so a write can
    /// hide behind the stamp of the one before.
    stamps: [Option<Stamp>; 2],
    has_read_the_end: bool,
}

impl Playback {
    /// A playback that stops after the event `until`, and reads nothing beyond it.
    pub fn new(folder: &SessionFolder, until: Option<Seq>) -> Self {
        Self {
            folder: folder.clone(),
            records: folder.records(1),
            seq: 0,
            until: until.unwrap_or(Seq::MAX),
            stamps: [None; 2],
            has_read_the_end: false,
        }
    }

    /// The last event given.
    pub fn seq(&self) -> Seq {
        self.seq
    }

    /// Blocks until there may be more records. False once the session has closed and all of it was given.
    pub fn wait_for_more(&mut self) -> bool {
        while !self.has_read_the_end && self.seq < self.until {
            self.has_read_the_end = !self.folder.is_live();
            if !self.has_read_the_end {
                std::thread::sleep(POLL);
            }
            let stamp = self.folder.stamp();
            if self.has_read_the_end || self.stamps != [stamp; 2] {
                self.stamps = [stamp, self.stamps[0]];
                self.records = self.folder.records(self.seq + 1);
                return true;
            }
        }
        false
    }
}

/// The error for an event beyond `last`, with which the log ends.
pub fn no_such_event(folder: &SessionFolder, wanted: Seq, last: Seq) -> UserError {
    UserError::new(format!("session {} has no event {wanted}", folder.id()))
        .hint(format!("choose one from 1 to {last}"))
}

impl Iterator for Playback {
    type Item = Result<Record, Damage>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.seq >= self.until {
            return None;
        }
        Some(self.records.next()?.inspect(|record| self.seq = record.seq))
    }
}
