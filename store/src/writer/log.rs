//! The writing end of a log: frames into chunks, and syncs.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use omp_engine::{Millis, Record, Seq, State, UserError};

use crate::chunk::OpenChunk;
use crate::frame::{self, Body, Frame, PIECE_BYTES};
use crate::{Lock, Meta, blob, meta, snapshot};

/// The writer thread's state: the lock, the open chunk and what is still to be stored.
pub struct Log {
    lock: Lock,
    chunk: Option<OpenChunk>,
    /// Appends that have not been committed.
    pending: Vec<Arc<[Record]>>,
    wants_sync: bool,
    meta: Option<Meta>,
    /// The last seq that this writer has flushed, and the last that it has synced. Both are 0 at first.
    flushed: Seq,
    synced: Seq,
    /// The last seq that `meta` tells of, and the time of use that came with it.
    listed: Seq,
    used_at: Millis,
    failure: Option<UserError>,
}

impl Log {
    pub fn new(lock: Lock) -> Self {
        Self {
            lock,
            chunk: None,
            pending: Vec::new(),
            wants_sync: false,
            meta: None,
            flushed: 0,
            synced: 0,
            listed: 0,
            used_at: 0,
            failure: None,
        }
    }

    pub fn push(&mut self, records: Arc<[Record]>) {
        if !records.is_empty() {
            self.pending.push(records);
        }
    }

    pub fn want_sync(&mut self, meta: Option<Meta>) {
        self.wants_sync = true;
        self.meta = meta.or(self.meta.take());
    }

    /// Stores the pending appends, and returns the last seq that is stored. `None` if this writer has had nothing to
    /// write yet.
    pub fn commit(&mut self) -> Option<Result<Seq, UserError>> {
        let sync = std::mem::take(&mut self.wants_sync);
        // Each try costs a chunk, so a stream of deltas does not get one each.
        if sync || self.failure.is_none() {
            self.failure = self.write(sync).err().map(|error| {
                if let Some(chunk) = self.chunk.take() {
                    chunk.abandon();
                }
                self.lock.folder.cannot_write(&error)
            });
        }
        self.failure.clone().map(Err).or((self.flushed > 0).then_some(Ok(self.flushed)))
    }

    /// Unlocks, and returns the chunk that is still to be closed.
    pub fn finish(self, state: Option<State>) -> Option<OpenChunk> {
        if let Some(state) = state.filter(|state| self.chunk.is_some() && state.seq == self.synced)
            && let Err(error) = snapshot::refresh(self.lock.folder.path(), state)
        {
            tracing::warn!(%error, "a session's snapshot was not written");
        }
        self.chunk
    }

    fn write(&mut self, sync: bool) -> io::Result<()> {
        let mut written = self.flushed;
        for (seqs, bytes) in self.frames()? {
            let (first, session) = (seqs.start, self.lock.folder.path());
            let body = if frame::fits_inline(&bytes) {
                Body::Inline(bytes)
            } else {
                Body::Blob(blob::write(session, &bytes)?)
            };
            if self.chunk.as_ref().is_some_and(OpenChunk::is_full) {
                self.store(written, true)?;
                if let Some(chunk) = self.chunk.take() {
                    chunk.close();
                }
            }
            written = seqs.end - 1;
            self.open_chunk(first)?.insert(&Frame { seqs, body })?;
        }
        self.store(written, sync)?;
        if let Some(open) = self.chunk.as_ref().filter(|_| sync)
            && let Some(meta) = self.meta.take()
        {
            // Closing a session with nothing new in it is no use of it.
            if meta.seq != self.listed {
                self.listed = meta.seq;
                self.used_at = self.lock.folder.next_use(meta.updated_at);
            }
            meta::write(self.lock.folder.path(), open.chunk, meta, self.used_at);
        }
        Ok(())
    }

    /// The pending appends, with small neighbours joined while they fit in one piece.
    fn frames(&self) -> io::Result<Vec<(Range<Seq>, Vec<u8>)>> {
        let mut frames: Vec<(Range<Seq>, Vec<u8>)> = Vec::new();
        let mut last = self.flushed;
        for records in &self.pending {
            for record in records.iter() {
                if last > 0 && record.seq != last + 1 {
                    return Err(io::Error::other(format!("event {} follows {last}", record.seq)));
                }
                last = record.seq;
            }
            let mut bytes = frame::encode(records).map_err(io::Error::other)?;
            match frames.last_mut() {
                Some((seqs, joined)) if joined.len() + bytes.len() <= PIECE_BYTES => {
                    seqs.end = last + 1;
                    joined.append(&mut bytes);
                }
                _ => frames.push((records[0].seq..last + 1, bytes)),
            }
        }
        Ok(frames)
    }

    fn open_chunk(&mut self, first: Seq) -> io::Result<&mut OpenChunk> {
        let chunk = match self.chunk.take() {
            Some(chunk) => chunk,
            None => OpenChunk::create(self.lock.folder.path(), first, &mut self.lock.unsynced)?,
        };
        Ok(self.chunk.insert(chunk))
    }

    /// Stores what was inserted, which ends with `seq`. If that fails, it all stays pending.
    fn store(&mut self, seq: Seq, sync: bool) -> io::Result<()> {
        if sync && seq > self.synced {
            // A chunk that failed at its sync is gone, and starting the next one syncs it.
            self.open_chunk(seq + 1)?;
        }
        let Some(chunk) = &self.chunk else { return Ok(()) };
        chunk.flush()?;
        if sync && seq > self.synced {
            chunk.sync(seq, &mut self.lock.unsynced)?;
            self.synced = seq;
        } else if self
            .pending
            .iter()
            .flat_map(|records| records.iter())
            .any(|it| it.event.guards_files())
        {
            chunk.barrier(&mut self.lock.unsynced)?;
        }
        self.flushed = seq;
        self.pending.retain(|records| records[0].seq > seq);
        Ok(())
    }
}
