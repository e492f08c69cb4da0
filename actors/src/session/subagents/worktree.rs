//! An isolated subagent's worktree, whose changes come back as a patch.
//!
//! Invariant: a worktree goes only once all of its work is in a patch on disk.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use omp_engine::output::counted;
use omp_engine::{CallId, Event, Outcome, Severity, State, UserError};
use omp_host::{Workspace, WorktreeHome};
use omp_store::files;
use omp_tools::worktree::{self, Purpose, Work};

/// The worktree in which one subagent works.
pub(super) struct Worktree {
    shared: worktree::Worktree,
    pub root: PathBuf,
    /// What the parent's working folder is in the copy.
    pub cwd: PathBuf,
}

/// Where a subagent's work is, in words for the model and the user.
pub(super) struct HandOver {
    /// How to apply the patch, if there is one.
    pub patch: Option<String>,
    /// Why the worktree stays, if it holds work that is nowhere else.
    pub kept: Option<String>,
}

impl Worktree {
    /// Copies the workspace into a new worktree, for the subagent of this number in a session's call.
    pub async fn create(
        workspace: &Arc<Workspace>,
        session: &str,
        call: CallId,
        number: u32,
    ) -> Result<Self, UserError> {
        let name = format!("{}{number}", name_prefix(session, call));
        let shared = worktree::Worktree::create(workspace, &name, Purpose::Subagent, None).await;
        // The model is not to make a repository or a commit for the sake of `isolated`.
        let shared = shared.map_err(|error| error.hint("go without `isolated`"))?;
        Ok(Self { root: shared.root.clone(), cwd: shared.folder_like(workspace), shared })
    }

    /// Writes the patch, and removes the worktree if that holds all of its work. `written` are the files that the
    /// subagent changed with a file tool.
    pub async fn hand_over(&self, patch: &Path, written: Vec<PathBuf>) -> HandOver {
        let kept = |why: String| {
            let (root, name) = (quoted(&self.root), &self.shared.name);
            format!("Its worktree {root} is kept, as {why}. To delete it: omp gc --worktree {name}")
        };
        let saved = async {
            let work = self.shared.work().await?;
            io::Result::Ok((save_patch(&work, patch).await?, work))
        };
        let (files, work) = match saved.await {
            Ok(saved) => saved,
            Err(error) => {
                let why = format!("no patch could be made ({error})");
                return HandOver { patch: None, kept: Some(kept(why)) };
            }
        };
        let patch = (files > 0).then(|| {
            format!(
                "Its patch is not applied yet ({} changed). To apply it: git -C {} apply {}",
                counted(files, "file", "files"),
                quoted(self.shared.origin()),
                quoted(patch)
            )
        });
        let why_kept = match work.left_out(written).await {
            Ok(work) if work.is_empty() => None,
            Ok(work) => Some(format!("no patch holds {}", work.join(", "))),
            Err(error) => Some(format!("it could not be searched for other work ({error})")),
        };
        if why_kept.is_none()
            && let Err(error) = self.shared.remove().await
        {
            tracing::warn!(%error, "a worktree was not removed");
        }
        HandOver { patch, kept: why_kept.map(kept) }
    }
}

/// Writes the changes to `path` if there are any, and returns the number of their files.
async fn save_patch(work: &Work<'_>, path: &Path) -> io::Result<u64> {
    let changes = work.changes().await?;
    if !changes.is_empty() {
        let patch = work.patch().await?;
        files::create_private_parent(path)?;
        files::replace_with(path, |mut file| {
            file.write_all(&patch).and_then(|()| omp_store::sync::full(file))
        })?;
    }
    Ok(changes.len() as u64)
}

/// How the names of a call's worktrees begin, so that a resume can find them.
fn name_prefix(session: &str, call: CallId) -> String {
    format!("{session}-{call}-")
}

/// The sentence that names the worktree of a subagent which never came to hand its work over.
pub(super) fn abandoned(root: &Path) -> String {
    format!("A subagent was cut off, and its work stays in the worktree {}", quoted(root))
}

/// Adds to the events of a resume where the subagents that a crash cut off had been working, in calls and in jobs.
pub(crate) fn name_abandoned_worktrees(
    events: &mut Vec<Event>,
    state: &State,
    workspace: &Workspace,
) {
    let mut accounts = Vec::new();
    let mut lines_for = |call| {
        let found = accounts_of(&name_prefix(&state.id, call), workspace);
        let lines: Vec<_> = found.iter().map(|account| format!("\n[{account}]")).collect();
        accounts.extend(found);
        lines
    };
    for event in events.iter_mut() {
        match event {
            Event::CallFinished { call, outcome: Outcome::Unknown, text, facts } => {
                let lines = lines_for(*call);
                facts.closing_lines += lines.len() as u32;
                text.extend(lines);
            }
            Event::JobEnded { job, output, .. } => {
                if let Some(job) = state.job(*job).filter(|job| job.has_subagents) {
                    output.push_str(lines_for(job.call).concat().trim_start());
                }
            }
            _ => {}
        }
    }
    let notice = |text| Event::Noticed { severity: Severity::Warning, text };
    events.extend(accounts.into_iter().map(notice));
}

/// The sentence for each worktree whose name begins with `prefix`.
fn accounts_of(prefix: &str, workspace: &Workspace) -> Vec<String> {
    let homes = WorktreeHome::all(workspace).into_iter().map(|home| home.folder);
    // Version 0.1 kept the worktrees of all projects in one folder.
    let folders = homes.chain([workspace.home.join("worktrees")]);
    let entries = folders.flat_map(std::fs::read_dir).flatten().flatten();
    entries
        .filter(|it| it.file_name().to_string_lossy().starts_with(prefix) && it.path().is_dir())
        .map(|entry| abandoned(&entry.path()))
        .collect()
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}
