//! What a write amounts to, by where it lands.

use std::path::{Component, Path, PathBuf};

use super::{ToolApprovalDecision, ToolTier};

/// What the rules need to know of the file system.
pub trait Places {
    /// A real path.
    fn workspace(&self) -> &Path;
    /// Where a write to the absolute `path` would land, through every link. It need not exist.
    fn real_path(&self, path: &Path) -> PathBuf;
    /// Whether the real `path` holds omp's own settings, keys or trust, or is a folder of them.
    fn is_omps_own(&self, path: &Path) -> bool;
}

/// The strictest decision of a change to all of `paths`, which are absolute.
pub fn judge_writes<'a>(
    paths: impl IntoIterator<Item = &'a Path>,
    places: &dyn Places,
) -> ToolApprovalDecision {
    let mut decision = ToolApprovalDecision { unmasks: true, ..ToolTier::Write.into() };
    for path in paths {
        let real = places.real_path(path);
        if let Some(reason) = own_file_warning(&real, places) {
            return ToolApprovalDecision { unmasks: true, ..ToolApprovalDecision::warning(reason) };
        }
        let beyond = match real.strip_prefix(places.workspace()) {
            Err(_) => Some("outside the workspace"),
            Ok(inside) if inside.iter().any(|part| part.eq_ignore_ascii_case(".git")) => {
                Some("part of git's own files, which can start programs")
            }
            Ok(_) => None,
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
    decision
}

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
