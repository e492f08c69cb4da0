//! Making a worktree.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::sync::Arc;
use std::{fs, io};

use omp_engine::UserError;
use omp_host::process::find_program;
use omp_host::{Workspace, WorktreeHome, blocking};
use omp_store::files;
use serde::{Deserialize, Serialize};

use super::{Git, Record, Worktree, ignored};
use crate::snapshots::Moment;

const MAX_NAME_CHARACTERS: usize = 64;
const MAX_STEM_CHARACTERS: usize = 24;

/// Who works in a worktree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// It has a branch and the small ignored files, and what the user has not committed is uncommitted there too.
    Session,
    /// It has no branch, and starts clean, so that `git diff` shows the subagent its own changes.
    Subagent,
}

/// Whether a word can name a worktree, and so a folder and a branch. `last` stands for the newest.
pub fn is_valid_name(name: &str) -> bool {
    name != "last"
        && name.starts_with(char::is_alphanumeric)
        && name.chars().count() <= MAX_NAME_CHARACTERS
        && name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter))
}

/// A valid name that begins with the words of `stem`, and is unlikely to be taken.
pub fn random_name(stem: &str) -> String {
    let stem: String = stem.chars().take(MAX_STEM_CHARACTERS).collect();
    let suffix = format!("{:05x}", fastrand::u32(..1 << 20));
    let words = stem.split(|letter: char| !letter.is_alphanumeric()).filter(|it| !it.is_empty());
    words.chain([suffix.as_str()]).collect::<Vec<_>>().join("-")
}

impl Worktree {
    /// Copies the workspace into a new worktree, with its uncommitted changes and untracked files. With a `moment`, the
    /// copy is of the files as they were then.
    pub async fn create(
        workspace: &Arc<Workspace>,
        name: &str,
        purpose: Purpose,
        moment: Option<&Arc<Moment>>,
    ) -> Result<Self, UserError> {
        let failed = |error: io::Error| UserError::new(format!("cannot make a worktree: {error}"));
        if !is_valid_name(name) {
            return Err(UserError::usage(format!("`{name}` cannot name a worktree"))
                .hint(format!("use up to {MAX_NAME_CHARACTERS} letters, digits, `-` and `_`, other than `last`")));
        }
        let source = Git::new(workspace, &workspace.root);
        let mut start = head(workspace, &source).await?;
        if let Some(then) = moment.and_then(|moment| moment.head.as_ref()) {
            start = source.find_commit(then).await.map_err(failed)?.unwrap_or(start);
        }

        let home = WorktreeHome::create(workspace).map_err(failed)?;
        let origin = workspace.root.to_string_lossy().into_owned();
        let mut worktree = Self {
            name: name.to_owned(),
            root: home.folder.join(name),
            workspace: workspace.clone(),
            home,
            record: Record { purpose, origin, start: start.clone(), copied: BTreeSet::new() },
        };
        let taken = |what: String| {
            UserError::new(format!("{what} exists already")).hint("choose another name")
        };
        if let Some(branch) = worktree.branch()
            && source.find_commit(&format!("refs/heads/{branch}")).await.map_err(failed)?.is_some()
        {
            return Err(taken(format!("the branch {branch}")));
        }
        // Of two processes that want one name, only one can make its folder.
        fs::create_dir(&worktree.root).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => taken(format!("the worktree {}", worktree.root.display())),
            _ => failed(error),
        })?;
        if let Err(error) = worktree.fill(&source, &start, moment).await {
            if let Err(error) = worktree.remove().await {
                tracing::warn!(%error, "half of a worktree was not removed");
            }
            return Err(failed(error));
        }
        Ok(worktree)
    }

    /// Checks out the commit `start`, brings the files over, and records them as the base.
    async fn fill(
        &mut self,
        source: &Git,
        start: &str,
        moment: Option<&Arc<Moment>>,
    ) -> io::Result<()> {
        let mut tree = source.on_copy_of_index().await?.stage_all(&[]).await?;
        let (branch, root, git) = (self.branch(), self.root.to_string_lossy(), self.git());
        let head = branch.as_deref().map_or(vec!["--detach"], |branch| vec!["-b", branch]);
        self.edit_list(&[&["worktree", "add", "--quiet"], &head[..], &[&root, start]].concat())
            .await?;
        // In a sparse checkout, the user's files outside its folders come along too.
        git.run(&["read-tree", "--reset", "-u", "--no-sparse-checkout", &tree]).await?;

        let mut copied = Vec::new();
        if self.purpose() == Purpose::Session {
            let listed = source.paths(&ignored::LIST).await?;
            let (workspace, root) = (self.workspace.clone(), self.root.clone());
            copied = blocking(move || ignored::copy(&workspace, listed, &root)).await?;
        }
        if let Some(moment) = moment {
            let (moment, root) = (moment.clone(), self.root.clone());
            copied.extend(blocking(move || moment.write_into(&root)).await?);
            tree = git.stage_all(&[]).await?;
        }
        let root = self.root.clone();
        let digests = move || copied.iter().filter_map(|it| ignored::digest(&root, it)).collect();
        self.record.copied = blocking(digests).await;

        let base = git.commit(&tree, &[start], "Uncommitted work").await?;
        self.set_base(&base).await?;
        match self.purpose() {
            Purpose::Session => git.run(&["reset", "--quiet"]).await?,
            Purpose::Subagent => git.run(&["reset", "--soft", &base]).await?,
        };
        fs::create_dir_all(self.folder_like(&self.workspace))?;
        files::replace(&self.root.with_extension("json"), &serde_json::to_vec(&self.record)?)
    }
}

/// The commit that the workspace has checked out, or why it can have no worktree.
async fn head(workspace: &Workspace, git: &Git) -> Result<String, UserError> {
    let cannot = |why: String| UserError::new(format!("cannot make a worktree: {why}"));
    let root = workspace.root.display();
    if find_program("git", workspace).is_none() {
        return Err(cannot("git is not installed".into()).hint("install git 2.38 or later"));
    }
    if !workspace.root.join(".git").exists() {
        return Err(cannot(format!("{root} is not in a git repository"))
            .hint("run `git init` and make a commit first"));
    }
    let head = git.find_commit("HEAD").await.map_err(|error| cannot(error.to_string()))?;
    head.ok_or_else(|| {
        cannot(format!("{root} has no commit yet"))
            .hint("make one first; `git commit --allow-empty -m Start` will do")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_model_gives_a_valid_name_and_no_sentence_or_path_is_one() {
        for stem in ["gpt-5.1:high", "", "../..", "-x", &"long".repeat(40)] {
            assert!(is_valid_name(&random_name(stem)), "{stem}");
        }
        for text in ["", "fix it", "../x", "a/b", "-x", "a.json", "@file", "/review"] {
            assert!(!is_valid_name(text), "{text}");
        }
    }
}
