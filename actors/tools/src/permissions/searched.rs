//! The files that a command's recursive search would read.

use std::path::{Path, PathBuf};

use ignore::Walk;
use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;
use omp_engine::approval::shell::Search;
use omp_host::Config;

use super::paths;

/// The most entries that are looked at below one folder, since the session waits for the gate.
const MAX_ENTRIES: usize = 200_000;

/// The files in each spelling that a rule could mean.
pub(super) fn files(search: &Search, config: &Config) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for root in search.roots.iter().filter(|root| root.is_dir()) {
        let spellings = paths::spellings(root, config);
        for entry in walk(root, search).take(MAX_ENTRIES).flatten() {
            if entry.file_type().is_some_and(|kind| kind.is_file())
                && let Ok(within) = entry.path().strip_prefix(root)
            {
                files.extend(spellings.iter().map(|root| root.join(within)));
            }
        }
    }
    files
}

/// Walks as the search would. A filter that cannot be understood leaves nothing out.
fn walk(root: &Path, search: &Search) -> Walk {
    let mut walk = omp_host::files::walk::without(".git", root, search.skips_ignored);
    walk.hidden(search.skips_dotfiles);
    let mut globs = OverrideBuilder::new(root);
    if search.globs.iter().all(|glob| globs.add(glob).is_ok())
        && let Ok(globs) = globs.build()
    {
        walk.overrides(globs);
    }
    let mut types = TypesBuilder::new();
    for name in &search.types {
        types.select(name);
    }
    if let Ok(types) = types.add_defaults().build() {
        walk.types(types);
    }
    walk.build()
}
