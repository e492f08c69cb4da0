//! Running git on the user's repository, on omp's own account.
//!
//! Invariant: git starts no program that the repository names, since a downloaded folder may bring its own `.git`. It
//! sees none of omp's variables either.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Workspace;
use crate::git::{self, exchange};
use crate::process::find_program;
use crate::project::{common_git_folder, own_git_folder};

const VARIABLES: [(&str, &str); 5] = [
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    // These name the author of a line in a reflog.
    ("GIT_COMMITTER_NAME", "omp"),
    ("GIT_COMMITTER_EMAIL", "omp@localhost"),
];

/// The repository whose work tree is a workspace.
pub struct Repository {
    root: PathBuf,
    /// The git folder of this one worktree.
    pub own: PathBuf,
    /// The git folder that all of its worktrees share.
    pub common: PathBuf,
    program: PathBuf,
}

impl Repository {
    /// The repository at `root`. `None` if that is not the root of one, or git is not installed.
    pub fn at(workspace: &Workspace, root: &Path) -> Option<Self> {
        Self::with_program(find_program("git", workspace)?, root)
    }

    /// As [`Self::at`], with the path of git.
    pub fn with_program(program: PathBuf, root: &Path) -> Option<Self> {
        let own = own_git_folder(root).filter(|own| own.join("HEAD").exists())?;
        Some(Self { root: root.to_owned(), own, common: common_git_folder(root)?, program })
    }

    /// A command for [`exchange`]. One that writes the index needs [`Self::git_without_filters`].
    pub fn git(&self, arguments: &[&str]) -> Command {
        let mut git = git::command(&self.program, &self.root, VARIABLES);
        git.env("GIT_DIR", &self.own).env("GIT_WORK_TREE", &self.root);
        git.args(["-c", "log.showSignature=false"]).args(arguments);
        git
    }

    /// As [`Self::git`], with every filter turned off. Writing the index makes git read the files that changed lately.
    pub fn git_without_filters(&self, arguments: &[&str]) -> io::Result<Command> {
        let mut git = git::without_filters(|| self.git(&[]))?;
        git.args(arguments);
        Ok(git)
    }

    /// Runs git to its end, and returns its output.
    pub fn run(&self, arguments: &[&str]) -> io::Result<Vec<u8>> {
        self.run_with(arguments, b"")
    }

    /// As [`Self::run`], with this on its stdin.
    pub fn run_with(&self, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        exchange(&mut self.git(arguments), |out| out.write_all(input))
    }
}
