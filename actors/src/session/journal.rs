//! The way of a record: to the log's writer and then, once it is committed, to every feed.

use std::collections::VecDeque;
use std::sync::Arc;

use actix::{Message, WeakRecipient};
use omp_engine::{Event, Record, Seq, State, UserError};
use omp_store::{Lock, Meta, SessionFolder, Writer};
use tokio::sync::{broadcast, watch};

/// Batches that a feed may be behind before it has to catch up from the log.
const MAX_FEED_BACKLOG: usize = 256;

/// What the feeds get: a batch of records, or the log's failure.
pub type Published = Result<Arc<[Record]>, UserError>;

/// The writer's report of the last record that is in the log, or of its failure.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Committed(pub Result<Seq, UserError>);

enum Log {
    /// Nothing worth keeping has happened yet. Feeds get each record at once, and the log will get them later.
    Dormant(Option<Lock>),
    Writing(Writer),
    Failed(UserError),
}

/// Passes records to the log's writer, and the committed ones to the feeds.
pub struct Journal {
    folder: SessionFolder,
    log: Log,
    session: WeakRecipient<Committed>,
    unwritten: Vec<Record>,
    uncommitted: VecDeque<Arc<[Record]>>,
    feeds: broadcast::Sender<Published>,
    written: watch::Sender<Seq>,
    /// The writer's latest result. Closing reads it here, since the actor takes no more messages by then.
    last_commit: watch::Sender<Result<Seq, UserError>>,
}

impl Journal {
    pub fn new(
        folder: SessionFolder,
        lock: Option<Lock>,
        written: Seq,
        session: WeakRecipient<Committed>,
    ) -> Self {
        Self {
            folder,
            log: Log::Dormant(lock),
            session,
            unwritten: Vec::new(),
            uncommitted: VecDeque::new(),
            feeds: broadcast::Sender::new(MAX_FEED_BACKLOG),
            written: watch::Sender::new(written),
            last_commit: watch::Sender::new(Ok(written)),
        }
    }

    pub fn unwritten(&self) -> &[Record] {
        &self.unwritten
    }

    /// Follows the position up to which the log is written.
    pub fn written(&self) -> watch::Receiver<Seq> {
        self.written.subscribe()
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Published> {
        self.feeds.subscribe()
    }

    pub fn is_locked(&self) -> bool {
        matches!(self.log, Log::Dormant(Some(_)) | Log::Writing(_))
    }

    pub fn failure(&self) -> Option<&UserError> {
        if let Log::Failed(error) = &self.log { Some(error) } else { None }
    }

    /// Queues records for the log. With `sync`, they are [written](Self::write) at once.
    pub fn add(&mut self, records: Vec<Record>, sync: Option<&State>) {
        if let Log::Dormant(lock) = &mut self.log {
            if records.iter().any(|record| is_worth_keeping(&record.event, lock.is_some())) {
                let lock = lock.take();
                self.wake(lock);
                // At once, so that the writer makes its chunk while the first request is being prepared.
                self.unwritten.extend(records);
                return self.write(sync);
            } else if let Some(last) = records.last() {
                self.written.send_replace(last.seq);
                let _ = self.feeds.send(Ok(records.as_slice().into()));
            }
        }
        self.unwritten.extend(records);
        if sync.is_some() {
            self.write(sync);
        }
    }

    /// Hands the queued records to the writer. With a state, they are on the disk itself when they are committed, and
    /// not only safe from a crash.
    pub fn write(&mut self, sync: Option<&State>) {
        if let Log::Writing(writer) = &self.log
            && !self.unwritten.is_empty()
        {
            let records: Arc<[Record]> = self.unwritten.drain(..).collect();
            writer.append(records.clone(), sync.map(Meta::of));
            self.uncommitted.push_back(records);
        }
    }

    /// Publishes the records that the writer has committed.
    pub fn committed(&mut self, result: Result<Seq, UserError>) {
        let seq = match result {
            Ok(seq) => seq,
            Err(error) => return self.fail(error),
        };
        while let Some(records) =
            self.uncommitted.pop_front_if(|records| records.iter().all(|record| record.seq <= seq))
        {
            let _ = self.feeds.send(Ok(records));
        }
        self.written.send_modify(|written| *written = seq.max(*written));
    }

    /// Closes the log. It blocks until the writer has finished, which is soon: all that mattered was synced at the
    /// turn's end.
    pub fn close(&mut self, state: State) -> Result<(), UserError> {
        self.write(Some(&state));
        match std::mem::replace(&mut self.log, Log::Dormant(None)) {
            Log::Dormant(_) => Ok(()),
            Log::Writing(writer) => {
                writer.close(state);
                let last = self.last_commit.borrow().clone();
                self.committed(last.clone());
                last.map(drop)
            }
            Log::Failed(error) => Err(error),
        }
    }

    fn wake(&mut self, lock: Option<Lock>) {
        let (session, last_commit) = (self.session.clone(), self.last_commit.clone());
        let on_commit = move |result: Result<Seq, UserError>| {
            drop(last_commit.send_replace(result.clone()));
            if let Some(session) = session.upgrade() {
                session.do_send(Committed(result));
            }
        };
        match lock.map_or_else(|| self.folder.lock(), Ok) {
            Ok(lock) => self.log = Log::Writing(Writer::start(lock, on_commit)),
            Err(error) => self.fail(error),
        }
    }

    fn fail(&mut self, error: UserError) {
        let _ = self.feeds.send(Err(error.clone()));
        // No producer waits for a log that will not move again.
        self.written.send_replace(Seq::MAX);
        self.log = Log::Failed(error);
    }
}

/// Whether the event wakes the log. The cost of a side question is worth adding to a session, but not starting one.
fn is_worth_keeping(event: &Event, is_resumed: bool) -> bool {
    is_resumed && matches!(event, Event::CostAdded { .. })
        || matches!(
            event,
            Event::MessageAdded { .. }
                | Event::CallIssued { .. }
                | Event::Renamed { .. }
                | Event::CompactionRequested { .. }
                | Event::Rewound { .. }
                | Event::RestoreStarted { .. }
                | Event::FilesRestored { .. }
        )
}

#[cfg(test)]
mod tests {
    use actix::{AsyncContext, Context};

    use super::*;
    use crate::session::actor::SessionActor;

    fn dormant(folder: &std::path::Path) -> (Journal, Vec<Record>, State) {
        let session = Context::<SessionActor>::new().address().downgrade().recipient();
        let event = Event::MessageAdded { message: omp_engine::Message::from_user("hello") };
        let records = vec![Record { seq: 1, at: 0, event }];
        let state = State::fold(&records);
        (Journal::new(SessionFolder::at(folder.into()), None, 0, session), records, state)
    }

    /// As when a resumed session starts with a compaction, whose request follows at once.
    #[actix::test]
    async fn the_records_that_wake_the_log_are_synced_if_an_effect_waits_for_them() {
        let folder = tempfile::tempdir().unwrap();
        let (mut journal, records, state) = dormant(folder.path());
        let mut commits = journal.last_commit.subscribe();

        journal.add(records, Some(&state));
        commits.changed().await.unwrap();
        assert!(folder.path().join("log/000000000001/mark").exists());
    }

    #[test]
    fn a_write_that_fails_while_the_session_closes_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("log"), "in the way").unwrap();
        let (mut journal, records, state) = dormant(folder.path());

        journal.add(records, None);
        assert!(
            journal.close(state).unwrap_err().message.contains("cannot write the session's log")
        );
    }
}
