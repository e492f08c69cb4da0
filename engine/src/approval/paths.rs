//! What a write amounts to, by where it lands.

use std::path::{Component, Path, PathBuf};

use super::losses::{Action, with_destruction};
use super::{ToolApprovalDecision, ToolTier};

/// What the rules need to know of the file system.
pub trait Places {
    /// The real path of the workspace.
    fn workspace(&self) -> &Path;
    /// The real paths of the folders that the user has added to the workspace.
    fn added_folders(&self) -> &[PathBuf] {
        &[]
    }
    /// The workspace or else the added folder that holds the real `path`, if one does.
    fn folder_of(&self, path: &Path) -> Option<&Path> {
        let added = self.added_folders().iter().map(PathBuf::as_path);
        [self.workspace()].into_iter().chain(added).find(|folder| path.starts_with(folder))
    }
    /// Where a write to the absolute `path` would land, through every link. It need not exist.
    fn real_path(&self, path: &Path) -> PathBuf;
    /// Whether the real `path` holds omp's own settings, keys or trust, or is a folder of them.
    fn is_omps_own(&self, path: &Path) -> bool;
    /// A variable of omp's environment, unless it is unset or blank.
    fn variable(&self, name: &str) -> Option<&str>;
    /// What is at `path` itself, if anything is. A link is not followed.
    fn entry(&self, path: &Path) -> Option<Entry>;
    /// The paths in `folder`, in order, or none if it cannot be listed.
    fn children(&self, folder: &Path) -> Option<Vec<(PathBuf, Kind)>>;
    fn is_readable(&self, path: &Path) -> bool;
    /// Whether undo is on and has what it needs.
    fn can_save(&self) -> bool;
    /// What `command` prints in `folder`, or none if it fails or is slow. The command must only read, as `git ls-files` does.
    fn inspect(&self, folder: &Path, command: &[&str]) -> Option<String>;
}

/// What the rules need to know of one name in a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub kind: Kind,
    pub bytes: u64,
}

/// The type of a folder's entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A pipe, a socket or a device, which holds nothing to save.
    Special,
}

/// The strictest decision of a change to all of `paths`, which are absolute.
pub fn judge_writes<'a>(
    paths: impl IntoIterator<Item = &'a Path>,
    places: &dyn Places,
) -> ToolApprovalDecision {
    let mut decision = ToolApprovalDecision { unmasks: true, ..ToolTier::Write.into() };
    let paths: Vec<_> = paths.into_iter().map(|path| places.real_path(path)).collect();
    for real in &paths {
        if let Some(reason) = own_file_warning(real, places) {
            decision =
                ToolApprovalDecision { unmasks: true, ..ToolApprovalDecision::warning(reason) };
            break;
        }
        let beyond = match places.folder_of(real).and_then(|it| real.strip_prefix(it).ok()) {
            None => Some("outside the workspace"),
            Some(inside) if inside.iter().any(|part| part.eq_ignore_ascii_case(".git")) => {
                Some("part of git's own files, which can start programs")
            }
            Some(_) => None,
        };
        let scope = match beyond {
            Some(place) => {
                decision.tier = ToolTier::Exec;
                decision.reason = Some(format!("`{}` is {place}", real.display()));
                real.display().to_string()
            }
            None => "files in the workspace".into(),
        };
        if !decision.scopes.contains(&scope) {
            decision.scopes.push(scope);
        }
    }
    let targets: Vec<_> = paths.into_iter().map(|real| Action::Overwrite.on(real)).collect();
    with_destruction(decision, &targets, places)
}

/// Why a change to this real path asks in every mode, if it is one of omp's own files.
pub(super) fn own_file_warning(real: &Path, places: &dyn Places) -> Option<String> {
    let warning = || format!("it changes omp's own settings, keys or trust (`{}`)", real.display());
    places.is_omps_own(real).then(warning)
}

/// `path` without `.` and `..`, as if no part of it were a link.
pub fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = normal.pop(),
            Component::CurDir => {}
            other => normal.push(other),
        }
    }
    normal
}
