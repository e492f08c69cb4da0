//! The part of the fold that branches: forks and rewinds.

use std::path::Path;
use std::sync::Arc;

use super::{Block, Entry, Forked, State};
use crate::files::FileView;
use crate::undo::Changes;
use crate::{CallId, Message, Seq, Severity, Topic, window};

/// Ends a fork's title, so that a list of sessions tells it from its parent.
const FORK_MARK: &str = " (fork)";

impl State {
    /// Whether the event is on the current branch, which no rewind has left behind.
    pub fn is_on_branch(&self, seq: Seq) -> bool {
        !self.abandoned.iter().any(|branch| branch.contains(&seq))
    }

    pub(super) fn fork(&mut self, id: &str) {
        self.parent = None;
        let from = std::mem::replace(&mut self.id, id.to_owned());
        self.forked = Some(Forked { from, at: self.seq.saturating_sub(1) });
        if !self.title.is_empty() && !self.title.ends_with(FORK_MARK) {
            self.title.push_str(FORK_MARK);
        }
    }

    /// Moves to a copy of the checkout `from`. The changes so far were made there, so they are not this session's to undo.
    pub(super) fn enter_worktree(&mut self, from: &str, to: &str, cwd: &str) {
        self.cwd = cwd.to_owned();
        self.has_foreign_folder = false;
        // They have no copy, so a change there would not stay apart.
        self.added_folders = Vec::new();
        self.undo = Changes::default();
        let in_copy = |(path, view): (&String, &FileView)| {
            // A file outside the checkout has no copy, and is known as before.
            let within = Path::new(path).strip_prefix(from);
            let copy = within.map_or_else(|_| path.into(), |within| Path::new(to).join(within));
            Some((copy.to_str()?.to_owned(), view.clone()))
        };
        self.seen = Arc::new(self.seen.iter().filter_map(in_copy).collect());
        let text = format!(
            "You now work in {to}, a git worktree with a copy of the files of {from}. Wherever this conversation \
             names a path in {from}, use the same path in the worktree. Change nothing in {from}."
        );
        self.push(Block::Message(Message::about(Some(Topic::Worktree { root: to.into() }), text)));
    }

    /// Drops the entries from `before` on. What was spent stays spent, and the model, the title and the standing
    /// approvals stay as they are. So does the epoch, unless output was cleared since: what remains is sent as it was,
    /// and is still in the provider's cache.
    pub(super) fn rewind(&mut self, before: Seq) {
        if !self.is_idle() {
            return;
        }
        let dropped = self.entries.split_off(self.entries_before(before).len());
        self.forget_files(&dropped);
        self.restore_output(before);
        self.abandoned.push(before..self.seq);
        self.counted_reply = None;
        self.last_end = None;
        self.context_tokens = window::used(self);
        let text = format!(
            "Went back to before #{before}. `omp replay` has what followed, and can fork from it."
        );
        self.push(Block::Notice { severity: Severity::Info, text });
    }

    pub(super) fn see_file(&mut self, call: CallId, path: &str, view: &FileView) {
        self.add_file_view(path, view);
        self.change_call(call, |call| call.files.push((path.to_owned(), view.clone())));
    }

    fn add_file_view(&mut self, path: &str, view: &FileView) {
        let known = Arc::make_mut(&mut self.seen).entry(path.to_owned());
        known.and_modify(|known| known.add(view)).or_insert_with(|| view.clone());
    }

    /// Of a file that the dropped calls saw, the model now knows only what the remaining ones did.
    fn forget_files(&mut self, dropped: &[Arc<Entry>]) {
        let seen = Arc::make_mut(&mut self.seen);
        let forgotten: Vec<_> =
            file_views(dropped).filter_map(|(path, _)| Some(seen.remove_entry(path)?.0)).collect();
        let remaining = self.entries.clone();
        for (path, view) in file_views(&remaining).filter(|(path, _)| forgotten.contains(path)) {
            self.add_file_view(path, view);
        }
    }
}

fn file_views(entries: &[Arc<Entry>]) -> impl Iterator<Item = &(String, FileView)> {
    entries.iter().filter_map(|entry| entry.block.as_call()).flat_map(|call| &call.files)
}
