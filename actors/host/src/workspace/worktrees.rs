//! Where omp keeps the git worktrees that it makes: `worktrees/<project>/<name>` in its home.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use omp_store::files;

use omp_store::Meta;

use super::Workspace;
use crate::project::Project;

const FOLDER: &str = "worktrees";
/// The file that holds the path of the checkout whose worktrees are beside it.
const MAIN_ROOT: &str = ".main";

/// The folder of one checkout's worktrees, which need not exist yet.
#[derive(Clone, Debug)]
pub struct WorktreeHome {
    /// A real path.
    pub folder: PathBuf,
    /// The root of the user's own checkout.
    pub main_root: PathBuf,
}

impl WorktreeHome {
    /// The folder for the workspace's checkout. In one of omp's worktrees, that is the folder around it.
    pub fn of(workspace: &Workspace) -> Self {
        let main_root = workspace.main_root();
        Self { folder: base(workspace).join(Project::at(&main_root).id()), main_root }
    }

    /// The folders of all checkouts that have had a worktree.
    pub fn all(workspace: &Workspace) -> Vec<Self> {
        let entries = fs::read_dir(base(workspace)).into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::read(&entry.path())).collect()
    }

    /// Makes the folder if there is none.
    pub fn create(workspace: &Workspace) -> io::Result<Self> {
        files::create_private_folder(&workspace.home.join(FOLDER))?;
        let home = Self::of(workspace);
        files::create_private_folder(&home.folder)?;
        files::replace(&home.folder.join(MAIN_ROOT), home.main_root.as_os_str().as_bytes())?;
        Ok(home)
    }

    fn read(folder: &Path) -> Option<Self> {
        let main_root = PathBuf::from(OsString::from_vec(fs::read(folder.join(MAIN_ROOT)).ok()?));
        // A worktree of version 0.1 lies at this depth, and its files are the project's.
        let is_omps = folder.ends_with(Project::at(&main_root).id());
        is_omps.then(|| Self { folder: folder.to_owned(), main_root })
    }

    /// The name of the worktree that holds `path`, or that did until it was removed.
    pub fn name_at<'a>(&self, path: &'a str) -> Option<&'a str> {
        Path::new(path).strip_prefix(&self.folder).ok()?.iter().next()?.to_str()
    }
}

impl Workspace {
    /// A test of whether a session works in this folder, or in one of the project's worktrees.
    pub fn is_here_or_in_worktree(&self) -> impl Fn(&Meta) -> bool {
        let worktrees = WorktreeHome::of(self);
        move |meta| meta.is_in(&self.cwd) || worktrees.name_at(&meta.cwd).is_some()
    }

    /// The root of the user's own checkout. It is `root`, except in a worktree that omp made.
    pub fn main_root(&self) -> PathBuf {
        let folder = self.root.parent().filter(|folder| folder.parent() == Some(&base(self)));
        folder.and_then(WorktreeHome::read).map_or_else(|| self.root.clone(), |it| it.main_root)
    }
}

fn base(workspace: &Workspace) -> PathBuf {
    let folder = workspace.home.join(FOLDER);
    folder.canonicalize().unwrap_or(folder)
}
