//! Reads a log in order, one chunk in memory at a time.
//!
//! Invariant: the records are contiguous. They end quietly only where no event that was ever acknowledged follows.

use std::collections::VecDeque;

use omp_engine::{Event, FORMAT_VERSION, Record, Seq};

use crate::chunk::{self, Chunk, Mark};
use crate::frame::{self, Body, Frame, Pieces};
use crate::{Cause, Damage, SessionFolder, Stamp, blob, meta};

/// The records of a log as it stood when the reading began, or a little later. Nothing follows an error.
#[derive(Debug)]
pub struct Records {
    folder: SessionFolder,
    from: Seq,
    /// The first seq of the next frame.
    next: Seq,
    chunks: VecDeque<Chunk>,
    current: Option<Reading>,
    decoded: std::vec::IntoIter<Record>,
    /// What to report once the chunks run out.
    final_error: Option<Cause>,
    /// Present in an audit.
    salvaged: Option<Vec<String>>,
}

#[derive(Debug)]
struct Reading {
    chunk: Chunk,
    mark: Option<Mark>,
    pieces: Pieces,
}

impl SessionFolder {
    /// The records from `from` on, live or closed. Chunks before `from` are not opened.
    pub fn records(&self, from: Seq) -> Records {
        let mut records = Records::new(self, from);
        let begun = records.chunks.partition_point(|chunk| chunk.first <= from.max(1));
        if let Some(holder) = begun.checked_sub(1) {
            records.next = records.chunks[holder].first;
            records.chunks.drain(..holder);
        }
        records
    }

    /// A value that changes when the log grows. It is far cheaper to poll than [`Self::records`].
    pub fn stamp(&self) -> Option<Stamp> {
        self.newest_chunk()?.stamp(self.path())
    }

    pub(crate) fn newest_chunk(&self) -> Option<Chunk> {
        Chunk::list(self.path()).ok()?.pop()
    }
}

impl Records {
    /// The records after a `seq` that is known to end its chunk, which then need not be opened.
    pub(crate) fn after_chunk_end(folder: &SessionFolder, seq: Seq) -> Self {
        let mut records = Self::new(folder, seq + 1);
        records.next = seq + 1;
        records.chunks.retain(|chunk| chunk.first > seq);
        records
    }

    fn new(folder: &SessionFolder, from: Seq) -> Self {
        // Read first, so that a live writer cannot name a chunk that the list lacks.
        let newest = meta::read(folder.path()).map(|stored| stored.chunk);
        let (chunks, final_error) = match Chunk::list(folder.path()) {
            Ok(chunks) => {
                let lost = newest.filter(|newest| chunks.last().is_none_or(|last| last < newest));
                (chunks, lost.map(|chunk| Cause::Missing { file: chunk.name() }))
            }
            Err(error) => {
                let (file, reason) = (chunk::FOLDER.to_owned(), error.to_string());
                (Vec::new(), Some(Cause::Unreadable { file, reason }))
            }
        };
        Self {
            folder: folder.clone(),
            from,
            next: 1,
            chunks: chunks.into(),
            current: None,
            decoded: Vec::new().into_iter(),
            final_error,
            salvaged: None,
        }
    }

    /// Also has sled check each chunk, which finds damage that has cost no event.
    #[must_use]
    pub fn audited(self) -> Self {
        Self { salvaged: Some(Vec::new()), ..self }
    }

    /// The damaged files that an audit has met so far, from which every event could still be recovered.
    pub fn salvaged(&self) -> &[String] {
        self.salvaged.as_deref().unwrap_or_default()
    }

    fn next_frame(&mut self) -> Result<Option<Vec<Record>>, Cause> {
        loop {
            let Some(mut reading) = self.current.take() else {
                let Some(chunk) = self.chunks.pop_front() else {
                    return self.final_error.take().map_or(Ok(None), Err);
                };
                self.current = self.open(chunk)?;
                continue;
            };
            if self.chunks.front().is_some_and(|following| following.first == self.next) {
                continue;
            }
            let Some(frame) = reading.pieces.take_frame(self.next) else {
                self.check_end(&reading)?;
                continue;
            };
            let (chunk, end) = (reading.chunk, frame.seqs.end);
            let mut records = if end > self.from { self.decode(chunk, frame)? } else { Vec::new() };
            if reading.pieces.format == 1 {
                for record in &mut records {
                    record.event.upgrade_from_format_1();
                }
            }
            self.next = end;
            self.current = Some(reading);
            return Ok(Some(records));
        }
    }

    fn open(&mut self, chunk: Chunk) -> Result<Option<Reading>, Cause> {
        if chunk.first > self.next {
            return Err(Cause::Missing { file: Chunk::starting_at(self.next).name() });
        }
        if chunk.first < self.next {
            return Err(Cause::Corrupt { file: chunk.file() });
        }
        let following = self.chunks.front().map(|following| following.first);
        if following == Some(chunk.first) {
            return Ok(None);
        }
        let session = self.folder.path();
        let mark = chunk.mark(session);
        refuse_newer(mark.map_or(0, |mark| mark.format))?;
        let promised = following.or(mark.map(|mark| mark.seq + 1));
        let pieces = chunk
            .read(session, promised)
            .map_err(|error| Cause::Unreadable { file: chunk.file(), reason: error.to_string() })?;
        refuse_newer(pieces.format)?;
        // A tail that was torn off before the next chunk began has had its notice.
        let settled = mark.is_some_and(|mark| promised <= Some(mark.seq));
        // After the last sync, a power cut may have kept pieces without the bytes of sled's around them.
        let synced_end = mark.map(|mark| mark.seq + 1);
        if let Some((salvaged, end)) = self.salvaged.as_mut().zip(synced_end)
            && !settled
            && end <= pieces.reach(chunk.first)
            && chunk.is_corrupt(session, end)
        {
            salvaged.push(chunk.file());
        }
        Ok(Some(Reading { chunk, mark, pieces }))
    }

    /// Checks that a chunk which has no frame at `self.next` has truly ended.
    fn check_end(&self, Reading { chunk, mark, pieces }: &Reading) -> Result<(), Cause> {
        let (session, file) = (self.folder.path(), chunk.file());
        let (is_newest, has_gap) = (self.chunks.is_empty(), pieces.has_frames_after(self.next));
        let was_synced = || meta::read(session).is_some_and(|it| it.meta.seq >= self.next);
        match *mark {
            // If a chunk follows, opening it names the one that is missing in between.
            Some(mark) if mark.seq < self.next => Ok(()),
            // A power cut can take the mark, and keep a later write that was not synced without an earlier one.
            None if is_newest && !(has_gap && was_synced()) => Ok(()),
            _ if chunk.stamp(session).is_none() => Err(Cause::Missing { file }),
            Some(mark) if is_newest && !has_gap && chunk.is_truncated(session, mark) => {
                Err(Cause::TornTail { file, lost: self.next..=mark.seq })
            }
            _ => Err(Cause::Corrupt { file }),
        }
    }

    fn decode(&self, chunk: Chunk, frame: Frame) -> Result<Vec<Record>, Cause> {
        let bytes = match frame.body {
            Body::Inline(bytes) => bytes,
            Body::Blob(hash) => blob::read(self.folder.path(), hash)?,
        };
        let mut records = frame::decode(&bytes, frame.seqs)
            .map_err(|reason| Cause::Unreadable { file: chunk.file(), reason })?;
        if let Some(Record { event: Event::SessionStarted { format, .. }, .. }) = records.first() {
            refuse_newer(*format)?;
        }
        records.retain(|record| record.seq >= self.from);
        Ok(records)
    }
}

fn refuse_newer(format: u32) -> Result<(), Cause> {
    if format > FORMAT_VERSION { Err(Cause::NewerFormat { format }) } else { Ok(()) }
}

impl Iterator for Records {
    type Item = Result<Record, Damage>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(record) = self.decoded.next() {
                return Some(Ok(record));
            }
            match self.next_frame() {
                Ok(records) => self.decoded = records?.into_iter(),
                Err(cause) => {
                    self.chunks.clear();
                    self.current = None;
                    self.final_error = None;
                    let session = self.folder.id().to_owned();
                    return Some(Err(Damage { session, seq: self.next, cause }));
                }
            }
        }
    }
}
