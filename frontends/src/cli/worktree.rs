//! `--worktree`.

use std::path::PathBuf;
use std::sync::Arc;

use omp_engine::UserError;
use omp_host::{Workspace, WorktreeHome};
use omp_tools::worktree::{Purpose, Worktree, random_name};

use super::{Globals, say};
use crate::worktrees::{find, is_top_level, reason_to_keep, remove, sessions_in};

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
            // An imported session may name a folder that only seems to be inside.
            let cwd = newest.and_then(|it| std::fs::canonicalize(it.meta.cwd).ok());
            let cwd = cwd.filter(|it| it.starts_with(&worktree.root));
            let cwd = cwd.unwrap_or_else(|| worktree.root.clone());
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

    /// Says how to go on from here. A new worktree in which nothing was said or done is removed instead, unless
    /// a session was `left_working` there.
    pub async fn end(self, left_working: bool) {
        let Self { workspace, worktree, is_new, .. } = self;
        let has_session =
            left_working || sessions_in(&workspace, &worktree).map_or(true, |it| !it.is_empty());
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
