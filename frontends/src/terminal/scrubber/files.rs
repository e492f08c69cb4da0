//! The files that have changed since the position, and the question before they are put back.

use crossterm::event::KeyEvent;
use omp_engine::request::Undo;
use omp_engine::undo::Preview;
use omp_engine::{Seq, State, UserError};
use omp_tools::snapshots::{Plan, Row};

use super::{Mode, Scrubber};
use crate::terminal::chord;
use crate::terminal::panels::undo_table;
use omp_text::figures::extent;
use omp_text::{Line, Style};

/// The positions that have the same files: the first change after them, whether they are inside it, and the last.
pub type ChangeRange = (Seq, bool, Seq);

/// What differs in a range. Working it out takes a snapshot, so the event loop does that beside the keys.
pub type Comparison = (ChangeRange, Result<(Plan, Preview), UserError>);

impl Scrubber {
    /// What to compare next: the range, the session's newest state, and the event.
    pub(super) fn wanted_comparison(&self) -> Option<(ChangeRange, State, Seq)> {
        let change_range =
            self.change_range().filter(|_| self.plan().is_none() && !self.is_at_work())?;
        Some((change_range, self.timeline.end().clone(), self.target()))
    }

    /// Asks whether to put the files back. `conversation` is whether that goes back too.
    pub(super) fn ask_to_restore(&mut self, conversation: bool) -> Result<(), UserError> {
        self.require_choice()?;
        self.player.pause();
        match self.change_range() {
            None if self.timeline.folder().is_temporary() => {
                return Err(UserError::new("a session file holds no snapshots of files"));
            }
            None if conversation => return self.choose(true, None),
            None => return Err(UserError::new("omp has changed no file since this point")),
            Some(_) if self.is_at_work() => {
                return Err(UserError::new("the session is still working in those files"));
            }
            Some(_) => self.mode = Mode::Confirming { conversation },
        }
        Ok(())
    }

    pub(super) fn confirm(&mut self, key: KeyEvent, conversation: bool) -> Result<(), UserError> {
        match self.plan().and_then(|plan| plan.as_ref().ok()).map(|(_, preview)| preview.clone()) {
            _ if chord::is(key, "n q esc ctrl+c") => self.mode = Mode::Moving,
            Some(Preview { basis, .. }) if chord::is(key, "y") => {
                self.choose(conversation, Some(Undo { basis, force: false }))?
            }
            Some(Preview { basis, disputed, .. })
                if chord::is(key, "a") && !disputed.is_empty() =>
            {
                self.choose(conversation, Some(Undo { basis, force: true }))?
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn changed_files(&self) -> Line {
        let theme = &self.options.theme;
        let label = Line::new("files changed since here: ", theme.muted);
        match self.plan() {
            Some(Ok((plan, _))) if !plan.rows.is_empty() => {
                let name = |row: &Row| match (&row.file.path, row.lines) {
                    (path, _) if !row.is_undone() => format!("{path} ({})", row.describe().0),
                    (path, Some((added, removed))) => format!("{path} +{added} -{removed}"),
                    (path, None) => path.to_string(),
                };
                let names: Vec<_> = plan.rows.iter().take(self.size.columns).map(name).collect();
                label.with(names.join(", "), Style::PLAIN)
            }
            Some(Err(error)) => Line::new(&error.message, theme.muted),
            None if self.wanted_comparison().is_some() => label,
            Some(Ok(_)) | None => Line::default(),
        }
    }

    /// The preview, in at most `room` rows, and its keys.
    pub(super) fn preview(&self, room: usize) -> (Vec<Line>, String) {
        let (options, back) = (&self.options, "n back");
        let preview = match self.plan() {
            None => {
                return (vec![Line::new("Comparing the files", options.theme.muted)], back.into());
            }
            Some(Err(error)) => return (omp_draw::error(error, options), back.into()),
            Some(Ok((_, preview))) => preview,
        };
        let mut rows =
            vec![Line::new(format!("To undo {}:", preview.subject), options.theme.strong)];
        let shown = room.saturating_sub(2 + preview.notes.len());

        rows.extend(undo_table(&preview.rows, shown, &options.theme, self.size.columns));
        rows.extend(preview.notes.iter().map(|note| Line::new(note, options.theme.muted)));
        let also = if preview.disputed.is_empty() { "" } else { "  a also those changed since" };
        (rows, format!("y put back {}{also}  {back}", extent(preview.undone)))
    }

    fn change_range(&self) -> Option<ChangeRange> {
        // A subagent's changes are recorded in its parent.
        self.require_choice().ok()?;
        let at = self.target();
        let spans = self.timeline.end().undo.since(Some(at));
        // A session that is read from a file has no log in which to record an undo.
        let first = spans.first().filter(|_| !self.timeline.folder().is_temporary())?;
        let last = spans.last()?;
        Some((first.seq, first.changing.is_some_and(|(start, _)| start < at), last.seq))
    }

    fn plan(&self) -> Option<&Result<(Plan, Preview), UserError>> {
        let (change_range, plan) = self.comparison.as_ref()?;
        (Some(*change_range) == self.change_range()).then_some(plan)
    }

    fn is_at_work(&self) -> bool {
        self.is_live && !self.timeline.end().is_idle()
    }
}
