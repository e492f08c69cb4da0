//! `--worktree`, and what the commands that merge and remove worktrees share.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use omp_engine::{Event, State, ToolKind, UserError};
use omp_host::{Workspace, WorktreeHome};
use omp_store::Listing;
use omp_text::figures::count;
use omp_tools::worktree::{Change, Purpose, Worktree, is_valid_name, random_name};

use super::{Globals, say};

/// A run's stay in a worktree.
pub struct Visit {
    workspace: Arc<Workspace>,
    worktree: Worktree,
    is_new: bool,
    /// The folder for the run to work in.
    pub cwd: PathBuf,
}

/// The name that `--worktree` was given. A value that can be no name, such as a sentence, joins the message's `words`.
pub fn name_from(
    value: Option<String>,
    words: &mut Vec<String>,
) -> Result<Option<String>, UserError> {
    let Some(value) = value else { return Ok(None) };
    let starts_message =
        |word: &str| word.contains(char::is_whitespace) || word.starts_with(['@', '/']);
    if starts_message(&value) {
        words.insert(0, value);
        return Ok(None);
    }
    let arguments: Vec<_> = std::env::args_os().collect();
    if let Some(next) = words.first().filter(|word| !starts_message(word))
        && arguments.windows(3).any(|three| three == ["--worktree", &value, next])
    {
        let message = format!("`{value}` may be the worktree's name, or the start of the message");
        return Err(UserError::usage(message)
            .hint(format!("put the message in quotes, or write `--worktree={value}`")));
    }
    Ok(Some(value))
}

impl Visit {
    /// Enters the worktree of this name, which is made if there is none. With `continues`, it is the one with the
    /// newest session.
    pub async fn start(
        globals: &Globals,
        name: Option<String>,
        continues: bool,
    ) -> Result<Self, UserError> {
        let workspace = Arc::new(globals.workspace()?);
        if continues {
            let worktree = find(&workspace, name.as_deref().unwrap_or("last"))?;
            let newest = sessions_in(&workspace, &worktree)?.into_iter().find(is_top_level);
            let cwd = newest.map_or(worktree.root.clone(), |listing| listing.meta.cwd.into());
            return Ok(Self { workspace, worktree, is_new: false, cwd });
        }
        let name = name.unwrap_or_else(|| random_name("work"));
        let mut existing = Worktree::named(&workspace, &WorktreeHome::of(&workspace), &name);
        if let Some(deleted) = existing.take_if(|worktree| !worktree.root.exists()) {
            remove(&deleted).await?;
        }
        let is_new = existing.is_none();
        let worktree = match existing {
            Some(worktree) => worktree,
            None => Worktree::create(&workspace, &name, Purpose::Session, None).await?,
        };
        if let Some(live) = sessions_in(&workspace, &worktree)?.iter().find(|it| it.live) {
            let id = &live.short_id;
            return Err(UserError::new(format!("session {id} is open in the worktree `{name}`"))
                .hint(format!("choose another name, or join it with `omp attach {id}`")));
        }
        let which = if is_new { "new" } else { "existing" };
        say("note", &format!("working in the {which} worktree {}", worktree.root.display()));
        let cwd = Some(worktree.folder_like(&workspace)).filter(|cwd| cwd.is_dir());
        Ok(Self { cwd: cwd.unwrap_or(worktree.root.clone()), workspace, worktree, is_new })
    }

    /// Says how to go on from here. A new worktree in which nothing was said or done is removed instead.
    pub async fn end(self) {
        let Self { workspace, worktree, is_new, .. } = self;
        let has_session = sessions_in(&workspace, &worktree).map_or(true, |it| !it.is_empty());
        if is_new
            && !has_session
            && reason_to_keep(&workspace, &worktree).await.is_none()
            && worktree.remove().await.is_ok()
        {
            return say("note", "the worktree was not used, and is removed");
        }
        let name = &worktree.name;
        let mut hint = format!("`omp merge {name}` brings its changes into your checkout");
        if has_session {
            hint += &format!(", and `omp --worktree {name} --continue` goes on there");
        }
        say("hint", &hint);
    }
}

fn is_top_level(listing: &Listing) -> bool {
    listing.meta.parent.is_none()
}

/// The worktree that the user means: by its name, by a session that works in it, or `last` for this project's newest.
pub fn find(workspace: &Arc<Workspace>, name: &str) -> Result<Worktree, UserError> {
    let (home, store) = (WorktreeHome::of(workspace), workspace.store());
    let named = |name: &str| Worktree::named(workspace, &home, name);
    if let Some(worktree) = named(name) {
        return Ok(worktree);
    }
    let all = Worktree::list(workspace, &home);
    let names: Vec<_> = all.iter().map(|worktree| worktree.name.as_str()).collect();
    let hint = if names.is_empty() {
        "this project has none; `omp --worktree` makes one".to_owned()
    } else {
        format!("this project has {}", names.join(", "))
    };
    let (found, missing) = if name == "last" {
        let mut listings = store.try_list()?.into_iter().filter(is_top_level);
        let newest = listings.find_map(|listing| named(home.name_at(&listing.meta.cwd)?));
        (newest, "no session works in a worktree".to_owned())
    } else if is_valid_name(name) && store.list().iter().any(|it| it.id.starts_with(name)) {
        let cwd = store.find(name, &workspace.cwd)?.meta().unwrap_or_default().cwd;
        (Worktree::holding(workspace, &cwd), format!("session {name} has no worktree"))
    } else {
        // A project that has moved or gone has left its worktrees in another folder.
        let homes = WorktreeHome::all(workspace);
        let mut orphans = homes.iter().filter(|home| !home.main_root.join(".git").exists());
        let orphan = orphans.find_map(|home| Worktree::named(workspace, home, name));
        (orphan, format!("there is no worktree or session `{name}`"))
    };
    found.ok_or_else(|| UserError::new(missing).hint(hint))
}

/// The sessions that last ran in a worktree, newest first.
pub fn sessions_in(workspace: &Workspace, worktree: &Worktree) -> Result<Vec<Listing>, UserError> {
    let mut listings = workspace.store().try_list()?;
    listings.retain(|listing| Path::new(&listing.meta.cwd).starts_with(&worktree.root));
    Ok(listings)
}

/// The files that these sessions changed with a file tool.
pub fn written_by(workspace: &Workspace, sessions: &[Listing]) -> Vec<PathBuf> {
    let mut written = Vec::new();
    for listing in sessions {
        let mut state = State::default();
        for record in workspace.store().folder(&listing.id).records(1).map_while(Result::ok) {
            state.apply(&record);
            if let Event::FileSeen { call, path, .. } = record.event
                && state.call(call).is_none_or(|call| call.profile().kind != ToolKind::Read)
            {
                written.push(path.into());
            }
        }
    }
    written
}

/// Why a worktree may be removed only if the user names it. There is no reason if nothing would be lost with it.
pub async fn reason_to_keep(workspace: &Workspace, worktree: &Worktree) -> Option<String> {
    let search = async {
        let sessions = sessions_in(workspace, worktree).map_err(io::Error::other)?;
        if let Some(live) = sessions.iter().find(|listing| listing.live) {
            return Ok(Some(format!("session {} is open in it", live.short_id)));
        }
        if !worktree.root.exists() {
            return Ok(None);
        }
        let work = worktree.work().await?;
        let mut unmerged = work.left_out(written_by(workspace, &sessions)).await?;
        if !work.merge().await?.is_empty() {
            unmerged.insert(0, summary(&work.changes().await?));
        }
        let reason = format!("it has unmerged work: {}", unmerged.join(", "));
        io::Result::Ok((!unmerged.is_empty()).then_some(reason))
    };
    search.await.unwrap_or_else(|error| Some(format!("it cannot be read ({error})")))
}

/// Deletes a worktree, whatever it holds, and says so if its branch stays.
pub async fn remove(worktree: &Worktree) -> Result<(), UserError> {
    let kept = worktree.remove().await.map_err(|error| {
        UserError::new(format!("cannot delete the worktree `{}`: {error}", worktree.name))
    })?;
    if let Some(branch) = kept {
        say("note", &format!("the branch {branch} stays, with its commits"));
    }
    Ok(())
}

/// Such as `3 files +12 -4`.
pub fn summary(changes: &[Change]) -> String {
    let added: u64 = changes.iter().filter_map(|change| change.added).sum();
    let removed: u64 = changes.iter().filter_map(|change| change.removed).sum();
    format!("{} +{added} -{removed}", count(changes.len(), "file"))
}

/// Such as `+12 -4`, for one file.
pub fn line_counts(change: &Change) -> String {
    let counts = change.added.zip(change.removed);
    counts.map_or("binary".into(), |(added, removed)| format!("+{added} -{removed}"))
}
