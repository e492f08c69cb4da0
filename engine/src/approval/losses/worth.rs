//! Tells build output, caches and temporary files from the user's work, by their names and places and by what git ignores.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::approval::paths::{Kind, Places};

const TEMPORARY_FOLDERS: &[&str] =
    &["/tmp", "/var/tmp", "/dev/shm", "/private/tmp", "/private/var/tmp", "/private/var/folders"];
/// Folders that tools fill and people do not, by the end of their paths.
pub const CACHES: &[&str] = &[
    "node_modules",
    "bower_components",
    "__pycache__",
    "site-packages",
    ".venv",
    ".tox",
    ".nox",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".cache",
    ".ccache",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".parcel-cache",
    ".pnpm-store",
    ".npm",
    ".dart_tool",
    ".stack-work",
    ".zig-cache",
    "dist-newstyle",
    "DerivedData",
    "CMakeFiles",
    ".terraform/providers",
    ".terraform/modules",
    ".cargo/registry",
    ".cargo/git",
    ".gradle/caches",
    ".m2/repository",
    ".nuget/packages",
    ".yarn/cache",
    "go/pkg/mod",
    "Library/Caches",
    "/var/cache",
    "/var/lib/apt/lists",
];
/// Files which say that a tool made their folder.
pub const CACHE_MARKERS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];
/// Folders that in a project are nearly always build output.
pub const OUTPUT_FOLDERS: &[&str] = &["target", "build", "dist", "_build", ".build"];
/// Folders that in a project are often output or dependencies, though some people keep work in them.
const DOUBTFUL_FOLDERS: &[&str] = &[
    "out", "bin", "obj", "vendor", "deps", "Pods", "coverage", "htmlcov", "cache", "tmp", "temp",
    "logs", ".gradle",
];
/// Names that make a project of a folder outside the workspace.
pub const PROJECT_MARKERS: &[&str] =
    &[".git", "Cargo.toml", "package.json", "pyproject.toml", "go.mod", "pom.xml", "Makefile"];
const DISPOSABLE_ENDINGS: &[&str] = &[".pyc", ".pyo", ".o", ".class", ".DS_Store"];
const DOUBTFUL_ENDINGS: &[&str] = &[".log", ".tmp"];

/// How much the loss of a path would matter, in falling order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Worth {
    /// It is saved, or else asked about.
    Precious,
    /// It is saved if it is small. If it is large, it is precious only if it [may hold work](Appraiser::may_hold_work).
    Doubtful,
    /// It is neither saved nor asked about.
    Disposable,
}

/// Rates real paths, and remembers the folders that it has rated.
pub struct Appraiser<'a> {
    places: &'a dyn Places,
    home: Option<PathBuf>,
    temporary: Vec<PathBuf>,
    contents: HashMap<PathBuf, Worth>,
    holds_untracked: HashMap<PathBuf, bool>,
}

impl<'a> Appraiser<'a> {
    pub fn new(places: &'a dyn Places) -> Self {
        let folder = |name| {
            let path = places.variable(name).map(Path::new).filter(|path| path.is_absolute());
            path.map(|path| places.real_path(path))
        };
        let temporary = TEMPORARY_FOLDERS.iter().map(PathBuf::from).chain(folder("TMPDIR"));
        Self {
            places,
            home: folder("HOME"),
            temporary: temporary.collect(),
            contents: HashMap::new(),
            holds_untracked: HashMap::new(),
        }
    }

    /// The worth of `path`, given all that it lies in.
    pub fn worth(&mut self, path: &Path, kind: Kind) -> Worth {
        let is_output = kind == Kind::Folder
            && OUTPUT_FOLDERS.iter().any(|name| path.ends_with(name))
            && self.is_in_workspace(path)
            && !self.may_hold_work(path);
        if is_output || self.is_temporary(path) {
            return Worth::Disposable;
        }
        let around = path.parent().map_or(Worth::Precious, |parent| self.worth_inside(parent));
        around.max(self.own_worth(path, kind))
    }

    /// Whether something that is only named like output may be work after all. It is not if git tracks or ignores all
    /// of it. This starts git, so it is asked only before something is given up.
    pub fn may_hold_work(&mut self, path: &Path) -> bool {
        if DOUBTFUL_ENDINGS.iter().any(|ending| path.to_string_lossy().ends_with(ending)) {
            return false;
        }
        // One answer serves for all the files of a folder.
        let is_doubtful = |folder: &&Path| self.contents.get(*folder) == Some(&Worth::Doubtful);
        let whole = path.ancestors().skip(1).take_while(is_doubtful).last().unwrap_or(path);
        let list_untracked = || {
            let only = format!(":(literal){}", whole.file_name()?.to_str()?);
            let list = ["git", "ls-files", "--others", "--exclude-standard", "--", &only];
            self.places.inspect(whole.parent()?, &list)
        };
        let known = self.holds_untracked.entry(whole.to_owned());
        *known.or_insert_with(|| list_untracked().is_none_or(|listed| !listed.is_empty()))
    }

    /// The worth of `path` for what it is itself.
    pub fn own_worth(&self, path: &Path, kind: Kind) -> Worth {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let ends = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
        match kind {
            Kind::Folder => self.folder_worth(path),
            _ if ends(DISPOSABLE_ENDINGS) => Worth::Disposable,
            _ if ends(DOUBTFUL_ENDINGS) => Worth::Doubtful,
            _ => Worth::Precious,
        }
    }

    fn worth_inside(&mut self, folder: &Path) -> Worth {
        if let Some(worth) = self.contents.get(folder) {
            return *worth;
        }
        let worth = match folder.parent() {
            Some(parent) if !self.contains_user_folder(folder) => {
                self.worth_inside(parent).max(self.folder_worth(folder))
            }
            _ => Worth::Precious,
        };
        self.contents.insert(folder.to_owned(), worth);
        worth
    }

    fn folder_worth(&self, folder: &Path) -> Worth {
        if self.contains_user_folder(folder) {
            return Worth::Precious;
        }
        let holds = |folder: &Path, names: &[&str]| {
            names.iter().any(|name| self.places.entry(&folder.join(name)).is_some())
        };
        let is_named = |names: &[&str]| names.iter().any(|name| folder.ends_with(name));
        let is_in_project = || {
            let parent = folder.parent().filter(|parent| Some(*parent) != self.home.as_deref());
            parent.is_some_and(|parent| {
                self.is_in_workspace(folder) || holds(parent, PROJECT_MARKERS)
            })
        };
        if is_named(CACHES) || (holds(folder, CACHE_MARKERS) && !holds(folder, PROJECT_MARKERS)) {
            Worth::Disposable
        } else if (is_named(OUTPUT_FOLDERS) || is_named(DOUBTFUL_FOLDERS)) && is_in_project() {
            Worth::Doubtful
        } else {
            Worth::Precious
        }
    }

    /// Whether `path` lies within a workspace that is a project, rather than the whole home folder.
    fn is_in_workspace(&self, path: &Path) -> bool {
        let holds_home = |folder| self.home.as_deref().is_some_and(|home| home.starts_with(folder));
        let workspace = self.places.workspace();
        if path.starts_with(workspace) {
            return path != workspace && self.home.as_deref() != Some(workspace);
        }
        self.places.folder_of(path).is_some_and(|folder| path != folder && !holds_home(folder))
    }

    fn users_folders(&self) -> impl Iterator<Item = &Path> {
        let added = self.places.added_folders().iter().map(|folder| folder.as_path());
        [self.places.workspace()].into_iter().chain(added).chain(self.home.as_deref())
    }

    fn contains_user_folder(&self, folder: &Path) -> bool {
        self.users_folders().any(|own| own.starts_with(folder))
    }

    /// Whether `path` lies in a temporary folder. Somebody who works in a temporary folder keeps work there, so what
    /// lies beside their workspace or their home is not temporary.
    pub(super) fn is_temporary(&self, path: &Path) -> bool {
        self.temporary.iter().any(|root| {
            let Ok(inside) = path.strip_prefix(root) else { return false };
            let mut own = self.users_folders().filter_map(|own| own.strip_prefix(root).ok());
            !own.any(|own| {
                let top = inside.iter().next();
                own.iter().count() <= 1 || top.is_none() || top == own.iter().next()
            })
        })
    }
}
