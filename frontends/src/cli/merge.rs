//! `omp merge`: a worktree's changes, brought into the checkout that it came from.

use std::io::{self, IsTerminal, Write, stdout};
use std::sync::Arc;

use omp_engine::UserError;
use omp_host::Workspace;
use omp_text::figures::count;
use omp_text::sanitize;
use omp_tools::worktree::{self, ChangeKind, Worktree};

use super::confirm::confirm;
use super::worktree::{find, line_counts, sessions_in, written_by};
use super::{CliResult, Globals, print, say};

/// Bring a worktree's changes into your checkout, after a preview
#[derive(clap::Args)]
pub struct Merge {
    /// A worktree's name, the id of a session in it, or `last` for this project's newest
    #[arg(default_value = "last")]
    session: String,
    /// Take the worktree's last merge back
    #[arg(long)]
    undo: bool,
    /// Merge in spite of conflicts, and mark them in the files
    #[arg(long)]
    markers: bool,
    /// Print what would change as a patch, and change nothing
    #[arg(long, conflicts_with_all = ["markers", "yes"])]
    patch: bool,
    /// Do it without asking
    #[arg(short, long)]
    yes: bool,
}

impl Merge {
    pub async fn run(self, globals: Globals) -> CliResult {
        let workspace = Arc::new(globals.workspace()?);
        let worktree = find(&workspace, &self.session)?;
        let name = &worktree.name;
        if !worktree.root.exists() {
            let message = format!("the worktree {} has been deleted", worktree.root.display());
            return Err(UserError::new(message).hint("`omp gc` forgets it").into());
        }
        if !worktree.origin().join(".git").exists() {
            let (origin, root) = (worktree.origin().display(), worktree.root.to_string_lossy());
            let root = shlex::try_quote(&root).unwrap_or_default();
            let hint = format!(
                "if it has moved, run `git worktree repair {root}` in its new place, and merge there"
            );
            return Err(UserError::new(format!("the checkout {origin} is gone")).hint(hint).into());
        }
        let failed = |error: io::Error| UserError::new(format!("cannot merge `{name}`: {error}"));
        let merge = if self.undo {
            let never = || UserError::new(format!("`{name}` has no merge to take back"));
            worktree.undo_merge().await.map_err(failed)?.ok_or_else(never)?
        } else {
            prepare(&workspace, &worktree).await.map_err(failed)?
        };
        if self.patch {
            let patch = merge.patch().await.map_err(failed)?;
            if stdout().is_terminal() {
                return print(String::from_utf8_lossy(&patch).trim_end());
            }
            return Ok(stdout().write_all(&patch)?);
        }
        if merge.is_empty() && !self.undo {
            say("note", &format!("`{name}` has nothing new to merge"));
            return Ok(());
        }

        let what = if self.undo {
            format!("take `{name}` out of")
        } else {
            format!("merge `{name}` into")
        };
        print(&format!("To {what} {}:", worktree.origin().display()))?;
        print_preview(&merge)?;
        self.check_conflicts(&merge, &worktree)?;
        let (files, conflicts) = (count(merge.changes.len(), "file"), merge.conflicts.len());
        confirm(&format!("Change {files}?"), self.yes)?;
        merge
            .apply()
            .await
            .map_err(|error| failed(error).hint("run it again for a new preview"))?;
        let back = if self.undo { "" } else { " --undo" };
        print(&format!("Changed {files}. `omp merge {name}{back}` takes that back."))?;
        if conflicts > 0 {
            say("warning", &format!("conflict markers are in {}", count(conflicts, "file")));
        }
        Ok(())
    }

    fn check_conflicts(&self, merge: &worktree::Merge, worktree: &Worktree) -> CliResult {
        let refuse = |why: String, hint: String| {
            Err(UserError::new(format!("{why}, so nothing was changed")).hint(hint).into())
        };
        if let Some(path) = merge.unmarked_conflicts().next() {
            let hint =
                format!("make it the same in the checkout and in {}", worktree.root.display());
            return refuse(format!("`{path}` has a conflict that markers cannot show"), hint);
        }
        if !merge.conflicts.is_empty() && !self.markers {
            let hint = "add `--markers` to go ahead, and resolve them in the files".into();
            return refuse(
                format!("there are conflicts in {}", count(merge.conflicts.len(), "file")),
                hint,
            );
        }
        Ok(())
    }
}

/// Works out the merge, and warns of what it cannot bring.
async fn prepare(workspace: &Workspace, worktree: &Worktree) -> io::Result<worktree::Merge> {
    let sessions = sessions_in(workspace, worktree).map_err(io::Error::other)?;
    if let Some(live) = sessions.iter().find(|listing| listing.live) {
        say("warning", &format!("session {} is open, and may not have finished", live.short_id));
    }
    let work = worktree.work().await?;
    let left_out = work.left_out(written_by(workspace, &sessions)).await?;
    if !left_out.is_empty() {
        let (left_out, root) = (left_out.join(", "), worktree.root.display());
        say("warning", &format!("a merge does not bring {left_out} from {root}"));
    }
    work.merge().await
}

fn print_preview(merge: &worktree::Merge) -> CliResult {
    for change in merge.changes.iter().filter(|change| !merge.conflicts.contains(&change.path)) {
        let verb = match change.kind {
            ChangeKind::Added => "add",
            ChangeKind::Modified => "change",
            ChangeKind::Deleted => "delete",
        };
        print(&format!("  {verb:8}  {}  {}", sanitize(&change.path), line_counts(change)))?;
    }
    merge.conflicts.iter().try_for_each(|path| print(&format!("  conflict  {}", sanitize(path))))
}
