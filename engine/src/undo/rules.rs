//! A turn's first changing call waits for a snapshot, and its end waits for another.

use super::{Restoration, Shot, Snapshot};
use crate::approval::ToolTier;
use crate::rules::Policy;
use crate::{CallId, Event, Seq, Severity, State, TurnEnd, UserError};

/// What the user runs by hand is the user's own change.
pub(super) fn may_change_files(state: &State, id: CallId) -> bool {
    let grant = state.call(id).and_then(|call| call.grant.as_ref());
    grant.is_some_and(|grant| grant.tier > ToolTier::Read) && state.belongs_to_turn(id)
}

/// What an approved call leads to. `None` while it waits.
pub fn start_call(state: &State, call: CallId, policy: &dyn Policy) -> Option<Event> {
    match state.undo.open.as_ref().map(|span| &span.before) {
        Some(Shot::UnderWay(_)) if may_change_files(state, call) => None,
        None if may_change_files(state, call) && policy.takes_snapshots() => {
            Some(Event::SnapshotStarted)
        }
        _ => Some(Event::CallStarted { call }),
    }
}

/// What a turn that is over leads to. `None` while it waits.
pub fn end_turn(state: &State, end: TurnEnd) -> Option<Event> {
    let span = state.undo.open.as_ref().filter(|span| span.changing.is_some());
    match span.map(|span| (&span.before, &span.after)) {
        Some((Shot::Taken(_), Shot::Untaken)) => Some(Event::SnapshotStarted),
        Some((_, Shot::UnderWay(_))) => None,
        _ => Some(Event::TurnEnded { end }),
    }
}

pub fn accept(state: &State, request: Seq, result: Result<Snapshot, String>) -> Vec<Event> {
    let awaited = Shot::UnderWay(request);
    let Some(span) = &state.undo.open else { return Vec::new() };
    match result {
        _ if span.before != awaited && span.after != awaited => Vec::new(),
        Ok(snapshot) => vec![Event::SnapshotTaken { snapshot }],
        Err(reason) => {
            let failed = Shot::Failed(reason.clone());
            let said = state.undo.past.last().is_some_and(|last| last.before == failed);
            let text = match span.changing {
                None => format!("Changes to files cannot be undone, since {reason}."),
                Some(_) => format!("The snapshot after this turn failed, since {reason}."),
            };
            let notice = (!said).then_some(Event::Noticed { severity: Severity::Warning, text });
            [Event::SnapshotFailed { reason }].into_iter().chain(notice).collect()
        }
    }
}

pub fn note(state: &State, restoration: Restoration) -> Result<Vec<Event>, UserError> {
    match state.turn {
        None => Ok(vec![Event::FilesRestored { restoration }]),
        Some(_) => Err(UserError::new("files were put back while a turn was under way")
            .hint("the undo counts as one of that turn's changes")),
    }
}
