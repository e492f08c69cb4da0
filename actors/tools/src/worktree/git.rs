//! Running git in a checkout, on its own index or on a copy of it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use omp_host::Workspace;
use omp_host::process::{Exit, Pipes};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::sync::Semaphore;

/// With these, a commit needs no identity and no key of the user's, and no submodule is touched.
const SETTINGS: [&str; 5] = [
    "commit.gpgSign=false",
    "user.name=omp",
    "user.email=omp@localhost",
    "core.safecrlf=false",
    "submodule.recurse=false",
];

/// Each git process takes several file descriptors, and a batch of subagents would start dozens at once.
static PROCESSES: Semaphore = Semaphore::const_new(8);

/// Git in the root of one checkout.
pub struct Git {
    workspace: Workspace,
    root: PathBuf,
    /// Holds the copy of the index, if it works on one.
    scratch: Option<TempDir>,
}

impl Git {
    pub fn new(workspace: &Workspace, root: &Path) -> Self {
        Self { workspace: workspace.clone(), root: root.to_owned(), scratch: None }
    }

    /// What differs between two trees, as a patch that `git apply` takes.
    pub async fn patch(&self, from: &str, to: &str) -> io::Result<Vec<u8>> {
        self.run(&["diff-tree", "-r", "--patch", "--binary", from, to]).await
    }

    /// Git on a copy of the checkout's index, with which it reads only the files that have changed.
    pub async fn on_copy_of_index(&self) -> io::Result<Self> {
        let printed = self.run(&["rev-parse", "--git-path", "index"]).await?;
        let index = self.root.join(OsStr::from_bytes(printed.trim_end()));
        let scratch = tempfile::tempdir()?;
        if index.exists() {
            let copy = scratch.path().join("index");
            // By the index's own time git knows which entries are too fresh to be trusted.
            let written = index.metadata()?.modified()?;
            fs::copy(&index, &copy)?;
            File::open(&copy)?.set_modified(written)?;
        }
        Ok(Self { scratch: Some(scratch), ..Self::new(&self.workspace, &self.root) })
    }

    /// Stages every file that is not ignored and also those of `forced`, and returns their tree.
    pub async fn stage_all(&self, forced: &[PathBuf]) -> io::Result<String> {
        self.run(&["add", "--all", "--sparse"]).await?;
        if !forced.is_empty() {
            let list = tempfile::NamedTempFile::new()?;
            fs::write(&list, bstr::join("\0", forced.iter().map(|it| it.as_os_str().as_bytes())))?;
            let from = format!("--pathspec-from-file={}", list.path().display());
            self.run(&["add", "--force", "--sparse", "--pathspec-file-nul", &from]).await?;
        }
        self.text(&["write-tree"]).await
    }

    /// Makes a commit that is on no branch.
    pub async fn commit(&self, tree: &str, parents: &[&str], message: &str) -> io::Result<String> {
        let mut arguments = vec!["commit-tree", "-m", message, tree];
        arguments.extend(parents.iter().flat_map(|parent| ["-p", *parent]));
        self.text(&arguments).await
    }

    /// The commit that a revision names, if there is one.
    pub async fn find_commit(&self, revision: &str) -> io::Result<Option<String>> {
        let revision = format!("{revision}^{{commit}}");
        let (is_found, id) = self.ask(&["rev-parse", "--quiet", "--verify", &revision]).await?;
        Ok(is_found.then(|| id.trim().to_str_lossy().into_owned()))
    }

    /// The paths that a command with `-z` prints.
    pub async fn paths(&self, arguments: &[&str]) -> io::Result<Vec<PathBuf>> {
        let printed = self.run(arguments).await?;
        let names = printed.split_str("\0").filter(|name| !name.is_empty());
        Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
    }

    /// What a command prints, trimmed.
    pub async fn text(&self, arguments: &[&str]) -> io::Result<String> {
        Ok(self.run(arguments).await?.trim().to_str_lossy().into_owned())
    }

    /// What a command prints.
    pub async fn run(&self, arguments: &[&str]) -> io::Result<Vec<u8>> {
        Ok(self.run_up_to(0, arguments).await?.1)
    }

    /// Runs a command whose status 1 means no. It returns the answer, and what was printed.
    pub async fn ask(&self, arguments: &[&str]) -> io::Result<(bool, Vec<u8>)> {
        self.run_up_to(1, arguments).await
    }

    async fn run_up_to(&self, max_status: i32, arguments: &[&str]) -> io::Result<(bool, Vec<u8>)> {
        let _permit = PROCESSES.acquire().await;
        let index = self.scratch.as_ref().map(|scratch| scratch.path().join("index"));
        let (child, Pipes { stdin, mut stdout, mut stderr }) =
            omp_host::git::long_running(&self.workspace)
                .args(SETTINGS.into_iter().flat_map(|setting| ["-c", setting]))
                .args(["--literal-pathspecs"])
                .args(arguments)
                .variables(index.map(|index| ("GIT_INDEX_FILE", index)))
                // A worktree that has lost its `.git` must not pass for a part of a repository around it.
                .variables(self.root.parent().map(|above| ("GIT_CEILING_DIRECTORIES", above)))
                .cwd(&self.root)
                .spawn_piped()?;
        drop(stdin);
        let (mut printed, mut errors) = (Vec::new(), Vec::new());
        let (exit, ..) = tokio::try_join!(
            child.wait(),
            stdout.read_to_end(&mut printed),
            stderr.read_to_end(&mut errors)
        )?;
        match exit {
            Exit::Code(status) if status <= max_status => Ok((status == 0, printed)),
            exit => {
                let (command, errors) = (arguments[0], errors.trim().as_bstr());
                Err(io::Error::other(format!("`git {command}`: {errors} ({exit})")))
            }
        }
    }
}
