//! The files that the words of a command or a cell stand for, as far as can be told without running it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::Glob;

use crate::Workspace;

/// The most words that are tried as names, and the most paths that their wildcards add.
const MAX_NAMES: usize = 200;
/// The most entries of a folder that are tried against a wildcard.
const MAX_ENTRIES: usize = 10_000;
const WILDCARDS: [char; 2] = ['*', '?'];

/// The paths that `code` may name when it starts in `folder`. They need not exist.
pub fn paths_in(code: &str, folder: &Path, workspace: &Workspace) -> BTreeSet<PathBuf> {
    let words =
        code.split(|letter: char| letter.is_whitespace() || "\"'`;|&<>(),=".contains(letter));
    let (mut folder, mut previous) = (folder.to_owned(), "");
    let (mut paths, mut patterns) = (BTreeSet::new(), BTreeSet::new());
    for word in words.filter(|word| !word.is_empty()).take(MAX_NAMES) {
        let (start, rest) = expanded_start(word, &folder, workspace);
        if previous == "cd" {
            folder = start.join(rest);
        } else if rest.contains(WILDCARDS) {
            patterns.insert((start, rest));
        } else {
            paths.insert(start.join(rest).components().collect());
        }
        previous = word;
    }
    // The narrowest come first, so that a `*` which only multiplies cannot crowd them out.
    let mut found: Vec<_> = patterns.into_iter().map(|(start, it)| matches(start, it)).collect();
    found.sort_by_key(Vec::len);
    paths.extend(found.into_iter().flatten().take(MAX_NAMES));
    paths
}

/// Where a word starts from, given a leading `~` or inherited variable, and the rest of it.
fn expanded_start<'a>(word: &'a str, folder: &Path, workspace: &Workspace) -> (PathBuf, &'a str) {
    let (first, rest) = word.split_once('/').unwrap_or((word, ""));
    let value = match first.strip_prefix('$').map(|name| name.trim_matches(['{', '}'])) {
        Some("PWD") => Some(""),
        Some(name) => workspace.variable(name),
        None => workspace.variable("HOME").filter(|_| first == "~"),
    };
    value.map_or((folder.to_owned(), word), |value| (folder.join(value), rest))
}

/// What a shell would make of `pattern` in the folder `start`.
fn matches(start: PathBuf, pattern: &str) -> Vec<PathBuf> {
    Path::new(pattern).iter().fold(vec![start], |folders, part| {
        let part = part.to_string_lossy();
        if !part.contains(WILDCARDS) {
            return folders.iter().map(|folder| folder.join(&*part)).collect();
        }
        let Ok(glob) = Glob::new(&part).map(|glob| glob.compile_matcher()) else {
            return Vec::new();
        };
        let entries = folders.iter().flat_map(|it| it.read_dir()).flatten().flatten();
        let fitting = entries.take(MAX_ENTRIES).filter(|entry| {
            let name = entry.file_name();
            let is_hidden = name.as_encoded_bytes().starts_with(b".") && !part.starts_with('.');
            !is_hidden && glob.is_match(name)
        });
        fitting.take(MAX_NAMES).map(|entry| entry.path()).collect()
    })
}
