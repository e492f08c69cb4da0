//! All that was said in a session, including what compaction has taken out of the state.

use std::sync::Arc;

use omp_engine::state::Entry;
use omp_engine::{Event, Record, State};
use omp_store::{Damage, SessionFolder};

#[derive(Clone, Debug, Default)]
pub struct Conversation {
    pub state: State,
    compacted: Vec<Arc<Entry>>,
}

impl Conversation {
    /// As much as can be read, and the damage that ended the reading.
    pub fn read(folder: &SessionFolder) -> (Self, Option<Damage>) {
        let mut conversation = Self::default();
        let read = folder.records(1).try_for_each(|record| record.map(|it| conversation.push(&it)));
        (conversation, read.err())
    }

    pub fn push(&mut self, record: &Record) {
        let before = (record.event == Event::Compacted).then(|| self.state.entries.clone());
        self.state.apply(record);
        let dropped = before.into_iter().flatten();
        self.compacted.extend(dropped.filter(|entry| self.state.entry(entry.seq).is_none()));
    }

    /// Oldest first.
    pub fn entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.compacted.iter().chain(&self.state.entries)
    }
}
