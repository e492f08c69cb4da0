//! A frontend's copy of the session, kept up by the same fold as the original.

use std::sync::Arc;

use omp_engine::{Record, State, UserError};
use omp_store::SessionFolder;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::journal::Published;

/// Records read from the log in one go, by a feed that fell behind.
const CATCH_UP_STEP: usize = 16_384;

/// A copy of a session's state, with the records that follow it. The session never waits for a feed, and one that is
/// not read in time catches up from the log.
pub struct Feed {
    state: State,
    folder: SessionFolder,
    published: Receiver<Published>,
    /// A batch that came after a gap.
    ahead: Option<Arc<[Record]>>,
}

impl Feed {
    pub(super) fn new(state: State, folder: SessionFolder, published: Receiver<Published>) -> Self {
        Self { state, folder, published, ahead: None }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// The next records, which [`Feed::state`] then holds, or `None` once the session has closed. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Arc<[Record]>>, UserError> {
        let records = self.receive().await?;
        for record in records.as_deref().unwrap_or_default() {
            self.state.apply(record);
        }
        Ok(records)
    }

    /// Reads records until the state satisfies `holds`.
    pub async fn until(&mut self, holds: impl Fn(&State) -> bool) -> Result<(), UserError> {
        while !holds(&self.state) {
            self.next().await?.ok_or_else(|| UserError::new("the session has closed"))?;
        }
        Ok(())
    }

    /// The records that follow the state.
    async fn receive(&mut self) -> Result<Option<Arc<[Record]>>, UserError> {
        loop {
            let wanted = self.state.seq + 1;
            let Some(batch) = &self.ahead else {
                match self.published.recv().await {
                    Ok(published) => self.ahead = Some(published?),
                    Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => return Ok(None),
                }
                continue;
            };
            let records = match batch.iter().position(|record| record.seq >= wanted) {
                Some(0) if batch[0].seq > wanted => {
                    self.read_log((batch[0].seq - wanted) as usize).await?
                }
                Some(0) => self.ahead.take().unwrap_or_default(),
                Some(known) => self.ahead.take().unwrap_or_default()[known..].into(),
                None => {
                    self.ahead = None;
                    continue;
                }
            };
            return Ok(Some(records));
        }
    }

    async fn read_log(&self, missed: usize) -> Result<Arc<[Record]>, UserError> {
        let (folder, from) = (self.folder.clone(), self.state.seq + 1);
        let read = move || {
            folder.records(from).take(missed.min(CATCH_UP_STEP)).map_while(Result::ok).collect()
        };
        let records: Arc<[Record]> = tokio::task::spawn_blocking(read).await.unwrap_or_default();
        if records.is_empty() {
            let hint = format!("`omp replay {} --verify` says why", self.folder.id());
            return Err(
                UserError::new(format!("cannot read event {from} back from the log")).hint(hint)
            );
        }
        Ok(records)
    }
}
