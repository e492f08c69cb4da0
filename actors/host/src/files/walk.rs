//! Walks that obey ignore files. The library reads such a file whole, and cannot be stopped while it does.

use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use super::disk;

/// The folder's ignore file, if it is one that a walk might never finish reading.
pub fn endless_rules(folder: &Path) -> Option<PathBuf> {
    [".gitignore", ".ignore"]
        .map(|name| folder.join(name))
        .into_iter()
        .find(|it| disk::is_endless(it))
}

/// A walk that leaves out what is named `skipped`. If it obeys ignore files, a folder with [`endless_rules`] goes to
/// `passed_over` and is not entered. If such a folder holds the root, the walk does without all rules.
pub fn without(
    skipped: &'static str,
    root: &Path,
    obeys_rules: bool,
    passed_over: impl Fn(&Path) + Send + Sync + 'static,
) -> WalkBuilder {
    let obeys_rules = obeys_rules && root.ancestors().all(|folder| endless_rules(folder).is_none());
    let mut walk = WalkBuilder::new(root);
    walk.standard_filters(obeys_rules).filter_entry(move |entry| {
        let has_rules = obeys_rules && entry.file_type().is_some_and(|kind| kind.is_dir());
        if entry.file_name() == skipped {
            false
        } else if has_rules && endless_rules(entry.path()).is_some() {
            passed_over(entry.path());
            false
        } else {
            true
        }
    });
    walk
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files_below(root: &Path, obeys_rules: bool) -> Vec<String> {
        let walk =
            without("skipped", root, obeys_rules, |_| {}).hidden(true).require_git(false).build();
        let files = walk.flatten().filter(|entry| entry.path().is_file());
        let mut names: Vec<_> = files.map(|it| it.file_name().to_string_lossy().into()).collect();
        names.sort();
        names
    }

    #[test]
    fn an_ignore_file_without_an_end_is_never_read() {
        let scratch = omp_test_support::Scenario::new("omp", []);
        for path in ["kept", "ignored", "skipped", "odd/inner"] {
            scratch.write(path, "");
        }
        scratch.write(".gitignore", "ignored\n");
        scratch.start(scratch.program("mkfifo").arg("odd/.ignore")).wait().ok();

        assert_eq!(files_below(&scratch.project, true), ["kept"]);
        assert_eq!(files_below(&scratch.project, false), ["ignored", "inner", "kept"]);
        assert_eq!(files_below(&scratch.path("odd"), true), ["inner"]);
    }
}
