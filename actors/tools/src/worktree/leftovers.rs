//! The work in a worktree that git's index, and so a patch, does not hold.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use omp_engine::approval::worth::{CACHE_MARKERS, CACHES, OUTPUT_FOLDERS};

/// Names that may be work elsewhere, and that tools have made if git ignores them in a new worktree.
const IGNORED_OUTPUT: &[&str] =
    &["venv", ".gradle", "coverage", "htmlcov", ".coverage", ".eslintcache", ".DS_Store"];
const REBUILDABLE_EXTENSIONS: [&str; 6] = ["pyc", "pyo", "o", "class", "egg-info", "tsbuildinfo"];

fn is_rebuildable(path: &Path) -> bool {
    CACHES.iter().chain(OUTPUT_FOLDERS).chain(IGNORED_OUTPUT).any(|name| path.ends_with(name))
        || path.extension().is_some_and(|own| REBUILDABLE_EXTENSIONS.iter().any(|it| own == *it))
        || CACHE_MARKERS.iter().any(|marker| path.join(marker).exists())
}

/// A comparison of a worktree's files with its index. All paths are absolute.
pub(super) struct Search {
    root: PathBuf,
    /// The files and the submodules of the index.
    indexed: HashSet<PathBuf>,
    /// The folders that hold any of those.
    folders: HashSet<PathBuf>,
    /// What a file tool wrote, which is work wherever it lies.
    written: Vec<PathBuf>,
}

impl Search {
    /// `index` has the paths from `root`.
    pub fn new(root: &Path, index: &[PathBuf], written: Vec<PathBuf>) -> Self {
        let indexed: HashSet<_> = index.iter().map(|name| root.join(name)).collect();
        let folders =
            indexed.iter().flat_map(|path| path.ancestors().skip(1)).map(PathBuf::from).collect();
        Self { root: root.to_owned(), indexed, folders, written }
    }

    /// The outermost files and folders that hold such work: ignored files, submodules and nested repositories.
    /// `is_copy` says whether a file is also somewhere else.
    pub fn run(&self, is_copy: &dyn Fn(&Path) -> bool) -> io::Result<Vec<PathBuf>> {
        let (mut found, mut folders) = (Vec::new(), vec![self.root.clone()]);
        let own_link = self.root.join(".git");
        while let Some(folder) = folders.pop() {
            for entry in folder.read_dir()? {
                let entry = entry?;
                let (path, is_folder) = (entry.path(), entry.file_type()?.is_dir());
                let is_left = if self.folders.contains(&path) {
                    folders.push(path.clone());
                    false
                } else if self.indexed.contains(&path) {
                    // Of a repository within this one, a patch holds only the name of a commit.
                    is_folder && path.read_dir()?.next().is_some()
                } else {
                    path != own_link && self.holds_work(&path, is_folder, is_copy)?
                };
                if is_left {
                    found.push(path);
                }
            }
        }
        found.sort();
        Ok(found)
    }

    fn holds_work(
        &self,
        path: &Path,
        is_folder: bool,
        is_copy: &dyn Fn(&Path) -> bool,
    ) -> io::Result<bool> {
        if self.written.iter().any(|it| it.starts_with(path) && it.exists() && !is_copy(it)) {
            return Ok(true);
        }
        if is_rebuildable(path) {
            return Ok(false);
        }
        if !is_folder {
            return Ok(!is_copy(path));
        }
        for entry in path.read_dir()? {
            let entry = entry?;
            if self.holds_work(&entry.path(), entry.file_type()?.is_dir(), is_copy)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
