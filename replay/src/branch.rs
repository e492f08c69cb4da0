//! The conversation that a session goes on from, without what rewinds have left behind.

use omp_engine::{Record, UserError};
use omp_store::{Damage, SessionFolder};

/// The records of the current branch, in order.
///
/// They say what was said and done, but need not fold into the session's state: a change of model on an abandoned
/// branch still holds. Whoever folds the whole log asks [`State::is_on_branch`](omp_engine::State::is_on_branch).
pub fn current_branch(
    folder: &SessionFolder,
) -> Result<impl Iterator<Item = Result<Record, Damage>> + use<>, UserError> {
    let end = folder.load()?.state;
    let last = end.seq;
    // A live session may go on, and rewind, while it is read.
    let known = move |record: &Result<Record, _>| !record.as_ref().is_ok_and(|it| it.seq > last);
    Ok(folder.records(1).take_while(known).filter(move |record: &Result<Record, Damage>| {
        record.as_ref().map_or(true, |record| end.is_on_branch(record.seq))
    }))
}
