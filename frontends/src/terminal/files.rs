//! The files that `@` can name. Both building and searching are slow work, for a thread other than the screen's.

use std::path::Path;

use super::{fuzzy, git};

/// Enough for the largest repositories, and an end to a walk that began at `/`.
const MAX_FILES: usize = 500_000;
const MAX_FOUND: usize = 50;
/// About as much as one more matching letter.
const CHANGED_BONUS: u32 = 16;
const NAME_BONUS: u32 = 24;

/// The files and folders under the working folder, indexed for completion.
#[derive(Debug, Default)]
pub struct Files {
    /// Changed files first, then the shallow before the deep. A folder ends in `/`.
    paths: Vec<String>,
    changed: usize,
}

impl Files {
    pub fn under(cwd: &Path) -> Self {
        let (mut paths, changed) = std::thread::scope(|scope| {
            let changed = scope.spawn(|| git::changed_files(cwd));
            (all_files(cwd), changed.join().unwrap_or_default())
        });
        paths.sort_by_cached_key(|path| {
            (
                !changed.contains(path),
                path.starts_with('.'),
                path.trim_end_matches('/').matches('/').count(),
            )
        });
        Self { changed: paths.partition_point(|path| changed.contains(path)), paths }
    }

    /// The paths that match the query, best first.
    pub fn search(&self, query: &str) -> Vec<String> {
        let wanted = query.to_lowercase();
        let bonus = |index: usize| {
            let name =
                self.paths[index].trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            let in_name = name.to_lowercase().contains(&wanted);
            u32::from(index < self.changed) * CHANGED_BONUS + u32::from(in_name) * NAME_BONUS
        };
        let ranked =
            fuzzy::rank(query, &self.paths, bonus).into_iter().map(|index| &self.paths[index]);
        ranked
            .filter(|path| !(path.ends_with('/') && *path == query))
            .take(MAX_FOUND)
            .cloned()
            .collect()
    }
}

/// What lies beside a path that leaves the working folder, such as `../li` or `~/no`.
pub fn beside(query: &str, resolve: impl Fn(&str) -> std::path::PathBuf) -> Option<Vec<String>> {
    ["/", "~/", "./", "../"].iter().find(|start| query.starts_with(**start))?;
    let (folder, name) = query.split_at(query.rfind('/')? + 1);
    let entries =
        std::fs::read_dir(resolve(folder)).into_iter().flatten().flatten().take(MAX_FILES);
    let slash = |entry: &std::fs::DirEntry| if entry.path().is_dir() { "/" } else { "" };
    let mut paths: Vec<_> = entries
        .filter_map(|entry| Some(format!("{}{}", entry.file_name().to_str()?, slash(&entry))))
        .collect();
    paths.sort_by_cached_key(|path| (path.starts_with('.'), path.clone()));
    let found = Files { paths, changed: 0 }.search(name);
    Some(found.iter().map(|name| format!("{folder}{name}")).collect())
}

fn all_files(cwd: &Path) -> Vec<String> {
    let walk = omp_host::files::walk::without(".git", cwd, true, |_| {})
        .hidden(false)
        .require_git(false)
        .build();
    let entries = walk.flatten().filter(|entry| entry.depth() > 0).take(MAX_FILES);
    let mut paths: Vec<_> = entries
        .filter_map(|entry| {
            let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
            Some(format!("{}{slash}", entry.path().strip_prefix(cwd).ok()?.to_str()?))
        })
        .collect();
    paths.sort_unstable();
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn search_is_fuzzy_obeys_gitignore_and_puts_changed_files_first() {
        let scratch = omp_test_support::Scenario::new("omp", []);
        for path in ["src/calc.py", "src/a/note.md", "src/b/note.md", "build/calc.o", "README.md"] {
            scratch.write(path, "");
        }
        scratch.write(".gitignore", "build\n");
        let scratch = scratch.in_repository();
        scratch.write("src/b/note.md", "changed");

        let files = Files::under(&scratch.project);
        assert_eq!(files.search("clc"), ["src/calc.py"]);
        assert_eq!(files.search("note"), ["src/b/note.md", "src/a/note.md"]);
        assert_eq!(files.search("")[..3], ["src/b/note.md", "README.md", "src/"]);
        let from_src = |path: &str| scratch.path("src").join(path);
        assert_eq!(beside("../READ", from_src).unwrap(), ["../README.md"]);
    }
}
