//! Where a session runs.

mod working_folder;
mod worktrees;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use omp_engine::UserError;
use omp_store::Store;
use working_folder::WorkingFolder;
pub use worktrees::WorktreeHome;

use crate::files::spelling;
use crate::project::{self, Project};

/// The variables that point git at a repository or a part of one.
///
/// A hook or `git rebase --exec` that starts omp passes them on, and they would hold in every folder.
pub const GIT_LOCATIONS: [&str; 14] = [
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

/// A process's environment variables.
pub type Variables = BTreeMap<OsString, OsString>;

/// The folders and the environment variables of a session. They never change while it is open.
#[derive(Clone)]
pub struct Workspace {
    /// omp's own folder: `~/.omp`, or `OMP_HOME`.
    pub home: PathBuf,
    /// The working folder, as a real path.
    pub cwd: PathBuf,
    /// The root of the repository that holds `cwd` or, outside one, `cwd`.
    pub root: PathBuf,
    /// The folders of `--add-dir`, as real paths. None holds another.
    pub added: Vec<PathBuf>,
    pub variables: Variables,
    working_folder: Arc<WorkingFolder>,
}

impl Workspace {
    /// Finds the folders around `cwd`.
    pub fn locate(cwd: &Path, mut variables: Variables) -> Result<Self, UserError> {
        variables.retain(|name, _| GIT_LOCATIONS.iter().all(|location| name != location));
        let cwd = cwd.canonicalize().map_err(|error| {
            if cwd == Path::new(".") {
                return UserError::usage(format!("the current folder is gone or closed: {error}"))
                    .hint("`cd` to another, or name one with `--cwd`");
            }
            UserError::usage(format!("cannot work in `{}`: {error}", cwd.display()))
                .hint("name a folder that exists")
        })?;
        let path = |name: &str| {
            variables.get(OsStr::new(name)).filter(|value| !value.is_empty()).map(|to| cwd.join(to))
        };
        let home =
            path("OMP_HOME").or_else(|| Some(path("HOME")?.join(".omp"))).ok_or_else(|| {
                UserError::new("HOME is not set, so omp has nowhere to keep sessions")
                    .hint("set HOME or OMP_HOME")
            })?;
        let root = project::workspace_of(&cwd).to_owned();
        let working_folder = WorkingFolder::open(&cwd).into();
        Ok(Self { working_folder, home, cwd, root, added: Vec::new(), variables })
    }

    /// The same workspace with these real folders added, other than those that it or another of them holds.
    pub(crate) fn with_added(mut self, folders: &[PathBuf]) -> Self {
        self.added.extend(folders.iter().filter(|it| !it.starts_with(&self.cwd)).cloned());
        self.added.sort_unstable();
        self.added.dedup_by(|later, earlier| later.starts_with(earlier));
        self
    }

    /// The same home and variables, in another checkout.
    pub fn in_checkout(&self, root: PathBuf, cwd: PathBuf) -> Self {
        Self { working_folder: WorkingFolder::open(&cwd).into(), root, cwd, ..self.clone() }
    }

    /// The folders that may hold a project's own files: the root, then the working folder.
    pub fn project_folders(&self) -> impl DoubleEndedIterator<Item = &PathBuf> {
        [&self.root].into_iter().chain((self.cwd != self.root).then_some(&self.cwd))
    }

    /// The folders in which a sandboxed command may write.
    pub(crate) fn writable_folders(&self) -> Vec<PathBuf> {
        let temporary = self.variable("TMPDIR").unwrap_or("/tmp");
        let mut folders = vec![self.root.clone(), temporary.into()];
        folders.extend_from_slice(&self.added);
        folders
    }

    /// Whether `folder` is omp's own, as a project's `.omp` is when omp runs in the user's home folder.
    pub fn is_home(&self, folder: &Path) -> bool {
        folder.canonicalize().is_ok_and(|real| self.home.canonicalize().is_ok_and(|it| it == real))
    }

    /// The user's sessions, of all projects.
    pub fn store(&self) -> Store {
        Store::new(self.home.join("sessions"))
    }

    /// Where local memory keeps the files of the project with this id.
    pub fn memory_folder(&self, project: &str) -> PathBuf {
        self.home.join("agent/memories").join(project)
    }

    /// A variable that is set, and not blank.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let value = self.variables.get(OsStr::new(name))?.to_str()?.trim();
        (!value.is_empty()).then_some(value)
    }

    /// A path as a person or a model writes it: absolute, under `~` or `memory://root`, or relative to the working
    /// folder.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        if let Ok(rest) = path.as_ref().strip_prefix("memory://root") {
            return self.memory_folder(&Project::of(&self.root).id()).join(rest);
        }
        let typed = match (path.as_ref().strip_prefix("~"), self.variable("HOME")) {
            (Ok(rest), Some(home)) => Path::new(home).join(rest),
            _ => self.cwd.join(&path),
        };
        if spelling::has_lookalikes(path.as_ref()) { spelling::as_spelt(&typed) } else { typed }
    }

    /// The outermost folder of the working folder's path that no longer exists. No file tool makes it again.
    pub fn lost_folder(&self) -> Option<&Path> {
        self.cwd.ancestors().take_while(|folder| !folder.exists()).last()
    }

    /// What to tell the model if the working folder is gone. The session does not follow a rename, as its trust, its
    /// sandbox and its approvals all go by path.
    pub fn lost_folder_note(&self) -> Option<String> {
        self.lost_folder()?;
        let change = match self.working_folder.moved_from(&self.cwd) {
            Some(now) => format!("has been moved to `{}`", now.display()),
            None => "has been removed or moved".into(),
        };
        Some(format!(
            "[The working folder `{}` {change}, so relative paths lead nowhere. Use absolute paths, and give `bash` a `cwd`.]",
            self.cwd.display()
        ))
    }
}
