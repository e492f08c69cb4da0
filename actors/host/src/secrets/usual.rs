//! The files of a workspace whose names say that they hold secrets.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use omp_engine::approval::worth::CACHES;

/// The most entries that are looked at, since a command waits for it.
const MAX_ENTRIES: usize = 2000;
const MAX_FILES: usize = 100;
const EXTENSIONS: [&str; 8] = ["env", "pem", "key", "tfvars", "npmrc", "pypirc", "netrc", "pgpass"];
/// With these, `secrets` and `credentials` are data and not code.
const DATA_EXTENSIONS: [&str; 6] = ["", "json", "yml", "yaml", "toml", "ini"];

/// The files nearest to the top of these folders, whether or not git ignores them.
pub fn files_in<'a>(
    folders: impl Iterator<Item = &'a PathBuf>,
    home: Option<&str>,
) -> Vec<PathBuf> {
    // A home is no project, and on a Mac a look into its folders makes the system ask the user.
    let holds_home = |folder: &Path| home.is_some_and(|home| Path::new(home).starts_with(folder));
    let mut folders: VecDeque<_> = folders.filter(|it| !holds_home(it)).cloned().collect();
    let (mut files, mut room) = (Vec::new(), MAX_ENTRIES);
    while room > 0
        && let Some(folder) = folders.pop_front()
    {
        for entry in folder.read_dir().into_iter().flatten().flatten().take(room) {
            room -= 1;
            let name = entry.file_name().to_string_lossy().to_lowercase();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if name != ".git" && !CACHES.contains(&&*name) {
                    folders.push_back(entry.path());
                }
            } else if is_for_secrets(&name) && files.len() < MAX_FILES {
                files.push(entry.path());
            }
        }
    }
    files
}

fn is_for_secrets(name: &str) -> bool {
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_data =
        ["secrets", "credentials"].contains(&stem) && DATA_EXTENSIONS.contains(&extension);
    (name.starts_with(".env") || EXTENSIONS.contains(&extension) || is_data)
        && !super::is_template(name)
}
