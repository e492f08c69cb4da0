//! What the workspace holds, by names and file times alone.
//!
//! Unlike a search, it also names what is ignored, and goes into nested repositories.

use parking_lot::Mutex;
use std::collections::{BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use bstr::{BStr, BString, ByteSlice};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use jiff::{SignedDuration, Timestamp};
use omp_host::files::disk;
use omp_host::project::common_git_folder;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::SnapshotRepo;
use super::changes::Omission;
use super::coverage::{
    DEPENDENCY_FOLDERS, MAX_FILE_BYTES, Tracked, is_output_file, is_self_ignoring_cache,
    is_worth_keeping,
};
use super::watch::Watcher;

const MAX_THREADS: usize = 8;
/// For folders as deep as a path can name. Only what is used takes memory.
const STACK_BYTES: usize = 64 << 20;

pub const LINK: u32 = 0o120000;
pub const PROGRAM: u32 = 0o100755;
/// The path of the workspace's own entry.
pub const ROOT: &str = "./";

/// Past these a snapshot fails, before anything is written.
#[derive(Clone, Copy)]
pub struct Limits {
    pub files: usize,
    pub new_bytes: u64,
    pub walk: Duration,
}

const IN_REPOSITORY: Limits =
    Limits { files: 250_000, new_bytes: 1 << 30, walk: Duration::from_secs(30) };
/// It may be a whole home folder.
const ELSEWHERE: Limits =
    Limits { files: 20_000, new_bytes: 128 << 20, walk: Duration::from_secs(3) };

/// A file, a link or a folder as it was found.
#[derive(Clone, Copy)]
pub struct Entry {
    /// Its kind and permissions, as `stat` gives them.
    pub mode: u32,
    pub size: u64,
    /// Its last change, since the Unix epoch.
    pub changed: SignedDuration,
    /// Changes whenever the entry does. It is 0 where that cannot be relied on.
    pub stamp: u64,
    pub omitted: Option<Omission>,
    pub is_ignored: bool,
}

/// Entries by their paths, which are as in [`super::changes::FileChange`]. Only a folder that was entered has a `/`.
pub type Listing = Vec<(BString, Entry)>;

impl Entry {
    /// `listed` is a moment before `metadata` was read.
    pub fn new(metadata: &Metadata, omitted: Option<Omission>, listed: Timestamp) -> Self {
        let changed = SignedDuration::new(metadata.ctime(), metadata.ctime_nsec() as i32);
        // File times move in ticks, so a second write within the tick of the first leaves the stamp as it was.
        let tick = SignedDuration::from_millis(if changed.subsec_nanos() == 0 { 2000 } else { 20 });
        let stamp = match omitted {
            None if metadata.is_dir() => metadata.mode().into(),
            None if changed + tick > listed.as_duration() => 0,
            _ => stamp(metadata, omitted),
        };
        let (mode, size) = (metadata.mode(), metadata.size());
        Self { mode, size, changed, stamp, omitted, is_ignored: false }
    }

    /// Whether a snapshot holds its bytes.
    pub fn is_kept_file(&self) -> bool {
        self.omitted.is_none() && self.mode & 0o170000 != 0o040000
    }
}

/// A hash of all that tells one state of a file from another without reading it.
pub fn stamp(it: &Metadata, omitted: Option<Omission>) -> u64 {
    let times = (it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec());
    let facts = (omitted, it.mode(), it.size(), it.ino(), times);
    BuildHasherDefault::<DefaultHasher>::default().hash_one(facts)
}

/// Git's mode for one that `stat` gives.
pub fn git_mode(mode: u32) -> u32 {
    match mode & 0o100 {
        _ if mode & 0o170000 == LINK => LINK,
        0 => 0o100644,
        _ => PROGRAM,
    }
}

/// The folders above a path, outermost first and without their `/`.
pub fn folders_above(path: &[u8]) -> impl DoubleEndedIterator<Item = &BStr> {
    let ends = (1..path.len().saturating_sub(1)).filter(|end| path[*end] == b'/');
    ends.map(|end| path[..end].as_bstr())
}

/// What the walks of one workspace share.
pub struct Walker {
    pub limits: Limits,
    /// The rules that hold in every folder.
    rules: Vec<Gitignore>,
    tracked: Tracked,
    pool: ThreadPool,
}

impl Walker {
    pub fn new(repo: &SnapshotRepo) -> io::Result<Self> {
        let root = &repo.root;
        let mut own = GitignoreBuilder::new(root);
        let git = common_git_folder(root);
        if let Some(git) = &git {
            own.add(git.join("info/exclude"));
        } else {
            // A folder that is no repository seldom has ignore rules of its own.
            for folder in DEPENDENCY_FOLDERS {
                own.add_line(None, &format!("{folder}/")).map_err(io::Error::other)?;
            }
        }
        let is_project = git.is_some() && repo.user_home.as_ref() != Some(root);
        let (global, _) = GitignoreBuilder::new(root).build_global();
        let threads = omp_store::files::thread_count(MAX_THREADS);
        let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
        Ok(Self {
            limits: if is_project { IN_REPOSITORY } else { ELSEWHERE },
            rules: [global].into_iter().chain(own.build()).collect(),
            tracked: Tracked::default(),
            pool: pool.map_err(io::Error::other)?,
        })
    }

    /// Lists what is at and below these paths, none of which is below another. The empty path is the workspace.
    pub fn list(
        &self,
        repo: &SnapshotRepo,
        paths: &BTreeSet<BString>,
        watcher: Option<&Watcher>,
    ) -> io::Result<Listing> {
        let mut on_the_way: HashMap<BString, BTreeSet<&BStr>> = HashMap::new();
        for path in paths.iter().filter(|path| !path.is_empty()) {
            for path in folders_above(path).chain([path.as_bstr()]) {
                let name = path.rfind_byte(b'/').map_or(0, |slash| slash + 1);
                on_the_way.entry(path[..name].into()).or_default().insert(&path[name..]);
            }
        }
        let walk = Walk {
            walker: self,
            repo,
            watcher,
            on_the_way,
            started: Instant::now(),
            listed: Timestamp::now(),
            files: AtomicUsize::new(0),
            found: Mutex::default(),
        };
        let metadata = match fs::metadata(&repo.root) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            metadata => metadata?,
        };
        let (root, rules) = (Entry::new(&metadata, None, walk.listed), Vec::from_iter(&self.rules));
        self.pool.install(|| walk.folder(b"".as_bstr(), root, Keep::Usual, &rules))?;
        Ok(walk.found.into_inner())
    }
}

/// Which of a folder's files are kept.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    /// The ignore rules decide.
    Usual,
    /// All are ignored, and the small ones are kept.
    Small,
    /// All are ignored, and only what git tracks is kept.
    Tracked,
}

struct Walk<'a> {
    walker: &'a Walker,
    repo: &'a SnapshotRepo,
    watcher: Option<&'a Watcher>,
    /// The folders that the walk only passes through, each with the names to look at.
    on_the_way: HashMap<BString, BTreeSet<&'a BStr>>,
    started: Instant,
    listed: Timestamp,
    files: AtomicUsize,
    found: Mutex<Listing>,
}

impl Walk<'_> {
    /// Of `outer_rules`, the nearest come last.
    fn folder(
        &self,
        path: &BStr,
        own: Entry,
        keep: Keep,
        outer_rules: &[&Gitignore],
    ) -> io::Result<()> {
        let prefix =
            BString::from(if path.is_empty() { vec![] } else { [path, &b"/"[..]].concat() });
        let folder = self.repo.place(path);
        let mut found = Listing::new();
        let mut children = Vec::new();
        if let Some(names) = self.on_the_way.get(&prefix) {
            for name in names {
                let path = BString::from([&prefix[..], name].concat());
                children.push((fs::symlink_metadata(self.repo.place(&path)), path));
            }
        } else {
            if let Some(watcher) = self.watcher {
                watcher.watch(&folder, &prefix);
            }
            let listing = match fs::read_dir(&folder) {
                Ok(listing) => listing,
                Err(error) if path.is_empty() => return Err(error),
                Err(_) => {
                    self.add([(path.into(), Entry { omitted: Some(Omission::Unreadable), ..own })]);
                    return Ok(());
                }
            };
            found.push((if path.is_empty() { ROOT.into() } else { prefix.clone() }, own));
            for child in listing {
                let child = child?;
                let name = child.file_name();
                self.check_limits(!child.file_type().is_ok_and(|kind| kind.is_dir()))?;
                if !name.eq_ignore_ascii_case(".git") {
                    children
                        .push((child.metadata(), [&prefix[..], name.as_bytes()].concat().into()));
                }
            }
        }

        let ignore_file = folder.join(".gitignore");
        let is_usable = ignore_file.is_file() && !disk::is_endless(&ignore_file);
        let own_rules = is_usable.then(|| Gitignore::new(ignore_file).0);
        let rules: Vec<_> = outer_rules.iter().copied().chain(&own_rules).collect();
        let mut inner = Vec::new();
        for (metadata, path) in children {
            let place = self.repo.place(&path);
            let metadata = match metadata {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => {
                    return Err(io::Error::other(format!("{}: {error}", place.display())));
                }
                Ok(metadata) if metadata.is_dir() && place == self.repo.omp_home => continue,
                Ok(metadata) => metadata,
            };
            match self.judge(&place, &metadata, keep, &rules) {
                (entry, Some(keep)) => inner.push((path, entry, keep)),
                (entry, None) => found.push((path, entry)),
            }
        }
        self.add(found);
        inner
            .into_par_iter()
            .try_for_each(|(path, entry, keep)| self.folder(path.as_bstr(), entry, keep, &rules))
    }

    /// The entry and, for a folder that is to be entered, what to keep of it.
    fn judge(
        &self,
        place: &Path,
        metadata: &Metadata,
        keep: Keep,
        rules: &[&Gitignore],
    ) -> (Entry, Option<Keep>) {
        let mut matches = rules.iter().rev().map(|rules| rules.matched(place, metadata.is_dir()));
        let is_ignored = keep != Keep::Usual
            || matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
            || (metadata.is_dir() && is_self_ignoring_cache(place));
        let is_tracked = || self.walker.tracked.has(self.repo, place);
        let entry = |omitted| Entry { is_ignored, ..Entry::new(metadata, omitted, self.listed) };
        if metadata.is_dir() {
            let inside = if !is_ignored {
                Some(Keep::Usual)
            } else if keep != Keep::Tracked && is_worth_keeping(place) {
                Some(Keep::Small)
            } else {
                is_tracked().then_some(Keep::Tracked)
            };
            return (entry(inside.is_none().then_some(Omission::Ignored)), inside);
        }
        let omitted = if !metadata.is_file() && !metadata.is_symlink() {
            Some(Omission::Unreadable)
        } else if keep == Keep::Tracked || (is_ignored && is_output_file(place)) {
            (!is_tracked()).then_some(Omission::Ignored)
        } else {
            (metadata.size() > MAX_FILE_BYTES && !is_tracked()).then_some(Omission::Oversized)
        };
        (entry(omitted), None)
    }

    fn check_limits(&self, is_file: bool) -> io::Result<()> {
        let Limits { files, walk, .. } = self.walker.limits;
        if is_file && self.files.fetch_add(1, Ordering::Relaxed) >= files {
            return Err(self.repo.too_large(&format!("holds more than {files} files")));
        }
        if self.started.elapsed() > walk {
            let seconds = walk.as_secs();
            return Err(self.repo.too_large(&format!("takes more than {seconds} s to list")));
        }
        Ok(())
    }

    fn add(&self, entries: impl IntoIterator<Item = (BString, Entry)>) {
        self.found.lock().extend(entries);
    }
}
