//! The scripts of a project that its hooks, tools and servers are told to run.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use omp_engine::approval::paths::normalized;
use omp_engine::approval::worth::CACHES;
use serde_json::Value;

use crate::files::disk;

/// Only scripts count. A log, a database or a built program that a command names changes all the time.
const EXTENSIONS: &str = "sh bash zsh fish py js mjs cjs ts mts cts rb pl php lua go awk jq";
/// Every word is tried in each folder that a word names, so these are limited.
const MAX_FOLDERS: usize = 32;

/// The scripts below `root` that any `command` or `args` in a definition names, starting from one of `folders`.
pub(super) fn named_in(definition: &Value, folders: &[PathBuf], root: &Path) -> BTreeSet<PathBuf> {
    let mut words = Vec::new();
    collect_words(definition, false, &mut words);
    // A word may also be the folder that another counts from, after `cd`, `--directory` or `cwd`.
    let places =
        |folder: &PathBuf| Vec::from_iter(words.iter().map(|word| place(word, folder, root)));
    let mut folders = BTreeSet::from_iter(folders.iter().cloned());
    let entered: BTreeSet<_> = folders.iter().flat_map(places).filter(|it| it.is_dir()).collect();
    folders.extend(entered.into_iter().take(MAX_FOLDERS));
    let is_projects = |path: &PathBuf| {
        let is_installed =
            |within: &Path| CACHES.iter().any(|it| within.iter().any(|part| part == *it));
        path.strip_prefix(root).is_ok_and(|within| !is_installed(within))
    };
    folders.iter().flat_map(places).filter(|path| is_projects(path) && is_script(path)).collect()
}

fn collect_words(value: &Value, is_command: bool, words: &mut Vec<String>) {
    match value {
        Value::String(text) if is_command => {
            let text = text.replace(['"', '\''], "");
            let parts = text.split(|it: char| it.is_whitespace() || ";|&<>()=".contains(it));
            // The whole text counts too, since an item of `args` may be a path with spaces.
            words.extend(parts.chain([&*text]).filter(|it| !it.is_empty()).map(str::to_owned));
        }
        Value::Array(items) => {
            for item in items {
                collect_words(item, is_command, words);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                let is_command = ["command", "args", "cwd"].contains(&&*key.to_lowercase());
                collect_words(field, is_command, words);
            }
        }
        _ => {}
    }
}

/// The path that a word names from `folder`. A leading variable, such as `$CLAUDE_PROJECT_DIR`, is taken for that
/// folder.
fn place(word: &str, folder: &Path, root: &Path) -> PathBuf {
    let rest = match word.split_once('/') {
        _ if Path::new(word).starts_with(root) => word,
        Some((start, rest)) if start.is_empty() || start.starts_with('$') => rest,
        _ => word,
    };
    normalized(&folder.join(rest))
}

fn is_script(path: &Path) -> bool {
    let Ok(mut file) = disk::open(path) else { return false };
    let mut start = [0; 2];
    path.extension().is_some_and(|own| EXTENSIONS.split(' ').any(|it| own.eq_ignore_ascii_case(it)))
        || file.read_exact(&mut start).is_ok() && start == *b"#!"
}
