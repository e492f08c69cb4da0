//! Where a worktree's base is kept: in the git bundle `<name>.bundle`, beside the worktree.
//!
//! The base holds the user's untracked files, so no ref of their repository may lead to it: `git push --mirror` would
//! publish them. Without a ref `git gc` may prune it, and then the bundle brings it back.

use std::io;
use std::path::PathBuf;

use super::Worktree;

/// A bundle can only be made from a ref. This one is the worktree's own, and lasts only that long.
const BUNDLED_REF: &str = "refs/worktree/omp-base";

impl Worktree {
    /// The id of its base, which the repository then has.
    pub(super) async fn base(&self) -> io::Result<String> {
        let (git, bundle) = (self.git(), self.bundle());
        let bundle = bundle.to_string_lossy();
        let head = git.text(&["bundle", "list-heads", &bundle]).await?;
        let base = head.split(' ').next().unwrap_or_default();
        if git.find_commit(base).await?.is_none() {
            git.run(&["bundle", "unbundle", &bundle]).await?;
        }
        Ok(base.to_owned())
    }

    pub(super) async fn set_base(&self, revision: &str) -> io::Result<()> {
        let (git, bundle) = (self.git(), self.bundle());
        let commits = format!("{}..{BUNDLED_REF}", self.record.start);
        git.run(&["update-ref", BUNDLED_REF, revision]).await?;
        let made = git.run(&["bundle", "create", &bundle.to_string_lossy(), &commits]).await;
        git.run(&["update-ref", "-d", BUNDLED_REF]).await.and(made).map(drop)
    }

    pub(super) fn bundle(&self) -> PathBuf {
        self.root.with_extension("bundle")
    }
}
