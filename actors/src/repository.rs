//! Running git on the user's repository, on omp's own account.
//!
//! Invariant: git starts no program that the repository names, since a downloaded folder may bring its own `.git`. It
//! sees none of omp's variables either.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;

use crate::Environment;
use crate::process::find_program;
use crate::project::{common_git_folder, own_git_folder};
use crate::undo::exchange;

/// The variables that point git at a repository or a part of one.
///
/// A hook or `git rebase --exec` that starts omp passes them on, and they would hold in every folder.
pub const LOCATION_VARIABLES: [&str; 14] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_CONFIG",
    "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE",
    "GIT_REPLACE_REF_BASE",
];

const SETTINGS: [&str; 3] =
    ["core.hooksPath=/dev/null", "core.fsmonitor=false", "log.showSignature=false"];

const VARIABLES: [(&str, &str); 6] = [
    ("GIT_CONFIG_NOSYSTEM", "1"),
    // A partial clone would fetch what it lacks, with a command of its own choice.
    ("GIT_ALLOW_PROTOCOL", "none"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    // These name the author of a line in a reflog.
    ("GIT_COMMITTER_NAME", "omp"),
    ("GIT_COMMITTER_EMAIL", "omp@localhost"),
];

/// The repository whose work tree is a workspace.
pub(crate) struct Repository {
    root: PathBuf,
    /// The git folder of this one worktree.
    pub own: PathBuf,
    /// The git folder that all of its worktrees share.
    pub common: PathBuf,
    program: PathBuf,
}

impl Repository {
    /// `None` if `root` is not the root of one, or git is not installed.
    pub fn at(environment: &Environment, root: &Path) -> Option<Self> {
        Self::with_program(find_program("git", environment)?, root)
    }

    /// As [`Self::at`], with the path of git.
    pub fn with_program(program: PathBuf, root: &Path) -> Option<Self> {
        let own = own_git_folder(root).filter(|own| own.join("HEAD").exists())?;
        Some(Self { root: root.to_owned(), own, common: common_git_folder(root)?, program })
    }

    /// A command for [`exchange`]. One that writes the index needs [`Self::git_without_filters`].
    pub fn git(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new(&self.program);
        git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        git.env_clear().envs(VARIABLES).env("GIT_DIR", &self.own).env("GIT_WORK_TREE", &self.root);
        git.current_dir(&self.root).process_group(0);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        git
    }

    /// As [`Self::git`], with every filter turned off. Writing the index makes git read the files that changed lately.
    pub fn git_without_filters(&self, arguments: &[&str]) -> io::Result<Command> {
        let keys = self.run(&["config", "--list", "--name-only", "-z"])?;
        let mut git = self.git(&[]);
        for key in keys.split_str("\0").filter(|key| key.starts_with(b"filter.")) {
            git.arg(OsString::from_vec([b"--config-env=", key, b"=NOTHING"].concat()));
        }
        git.env("NOTHING", "").args(arguments);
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
