//! All that was said in a session, including what compaction has taken out of the state.
//!
//! Each entry is handed over once no event can change it, so that a reader need hold no more than it wants of them.

use std::sync::Arc;

use omp_engine::state::Entry;
use omp_engine::{Event, Record, State};
use omp_store::{Damage, SessionFolder};

/// Gives `take` every entry that can be read, oldest first. Returns the last state, and the damage that came after it.
pub fn read(folder: &SessionFolder, mut take: impl FnMut(&Arc<Entry>)) -> (State, Option<Damage>) {
    let mut state = State::default();
    let read = folder.records(1).try_for_each(|it| it.map(|it| apply(&mut state, &it, &mut take)));
    for entry in &state.entries {
        take(entry);
    }
    (state, read.err())
}

/// Applies a record, and gives `take` the entries that it compacts away.
pub fn apply(state: &mut State, record: &Record, take: impl FnMut(&Arc<Entry>)) {
    let before = (record.event == Event::Compacted).then(|| state.entries.clone());
    state.apply(record);
    before.iter().flatten().filter(|entry| state.entry(entry.seq).is_none()).for_each(take);
}
