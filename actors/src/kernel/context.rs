//! What the log says about a call that runs cells.

use std::collections::BTreeSet;

use omp_engine::cells::Language;
use omp_engine::{CallId, Caller, Display, State};

/// What the log says about an `eval` call that is starting.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CellContext {
    /// Its result joins the conversation.
    pub model_hears: bool,
    /// The languages of the session's earlier cells, in this process or another.
    pub languages_used: BTreeSet<Language>,
}

impl CellContext {
    pub fn of(state: &State, call: CallId) -> Self {
        let calls = state.entries.iter().filter_map(|entry| entry.block.as_call());
        let languages =
            calls.flat_map(|call| &call.displays).filter_map(|placed| match placed.display {
                Display::CellStarted { language, .. } => Some(language),
                _ => None,
            });
        Self {
            model_hears: state.call(call).is_some_and(|call| call.is_sent()),
            languages_used: languages.collect(),
        }
    }
}

/// Whether a call that `parent` made waits for the user's answer. That time is not counted against a cell.
pub fn waits_for_user(state: &State, parent: CallId) -> bool {
    state.calls_under_way().any(|(id, call)| {
        call.caller == Caller::Call { parent }
            && (call.question().is_some() || (id > parent && waits_for_user(state, id)))
    })
}
