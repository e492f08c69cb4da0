//! Which ignored and large files a snapshot holds all the same.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::{BString, ByteSlice};
use omp_engine::approval::worth::{CACHE_MARKERS, CACHES, OUTPUT_FOLDERS, PROJECT_MARKERS};
use omp_host::git::exchange;
use omp_host::project::own_git_folder;
use parking_lot::Mutex;

use super::SnapshotRepo;
use super::walk::stamp;

/// A larger file is kept only if git tracks it, or a call names it.
pub const MAX_FILE_BYTES: u64 = 10 << 20;
/// An ignored folder with more is taken for data or output.
const MAX_IGNORED_ENTRIES: usize = 1000;
const MAX_IGNORED_BYTES: u64 = 32 << 20;
/// An added folder is read whole before and after each command, which would take too long with more.
const MAX_ADDED_ENTRIES: usize = 2000;
const MAX_ADDED_BYTES: u64 = 16 << 20;

/// These count as ignored in a folder that is no repository.
pub const DEPENDENCY_FOLDERS: [&str; 3] = ["node_modules", ".venv", "__pycache__"];
/// These are output or dependencies where they are ignored.
const IGNORED_OUTPUT_FOLDERS: &str = "obj vendor deps coverage htmlcov Pods .gradle zig-out";
const OUTPUT_EXTENSIONS: &str = "a class d dll dylib exe log o obj pyc rlib so swp tsbuildinfo";
/// How the names of lock files end, and those of the snapshots and reports that tests record.
const GENERATED_ENDINGS: &str = ".lock -lock.json -lock.yaml go.sum .snap .snap.new .pending-snap .ambr .golden \
                                 coverage.xml coverage.out junit.xml lcov.info";

fn is_listed(list: &str, name: Option<&OsStr>) -> bool {
    name.is_some_and(|name| list.split(' ').any(|listed| name == listed))
}

/// Whether a folder holds dependencies or says of itself that it is a cache.
pub fn is_cache(folder: &Path) -> bool {
    let holds = |names: &[&str]| names.iter().any(|name| folder.join(name).exists());
    CACHES.iter().any(|name| folder.ends_with(name))
        || (holds(CACHE_MARKERS) && !holds(PROJECT_MARKERS))
}

/// Whether a folder is a cache with a `.gitignore` that covers all of it, as pytest, mypy, ruff and uv make them.
pub fn is_self_ignoring_cache(folder: &Path) -> bool {
    let file = folder.join(".gitignore");
    file.is_file()
        && fs::read_to_string(file).is_ok_and(|rules| rules.lines().any(|rule| rule == "*"))
        && is_cache(folder)
}

/// Whether an ignored folder holds build output, dependencies or a cache.
pub fn is_output_folder(folder: &Path) -> bool {
    OUTPUT_FOLDERS.iter().any(|name| folder.ends_with(name))
        || is_listed(IGNORED_OUTPUT_FOLDERS, folder.file_name())
        || is_cache(folder)
}

/// Whether an ignored file is one that a build or a run makes again.
pub fn is_output_file(file: &Path) -> bool {
    is_listed(OUTPUT_EXTENSIONS, file.extension())
}

/// Whether a file below `root` is one that builds or tests write and people do not, ignored or not.
pub fn is_generated(root: &Path, file: &Path) -> bool {
    let mut folders = file.ancestors().skip(1).take_while(|folder| !root.starts_with(folder));
    is_output_file(file)
        || GENERATED_ENDINGS.split(' ').any(|ending| file.to_string_lossy().ends_with(ending))
        || folders.any(is_output_folder)
}

/// Whether an ignored folder is no build output, and small enough to keep.
pub fn is_worth_keeping(folder: &Path) -> bool {
    if is_output_folder(folder) {
        return false;
    }
    let (mut entries, mut bytes, mut waiting) = (0, 0, vec![folder.to_owned()]);
    while let Some(folder) = waiting.pop() {
        for found in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(metadata) = found.metadata() else { continue };
            if metadata.is_dir() {
                waiting.extend(Some(found.path()).filter(|inner| !is_output_folder(inner)));
            } else if metadata.len() <= MAX_FILE_BYTES {
                bytes += metadata.len();
            }
            entries += 1;
            if entries > MAX_IGNORED_ENTRIES || bytes > MAX_IGNORED_BYTES {
                return false;
            }
        }
    }
    true
}

/// Whether an added folder, without its repositories and caches, is small enough to save around each command.
pub fn is_small(folder: &Path) -> bool {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).filter_entry(|entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        !(is_folder && (entry.file_name() == ".git" || is_cache(entry.path())))
    });
    let mut bytes = 0;
    walk.build().flatten().enumerate().all(|(count, entry)| {
        bytes += entry.metadata().ok().filter(fs::Metadata::is_file).map_or(0, |file| file.len());
        count < MAX_ADDED_ENTRIES && bytes <= MAX_ADDED_BYTES
    })
}

type Paths = Arc<BTreeSet<BString>>;

/// What the workspace's repositories track. An index is read when it is first needed, and again when it has changed.
#[derive(Default)]
pub struct Tracked {
    by_index: Mutex<HashMap<PathBuf, (u64, Paths)>>,
}

impl Tracked {
    /// Whether git tracks this file, or anything in this folder.
    pub fn has(&self, repo: &SnapshotRepo, place: &Path) -> bool {
        let folders = place.ancestors().skip(1).take_while(|it| it.starts_with(&repo.root));
        let mut repositories = folders.filter_map(|it| Some((it, own_git_folder(it)?)));
        let Some((repository, git)) = repositories.next() else { return false };
        let Some(paths) = self.paths(repo, git.join("index")) else { return false };
        let path = place.strip_prefix(repository).unwrap_or(place).as_os_str().as_bytes();
        let folder = BString::from([path, b"/"].concat());
        paths.contains(path.as_bstr())
            || paths.range(folder.clone()..).next().is_some_and(|it| it.starts_with(&folder))
    }

    fn paths(&self, repo: &SnapshotRepo, index: PathBuf) -> Option<Paths> {
        let now = stamp(&fs::metadata(&index).ok()?, None);
        let mut known = self.by_index.lock();
        if let Some((_, paths)) = known.get(&index).filter(|(then, _)| *then == now) {
            return Some(paths.clone());
        }
        let mut list = repo.git(&["ls-files", "-z"]);
        let listed = exchange(list.env("GIT_INDEX_FILE", &index), |_| Ok(())).unwrap_or_default();
        let paths: Paths = Arc::new(listed.split_str("\0").map(BString::from).collect());
        known.insert(index, (now, paths.clone()));
        Some(paths)
    }
}
