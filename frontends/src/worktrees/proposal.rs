//! A merge as it is put to the user, by `omp merge` and `/merge` alike.

use std::io;

use omp_engine::UserError;
use omp_engine::state::receipt::{FileStat, FileStatus};
use omp_host::Workspace;
use omp_text::figures::count;
use omp_tools::worktree::{Merge, Worktree};

use super::{line_counts, sessions_in, written_by};

/// A merge, or the undoing of one, that waits for the user's yes.
pub struct Proposal {
    pub worktree: Worktree,
    pub merge: Merge,
    /// What the merge cannot bring, or may come too early for.
    pub warnings: Vec<String>,
    undoes: bool,
}

impl Proposal {
    /// Works it out, and changes nothing. The session `own` is the one that asks, so its being open is no news.
    pub async fn new(
        workspace: &Workspace,
        worktree: Worktree,
        undoes: bool,
        own: Option<&str>,
    ) -> Result<Self, UserError> {
        require_both_checkouts(&worktree)?;
        let failed = |error| failed(&worktree, &error);
        let (merge, warnings) = if undoes {
            let never = || UserError::new(format!("`{}` has no merge to take back", worktree.name));
            (worktree.undo_merge().await.map_err(failed)?.ok_or_else(never)?, Vec::new())
        } else {
            prepare(workspace, &worktree, own).await.map_err(failed)?
        };
        Ok(Self { worktree, merge, warnings, undoes })
    }

    /// The note to show in place of a preview, if there is nothing to do.
    pub fn why_needless(&self) -> Option<String> {
        let name = &self.worktree.name;
        (self.merge.is_empty() && !self.undoes)
            .then(|| format!("`{name}` has nothing new to merge"))
    }

    pub fn heading(&self) -> String {
        let (name, origin) = (&self.worktree.name, self.worktree.origin().display());
        if self.undoes {
            format!("To take `{name}` out of {origin}:")
        } else {
            format!("To merge `{name}` into {origin}:")
        }
    }

    /// For each file, what happens to it and then its name.
    pub fn rows(&self) -> Vec<(String, String)> {
        let Merge { changes, conflicts, .. } = &self.merge;
        let row = |change: &FileStat| {
            let verb = match change.status {
                FileStatus::Added => "add",
                FileStatus::Modified => "change",
                FileStatus::Deleted => "delete",
            };
            (verb.to_owned(), format!("{}  {}", change.path, line_counts(change)))
        };
        let clean = changes.iter().filter(|change| !conflicts.contains(&change.path)).map(row);
        clean.chain(conflicts.iter().map(|path| ("conflict".to_owned(), path.clone()))).collect()
    }

    /// Fails if there are conflicts, unless the user wants `markers` and those can show them all.
    pub fn check_conflicts(&self, markers: bool) -> Result<(), UserError> {
        let refuse = |why: String, hint: String| {
            Err(UserError::new(format!("{why}, so nothing was changed")).hint(hint))
        };
        if let Some(path) = self.merge.unmarked_conflicts().next() {
            let root = self.worktree.root.display();
            let hint = format!("make it the same in the checkout and in {root}");
            return refuse(format!("`{path}` has a conflict that markers cannot show"), hint);
        }
        if !self.merge.conflicts.is_empty() && !markers {
            let files = count(self.merge.conflicts.len(), "file");
            let hint = "add `--markers` to go ahead, and resolve them in the files".into();
            return refuse(format!("there are conflicts in {files}"), hint);
        }
        Ok(())
    }

    pub async fn patch(&self) -> Result<Vec<u8>, UserError> {
        self.merge.patch().await.map_err(|error| failed(&self.worktree, &error))
    }

    /// Changes the checkout. It returns what to tell the user, and a warning if markers were written.
    pub async fn apply(self) -> Result<(String, Option<String>), UserError> {
        let Self { worktree, merge, undoes, .. } = self;
        let (files, conflicts) = (count(merge.changes.len(), "file"), merge.conflicts.len());
        let failed = |error| failed(&worktree, &error).hint("run it again for a new preview");
        merge.apply().await.map_err(failed)?;
        let back = if undoes { "" } else { " --undo" };
        let done = format!("Changed {files}. `omp merge {}{back}` takes that back.", worktree.name);
        let marked = format!("conflict markers are in {}", count(conflicts, "file"));
        Ok((done, (conflicts > 0).then_some(marked)))
    }
}

fn failed(worktree: &Worktree, error: &io::Error) -> UserError {
    UserError::new(format!("cannot merge `{}`: {error}", worktree.name))
}

fn require_both_checkouts(worktree: &Worktree) -> Result<(), UserError> {
    if !worktree.root.exists() {
        let message = format!("the worktree {} has been deleted", worktree.root.display());
        return Err(UserError::new(message).hint("`omp gc` forgets it"));
    }
    if !worktree.origin().join(".git").exists() {
        let (origin, root) = (worktree.origin().display(), worktree.root.to_string_lossy());
        let root = shlex::try_quote(&root).unwrap_or_default();
        let hint = format!(
            "if it has moved, run `git worktree repair {root}` in its new place, and merge there"
        );
        return Err(UserError::new(format!("the checkout {origin} is gone")).hint(hint));
    }
    Ok(())
}

/// Works out the merge, with warnings of what it cannot bring.
async fn prepare(
    workspace: &Workspace,
    worktree: &Worktree,
    own: Option<&str>,
) -> io::Result<(Merge, Vec<String>)> {
    let sessions = sessions_in(workspace, worktree).map_err(io::Error::other)?;
    let mut warnings = Vec::new();
    if let Some(live) = sessions.iter().find(|listing| listing.live && Some(&*listing.id) != own) {
        warnings.push(format!("session {} is open, and may not have finished", live.short_id));
    }
    let work = worktree.work().await?;
    let left_out = work.left_out(written_by(workspace, &sessions)).await?;
    if !left_out.is_empty() {
        let (left_out, root) = (left_out.join(", "), worktree.root.display());
        warnings.push(format!("a merge does not bring {left_out} from {root}"));
    }
    Ok((work.merge().await?, warnings))
}
