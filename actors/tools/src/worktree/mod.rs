//! Git worktrees in omp's home, in which a session or a subagent works apart from the user's checkout.
//!
//! A worktree's *base* is a commit of the files that it started with, or had at its last merge. Its work is what differs
//! from that, whether or not it was committed.
//!
//! Invariant: the user's index, branches and stash are never touched, and their files only by a [`Merge`].

mod base;
mod create;
mod git;
mod ignored;
mod leftovers;
mod merge;
mod work;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

pub use create::{Purpose, is_valid_name, random_name};
use git::Git;
pub use merge::Merge;
use omp_host::project::{common_git_folder, own_git_folder};
use omp_host::{Workspace, WorktreeHome, blocking};
use omp_store::files;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
pub use work::Work;

/// Of this process's tasks, only one at a time waits for the lock of [`Worktree::edit_list`].
static LIST: Mutex<()> = Mutex::const_new(());

/// A worktree that omp has made.
#[derive(Clone)]
pub struct Worktree {
    pub name: String,
    pub root: PathBuf,
    workspace: Arc<Workspace>,
    home: WorktreeHome,
    record: Record,
}

/// What omp knows of a worktree that git does not. It is `<name>.json`, beside the worktree.
#[derive(Clone, Serialize, Deserialize)]
struct Record {
    purpose: Purpose,
    /// The root of the checkout that it was copied from.
    origin: String,
    /// The commit that it first checked out.
    start: String,
    /// A digest of each ignored file that it started with.
    copied: BTreeSet<String>,
}

impl Worktree {
    /// The worktrees in one checkout's folder, by name.
    pub fn list(workspace: &Arc<Workspace>, home: &WorktreeHome) -> Vec<Self> {
        let mut files = files::names_in(&home.folder).unwrap_or_default();
        files.sort();
        let names = files.iter().filter_map(|file| file.strip_suffix(".json"));
        names.filter_map(|name| Self::named(workspace, home, name)).collect()
    }

    /// The worktree of this name, if there is one. The user may have deleted its folder.
    pub fn named(workspace: &Arc<Workspace>, home: &WorktreeHome, name: &str) -> Option<Self> {
        let root = Some(home.folder.join(name)).filter(|_| is_valid_name(name))?;
        let record = serde_json::from_slice(&fs::read(root.with_extension("json")).ok()?).ok()?;
        let (workspace, home) = (workspace.clone(), home.clone());
        Some(Self { name: name.to_owned(), root, workspace, home, record })
    }

    /// The worktree that holds this folder, of any project.
    pub fn holding(workspace: &Arc<Workspace>, folder: &str) -> Option<Self> {
        let homes = WorktreeHome::all(workspace);
        homes.iter().find_map(|home| Self::named(workspace, home, home.name_at(folder)?))
    }

    pub fn purpose(&self) -> Purpose {
        self.record.purpose
    }

    /// How long ago it was made.
    pub fn age(&self) -> Option<Duration> {
        self.root.with_extension("json").metadata().ok()?.modified().ok()?.elapsed().ok()
    }

    /// The branch that it was made with. A subagent's has none.
    pub fn branch(&self) -> Option<String> {
        (self.purpose() == Purpose::Session).then(|| format!("omp/{}", self.name))
    }

    /// The checkout that its work is merged into: the one that it was copied from or, if that is gone, the user's own.
    pub fn origin(&self) -> &Path {
        let origin = Path::new(&self.record.origin);
        let mut known = [origin, &self.home.main_root].into_iter();
        // The project may have moved to where omp now runs.
        let is_here = || {
            let common = common_git_folder(&self.root);
            common.is_some()
                && common == common_git_folder(&self.workspace.root)
                && self.root != self.workspace.root
        };
        let found = known.find(|root| root.join(".git").exists());
        found.unwrap_or_else(|| if is_here() { &self.workspace.root } else { origin })
    }

    /// The folder of the worktree that stands for the working folder of another checkout.
    pub fn folder_like(&self, other: &Workspace) -> PathBuf {
        let within = other.cwd.strip_prefix(&other.root).unwrap_or(Path::new(""));
        self.root.join(within).components().collect()
    }

    /// Deletes it, whatever it holds. A branch with commits that are nowhere else stays, and is returned.
    pub async fn remove(&self) -> io::Result<Option<String>> {
        let origin = self.origin();
        let remove = ["worktree", "remove", "--force", &self.root.to_string_lossy()];
        if let Err(error) = self.edit_list(&remove).await {
            // Git has its reasons, such as a lock, unless it no longer knows the worktree.
            if own_git_folder(&self.root).is_some_and(|folder| folder.exists()) {
                return Err(error);
            }
            if self.root.exists() {
                fs::remove_dir_all(&self.root)?;
            }
        }
        let mut kept = None;
        if origin.join(".git").exists() {
            kept = self.remove_branch(&Git::new(&self.workspace, origin)).await?;
        }
        for file in [self.bundle(), self.root.with_extension("json")] {
            if file.exists() {
                fs::remove_file(file)?;
            }
        }
        Ok(kept)
    }

    async fn remove_branch(&self, git: &Git) -> io::Result<Option<String>> {
        let mut kept = None;
        if let Some(branch) = self.branch()
            && let Some(tip) = git.find_commit(&format!("refs/heads/{branch}")).await?
        {
            let exclude = format!("--exclude={branch}");
            let others = ["HEAD", &exclude, "--branches", "--tags", "--remotes", "--"];
            let own = git.text(&[&["rev-list", "-1", &tip, "--not"], &others[..]].concat()).await?;
            // Git refuses to delete a branch that the user has since checked out.
            if !own.is_empty() || git.run(&["branch", "-D", &branch]).await.is_err() {
                kept = Some(branch);
            }
        }
        Ok(kept)
    }

    /// Runs a command that changes git's list of worktrees, which two git processes cannot do at once.
    async fn edit_list(&self, arguments: &[&str]) -> io::Result<()> {
        let _alone = LIST.lock().await;
        let lock = files::open_private(&self.home.folder.join(".lock"))?;
        let _lock = blocking(move || lock.lock().map(|()| lock)).await?;
        Git::new(&self.workspace, self.origin()).run(arguments).await.map(drop)
    }

    fn git(&self) -> Git {
        Git::new(&self.workspace, &self.root)
    }
}
