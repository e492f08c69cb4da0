//! What the reports about snapshots come to.

use super::{Changes, Restoration, Snapshot};
use crate::approval::ToolTier;
use crate::{CallId, Event, Severity, State, UserError};

/// Whether undo answers for this call. What the user runs by hand is the user's own change.
pub fn may_change_files(state: &State, id: CallId) -> bool {
    let grant = state.call(id).and_then(|call| call.grant.as_ref());
    grant.is_some_and(|grant| grant.tier > ToolTier::Read) && state.belongs_to_turn(id)
}

/// The user is warned once for as long as the cause stays the same.
pub fn note_failure(state: &State, reason: String) -> Vec<Event> {
    if state.turn.is_none() {
        return Vec::new();
    }
    let mut recent = state.undo.past.last().into_iter().chain(&state.undo.open);
    let is_known = recent.any(|span| span.failure.as_ref() == Some(&reason));
    let text = format!("Some changes to files cannot be undone, since {reason}.");
    let notice = (!is_known).then_some(Event::Noticed { severity: Severity::Warning, text });
    [Event::SnapshotFailed { reason }].into_iter().chain(notice).collect()
}

pub fn note(state: &State, restoration: Restoration) -> Result<Vec<Event>, UserError> {
    match state.turn {
        None => Ok(vec![Event::FilesRestored { restoration }]),
        Some(_) => Err(UserError::new("files were put back while a turn was under way")
            .hint("that undo is not recorded, so it cannot be undone")),
    }
}

/// An undo would pull the files from under a turn, or from under subagents in the background.
pub fn require_no_turn(state: &State) -> Result<(), UserError> {
    match state.turn {
        None if state.running_jobs().any(|job| job.has_subagents) => {
            Err(UserError::new("subagents are still working in the background")
                .hint("wait for them, or stop them in `/jobs`"))
        }
        None => Ok(()),
        Some(_) => Err(UserError::new("omp is still working").hint("wait for it, or stop it")),
    }
}

/// The event that must be on disk before an undo, which was planned from `planned`, touches a file.
pub fn begin_restore(
    state: &State,
    planned: &Changes,
    before: Snapshot,
) -> Result<Event, UserError> {
    require_no_turn(state)?;
    if state.undo != *planned {
        return Err(UserError::new("the session has changed files since the preview"));
    }
    Ok(Event::RestoreStarted { before })
}
