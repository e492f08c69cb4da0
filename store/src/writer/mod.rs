//! Appends to a log from a thread of its own, committing whatever has gathered as one group.

mod log;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use omp_engine::{Record, Seq, State, UserError};

use self::log::Log;
use crate::chunk::OpenChunk;
use crate::{Lock, Meta};

/// The most appends that join a group, so that a fast producer still hears of commits.
const MAX_GROUP: usize = 1024;

enum WriteRequest {
    Append(Arc<[Record]>, Option<Meta>),
    Close(Option<Box<State>>),
}

/// The handle to a log's writer thread. Dropping it commits the rest and unlocks, as [`Writer::close`] does, but leaves
/// the caches as they are.
#[derive(Debug)]
pub struct Writer {
    requests: Sender<WriteRequest>,
    /// Disconnects once the lock is free.
    finished: Receiver<()>,
}

impl Writer {
    /// Starts the thread. `on_commit` hears of the last seq that is stored, or of a write that failed.
    ///
    /// Records that could not be written are kept, and tried again in a new chunk at the next sync.
    pub fn start(
        lock: Lock,
        on_commit: impl FnMut(Result<Seq, UserError>) + Send + 'static,
    ) -> Self {
        let (requests, inbox) = mpsc::channel();
        let (finishing, finished) = mpsc::channel();
        std::thread::spawn(move || {
            let last_chunk = serve(Log::new(lock), &inbox, on_commit);
            drop(finishing);
            if let Some(chunk) = last_chunk {
                chunk.close();
            }
        });
        Self { requests, finished }
    }

    /// Queues records without blocking. Readers see all of them or none. Once committed they survive a kill. With
    /// `sync` they survive a power cut too, as does all before them.
    pub fn append(&self, records: Arc<[Record]>, sync: Option<Meta>) {
        self.requests.send(WriteRequest::Append(records, sync)).ok();
    }

    /// Blocks until the rest is on disk and the lock is free. `state` is the fold of the whole log.
    pub fn close(self, state: State) {
        self.requests.send(WriteRequest::Close(Some(Box::new(state)))).ok();
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.requests.send(WriteRequest::Close(None)).ok();
        self.finished.recv().ok();
    }
}

fn serve(
    mut log: Log,
    inbox: &Receiver<WriteRequest>,
    mut on_commit: impl FnMut(Result<Seq, UserError>),
) -> Option<OpenChunk> {
    let state = loop {
        if let Some(WriteRequest::Close(state)) = gather(&mut log, inbox) {
            break state;
        }
        if let Some(result) = log.commit() {
            on_commit(result);
        }
    };
    log.want_sync(state.as_deref().map(Meta::of));
    if let Some(result) = log.commit() {
        on_commit(result);
    }
    log.finish(state.map(|state| *state))
}

/// Waits for a request, and hands the log the appends that have come by then. Returns the request that closes, if one came.
fn gather(log: &mut Log, inbox: &Receiver<WriteRequest>) -> Option<WriteRequest> {
    let first = inbox.recv().unwrap_or(WriteRequest::Close(None));
    for request in std::iter::once(first).chain(inbox.try_iter().take(MAX_GROUP)) {
        let WriteRequest::Append(records, sync) = request else { return Some(request) };
        log.push(records);
        if sync.is_some() {
            log.want_sync(sync);
        }
    }
    None
}
