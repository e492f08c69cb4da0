//! `omp undo`: files as they were before the last turn that changed any, or at an event.

use std::io::{Write, stdout};
use std::sync::Arc;

use omp_actors::session::{Opening, Session};
use omp_engine::request::{self, PreviewUndo};
use omp_engine::undo::{Preview, Restored};
use omp_engine::{Seq, UserError};
use omp_host::{Workspace, WorktreeHome};
use omp_store::SessionFolder;
use omp_tools::worktree::Worktree;

use super::confirm::confirm;
use super::{CliResult, Globals, print, say};
use omp_text::figures::{count, extent};
use omp_text::sanitize;

/// Put files back as they were before the last turn that changed any
#[derive(clap::Args)]
pub struct Undo {
    /// An id, the start of one, or `last` for the newest in this folder
    #[arg(default_value = "last")]
    session: String,
    /// Go back to this event instead, over any number of turns
    #[arg(long, value_name = "SEQ", value_parser = clap::value_parser!(u64).range(1..))]
    at: Option<Seq>,
    /// Also put back files that have changed again since the turn. This too can be undone
    #[arg(long)]
    force: bool,
    /// Do it without asking
    #[arg(short, long)]
    yes: bool,
}

impl Undo {
    pub async fn run(self, globals: Globals) -> CliResult {
        let here = Arc::new(globals.workspace()?);
        let folder = here.store().find(&self.session, &here.cwd);
        if self.session == "last" && self.at.is_none() {
            refuse_after_merge(&here, folder.as_ref().ok()).await?;
        }
        let folder = folder?;
        let cwd = folder.meta().unwrap_or_default().cwd;
        if let Some(worktree) = Worktree::holding(&here, &cwd)
            && worktree.merged_at().await.is_some()
        {
            let name = &worktree.name;
            let back = format!("`omp merge {name} --undo` takes its merge back");
            say("note", &format!("this changes only the worktree `{name}`; {back}"));
        }
        if folder.is_live() {
            return Err(UserError::new(format!("session {} is open", folder.id()))
                .hint("use `/undo` there, or close it first")
                .into());
        }
        let services = globals.in_folder_of(&folder)?.services()?;
        let session = Session::open(services, Opening::Resume(folder))?;
        let undone = self.undo_in(&session).await;
        let closed = session.close().await;
        undone.and(closed.map_err(Into::into))
    }

    async fn undo_in(&self, session: &Session) -> CliResult {
        let feed = session.follow().await?;
        let state = feed.state();
        let last = session.opened_with().first().map_or(state.seq, |opening| opening.seq - 1);
        if let Some(at) = self.at.filter(|at| *at > last) {
            return Err(UserError::new(format!("session {} has no event {at}", state.id))
                .hint(format!("choose one from 1 to {last}"))
                .into());
        }
        let preview = session.ask(PreviewUndo { at: self.at, force: self.force }).await?;
        print_preview(&preview)?;
        let Preview { subject, rows, undone, disputed, not_covered, basis, .. } = preview;
        if undone.is_empty() && disputed.is_empty() {
            if rows.len() > not_covered {
                let error = UserError::new("cannot put back git's state");
                return Err(error.hint("`--at` goes back further").into());
            }
            if not_covered > 0 {
                let lost = count(not_covered, "path");
                let error =
                    UserError::new(format!("cannot put back {lost} that no snapshot covers"));
                return Err(error.hint("`--at` goes back further").into());
            }
            say("note", "there is nothing to undo");
            return Ok(());
        }
        let from = state.undo.since(self.at).first().map_or(1, |span| span.seq - 1);
        // Nobody reads the preview under `--yes`, and it may be the later turn that did harm.
        if let Some(later) = state.undo.passed_over().filter(|_| self.yes && self.at.is_none()) {
            let earlier = format!("`omp undo {} --at {from}` undoes {subject}", self.session);
            return Err(later.cannot("it changed no file that omp can see").hint(earlier).into());
        }
        if !undone.is_empty() {
            confirm(&format!("Put back {}?", extent(undone)), self.yes)?;
            let undo = request::Undo { basis, force: self.force };
            let Restored { extent: restored, failures } = session.ask(undo).await?;
            if !restored.is_empty() {
                writeln!(
                    stdout(),
                    "Put back {}. Another `omp undo` takes that back.",
                    extent(restored)
                )?;
            }
            if !failures.is_empty() {
                for failure in failures.iter() {
                    say("error", failure);
                }
                let message = format!("{} could not be put back", count(failures.len(), "file"));
                return Err(UserError::new(message).into());
            }
        }
        if !disputed.is_empty() {
            let left = format!(
                "left {} alone that may hold work other than the session's",
                extent(disputed)
            );
            let force = format!("`omp undo {} --at {from} --force` overrides that", self.session);
            if undone.is_empty() {
                return Err(UserError::new(left).hint(force).into());
            }
            say("warning", &format!("{left}; {force}"));
        }
        Ok(())
    }
}

/// Fails if a merge came after the folder's last session. The user then means the merge, and would lose an older turn.
async fn refuse_after_merge(
    here: &Arc<Workspace>,
    last: Option<&SessionFolder>,
) -> Result<(), UserError> {
    let used_at = last.and_then(SessionFolder::meta).map_or(0, |meta| meta.updated_at / 1000);
    let mut merges = Vec::new();
    for worktree in Worktree::list(here, &WorktreeHome::of(here)) {
        if worktree.origin() == here.root
            && let Some(at) = worktree.merged_at().await.filter(|at| *at >= used_at)
        {
            merges.push((at, worktree.name));
        }
    }
    let Some((_, name)) = merges.into_iter().max() else { return Ok(()) };
    let mut hint = format!("`omp merge {name} --undo` takes that back");
    if let Some(last) = last {
        hint += &format!(", and `omp undo {}` undoes the last turn before it", last.id());
    }
    Err(UserError::new(format!("omp's last change here was the merge of `{name}`")).hint(hint))
}

fn print_preview(preview: &Preview) -> CliResult {
    if !preview.subject.is_empty() {
        print(&format!("To undo {}:", preview.subject))?;
    }
    for (verb, file) in &preview.rows {
        print(&format!("  {verb:11}  {}", sanitize(file)))?;
    }
    preview.notes.iter().try_for_each(|note| print(note))
}
