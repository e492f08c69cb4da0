//! The files that a command's recursive search would read.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};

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
        // The command may enter a folder whose rules omp cannot read, so that is walked too, without them.
        let (later, passed_over) = mpsc::channel();
        let starts = std::iter::once(root.clone()).chain(passed_over.try_iter());
        let entries = starts.flat_map(|start| walk(&start, root, search, later.clone()));
        for entry in entries.take(MAX_ENTRIES).flatten() {
            if entry.file_type().is_some_and(|kind| kind.is_file())
                && let Ok(within) = entry.path().strip_prefix(root)
            {
                files.extend(spellings.iter().map(|root| root.join(within)));
            }
        }
    }
    files
}

/// Walks from `start` as the search of `root` would. A filter that cannot be understood leaves nothing out.
fn walk(start: &Path, root: &Path, search: &Search, later: Sender<PathBuf>) -> Walk {
    let put_off = move |folder: &Path| _ = later.send(folder.into());
    let mut walk = omp_host::files::walk::without(".git", start, search.skips_ignored, put_off);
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
