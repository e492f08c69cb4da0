//! Bringing a worktree's changes into the checkout that it came from, and taking them out again.
//!
//! Both are a three-way merge with the checkout's present files, uncommitted work included, on a copy of its index. A
//! merge gives the worktree a new base, whose parents are the old base and a commit of what the merge changed. So a later
//! merge brings only what is new, and each can be undone.

use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use omp_engine::state::receipt::FileStat;

use super::work::changes;
use super::{Git, Work, Worktree};

/// A merge, or the undoing of one, that has been worked out and has changed nothing yet.
pub struct Merge {
    /// What happens to the checkout's files.
    pub changes: Vec<FileStat>,
    /// The files that both sides changed in ways that do not fit together.
    pub conflicts: Vec<String>,
    /// Git in the checkout, on an index that holds `before`.
    git: Git,
    /// A commit of the checkout's files.
    before: String,
    /// The tree that they become, with conflict markers where there are conflicts.
    after: String,
    worktree: Worktree,
    next_base: String,
}

impl Work<'_> {
    /// Works out the merge of these changes into the worktree's origin.
    pub async fn merge(&self) -> io::Result<Merge> {
        let mut merge = self.worktree.three_way(&self.base, &self.tree).await?;
        let merged = merge.git.commit(&merge.after, &[&merge.before], "Merge").await?;
        merge.next_base = merge.git.commit(&self.tree, &[&self.base, &merged], "Merged").await?;
        Ok(merge)
    }
}

impl Worktree {
    /// When its last merge that still stands was made, in seconds since the Unix epoch.
    pub async fn merged_at(&self) -> Option<u64> {
        let merge = format!("{}^2", self.base().await.ok()?);
        let time = ["rev-list", "--max-count=1", "--timestamp", &merge, "--"];
        self.git().text(&time).await.ok()?.split(' ').next()?.parse().ok()
    }

    /// Works out how to take its last merge back, if it has had one.
    pub async fn undo_merge(&self) -> io::Result<Option<Merge>> {
        let base = self.base().await?;
        let Some(merged) = self.git().find_commit(&format!("{base}^2")).await? else {
            return Ok(None);
        };
        let merge = self.three_way(&merged, &format!("{merged}^^{{tree}}")).await?;
        Ok(Some(Merge { next_base: format!("{base}^"), ..merge }))
    }

    /// Merges what leads from the commit `base` to `tree` with the origin's files.
    async fn three_way(&self, base: &str, tree: &str) -> io::Result<Merge> {
        let origin = self.origin();
        let git = Git::new(&self.workspace, origin).on_copy_of_index().await?;
        // Git would overwrite an ignored file without a word, so any that is in the way takes part in the merge.
        let paths = git.paths(&["diff-tree", "-r", "-z", "--name-only", base, tree]).await?;
        let in_the_way: Vec<_> = paths.iter().filter_map(|path| in_the_way(origin, path)).collect();
        let present = git.stage_all(&in_the_way).await?;
        let before = git.commit(&present, &[base], "The checkout").await?;
        let incoming = git.commit(tree, &[base], "The worktree").await?;

        // Git labels conflict markers with these names, and reads them as it does the output of `git describe`.
        let sides = [format!("checkout-0-g{before}"), format!("worktree-0-g{incoming}")];
        let merge = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"];
        let (is_clean, printed) = git.ask(&[&merge[..], &[&sides[0], &sides[1]]].concat()).await?;
        let fields = printed.split_str("\0").filter(|field| !field.is_empty());
        let mut fields = fields.map(|field| field.to_str_lossy().into_owned());
        let after = fields.next().ok_or_else(|| io::Error::other("git gave no merged tree"))?;
        let mut conflicts: Vec<_> = fields.collect();
        // Some conflicts, such as a folder that was renamed in two ways, belong to no file.
        if !is_clean && conflicts.is_empty() {
            conflicts.push(".".into());
        }
        let changes = changes(&git, &before, &after).await?;
        let (worktree, next_base) = (self.clone(), base.to_owned());
        Ok(Merge { changes, conflicts, git, before, after, worktree, next_base })
    }
}

impl Merge {
    /// Whether the checkout has all of it already.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.conflicts.is_empty()
    }

    /// The conflicts that would leave no trace in the checkout, such as one in a binary file.
    pub fn unmarked_conflicts(&self) -> impl Iterator<Item = &String> {
        self.conflicts.iter().filter(|path| self.changes.iter().all(|it| it.path != **path))
    }

    /// What happens to the checkout's files, as a patch.
    pub async fn patch(&self) -> io::Result<Vec<u8>> {
        self.git.patch(&self.before, &self.after).await
    }

    /// Changes the checkout's files. If one of them has changed since the merge was worked out, git changes none.
    pub async fn apply(self) -> io::Result<()> {
        let Self { git, before, after, worktree, next_base, .. } = self;
        git.run(&["read-tree", "-m", "-u", "--no-sparse-checkout", &before, &after]).await?;
        worktree.set_base(&next_base).await
    }
}

/// What the checkout has where a file of this path would go: a file or link above it, or anything at the path itself.
fn in_the_way(root: &Path, path: &Path) -> Option<PathBuf> {
    let found = |path: &Path| root.join(path).symlink_metadata().ok();
    let above = path.ancestors().skip(1).filter(|it| found(it).is_some_and(|it| !it.is_dir()));
    above.last().or(found(path).map(|_| path)).map(PathBuf::from)
}
