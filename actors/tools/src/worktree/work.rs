//! What has been done in a worktree since its base.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use omp_engine::state::receipt::{FileStat, FileStatus};
use omp_host::blocking;

use super::leftovers::Search;
use super::{Git, Worktree, ignored};

const MAX_PATHS_NAMED: usize = 5;

/// A worktree's files at one moment, beside its base.
pub struct Work<'a> {
    pub(super) worktree: &'a Worktree,
    /// Its index holds `tree`.
    git: Git,
    pub(super) base: String,
    pub(super) tree: String,
}

impl Worktree {
    /// Reads its files. Neither they nor its index change.
    pub async fn work(&self) -> io::Result<Work<'_>> {
        let base = self.base().await?;
        let git = self.git().on_copy_of_index().await?;
        let list = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
        let mut tracked_though_ignored = git.paths(&list).await?;
        tracked_though_ignored.retain(|path| self.root.join(path).symlink_metadata().is_ok());
        // A file of the base that is ignored by now would otherwise seem to have been deleted.
        git.run(&["read-tree", "--reset", &base]).await?;
        let tree = git.stage_all(&tracked_though_ignored).await?;
        Ok(Work { worktree: self, git, base, tree })
    }
}

impl Work<'_> {
    /// The files that differ from the base.
    pub async fn changes(&self) -> io::Result<Vec<FileStat>> {
        changes(&self.git, &self.base, &self.tree).await
    }

    /// The changes, as a patch that `git apply` takes.
    pub async fn patch(&self) -> io::Result<Vec<u8>> {
        self.git.patch(&self.base, &self.tree).await
    }

    /// Puts the files that git does not ignore back as they were when they were read.
    pub async fn restore(&self) -> io::Result<()> {
        self.git.stage_all(&[]).await?;
        let reset = ["read-tree", "--reset", "-u", "--no-sparse-checkout", &self.tree];
        self.git.run(&reset).await.map(drop)
    }

    /// Names the work that no patch or merge holds, and that would go with the worktree: ignored files, what is in
    /// submodules and nested repositories, and commits. `written` are the files that a file tool changed.
    pub async fn left_out(&self, written: Vec<PathBuf>) -> io::Result<Vec<String>> {
        let (root, worktree) = (&self.worktree.root, self.worktree.clone());
        let index = self.git.paths(&["ls-files", "-z"]).await?;
        let search = Search::new(root, &index, written);
        let paths = blocking(move || search.run(&|place| worktree.is_copy(place))).await?;
        let name = |path: &PathBuf| {
            let slash = if path.is_dir() { "/" } else { "" };
            format!("`{}{slash}`", path.strip_prefix(root).unwrap_or(path).display())
        };
        let mut work: Vec<_> = paths.iter().take(MAX_PATHS_NAMED).map(name).collect();
        if paths.len() > MAX_PATHS_NAMED {
            work.push(format!("{} more", paths.len() - MAX_PATHS_NAMED));
        }
        if self.has_stray_commits().await? {
            work.push("its commits".into());
        }
        Ok(work)
    }

    /// Whether the worktree has commits that nothing else leads to. Its reflog knows those that it has since left.
    async fn has_stray_commits(&self) -> io::Result<bool> {
        let visited = self.git.text(&["rev-list", "--walk-reflogs", "HEAD", "--"]).await?;
        let mut arguments = vec!["rev-list", "--max-count=1", "HEAD"];
        arguments.extend(visited.lines());
        arguments.extend(["--not", &self.base, "--remotes"]);
        // A session's branches outlast its worktree, and what was amended on them is no loss.
        let amended;
        if self.worktree.branch().is_some() {
            amended = self.git.text(&["rev-list", "--walk-reflogs", "--branches", "--"]).await?;
            arguments.extend(["--branches", "--tags"]);
            arguments.extend(amended.lines().filter(|commit| visited.contains(commit)));
        }
        arguments.push("--");
        Ok(!self.git.text(&arguments).await?.is_empty())
    }
}

impl Worktree {
    /// Whether an ignored file is as it was copied here, or as the origin has it now.
    fn is_copy(&self, place: &Path) -> bool {
        let path = place.strip_prefix(&self.root).unwrap_or(place);
        ignored::digest(&self.root, path).is_some_and(|digest| {
            self.record.copied.contains(&digest)
                || ignored::digest(self.origin(), path) == Some(digest)
        })
    }
}

/// The files that differ between two trees or commits.
pub(super) async fn changes(git: &Git, from: &str, to: &str) -> io::Result<Vec<FileStat>> {
    let compare = async |form| git.run(&["diff-tree", "-r", "-z", form, from, to]).await;
    let (statuses, counts) = (compare("--name-status").await?, compare("--numstat").await?);
    let statuses: Vec<_> = statuses.split_str("\0").collect();
    let change = |(status, counts): (&[&[u8]], &[u8])| {
        let kind = match status[0] {
            b"A" => FileStatus::Added,
            b"D" => FileStatus::Deleted,
            _ => FileStatus::Modified,
        };
        let mut counts = counts.split_str("\t").map(|count| count.to_str().ok()?.parse().ok());
        let path = OsStr::from_bytes(status[1]).to_string_lossy().into_owned();
        FileStat { path, status: kind, lines: counts.next().flatten().zip(counts.next().flatten()) }
    };
    Ok(statuses.chunks_exact(2).zip(counts.split_str("\0")).map(change).collect())
}
