//! What the workspace holds, by names and file times alone.
//!
//! Unlike a search, it also names what is ignored, and goes into nested repositories.

use std::fs::{self, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use bstr::{BString, ByteSlice};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use omp_engine::undo::Omission;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use super::Vault;
use crate::project::common_git_folder;

pub const MOST_FILE_BYTES: u64 = 10 << 20;

const MOST_THREADS: usize = 8;
/// For folders as deep as a path can name. Only what is used takes memory.
const STACK_BYTES: usize = 64 << 20;

/// A folder that is no repository seldom has ignore rules of its own.
const USUALLY_IGNORED: [&str; 3] = ["node_modules/", ".venv/", "__pycache__/"];

/// Past these a snapshot fails, before anything is written.
pub struct Limits {
    pub entries: usize,
    pub new_bytes: u64,
    pub walk: Duration,
}

const IN_REPOSITORY: Limits =
    Limits { entries: 250_000, new_bytes: 1 << 30, walk: Duration::from_secs(30) };
/// It may be a whole home folder.
const ELSEWHERE: Limits =
    Limits { entries: 20_000, new_bytes: 128 << 20, walk: Duration::from_secs(3) };

pub struct Entry {
    pub path: BString,
    pub metadata: Metadata,
    pub omitted: Option<Omission>,
    /// Changes whenever the entry does.
    pub stamp: u64,
}

impl Entry {
    fn new(path: BString, metadata: Metadata, omitted: Option<Omission>) -> Self {
        let it = &metadata;
        let times = (it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec());
        let facts = (omitted, it.mode(), it.size(), it.ino(), times);
        let stamp = BuildHasherDefault::<DefaultHasher>::default().hash_one(facts);
        Self { path, metadata, omitted, stamp }
    }

    pub fn git_mode(&self) -> u32 {
        git_mode(&self.metadata)
    }
}

pub const LINK: u32 = 0o120000;
pub const PROGRAM: u32 = 0o100755;

pub fn git_mode(metadata: &Metadata) -> u32 {
    match metadata.mode() & 0o100 {
        _ if metadata.is_symlink() => LINK,
        0 => 0o100644,
        _ => PROGRAM,
    }
}

pub struct Walk {
    pub entries: Vec<Entry>,
    pub empty_folders: Vec<BString>,
    pub limits: Limits,
}

impl Walk {
    pub fn through(vault: &Vault) -> io::Result<Self> {
        let root = &vault.root;
        let mut own = GitignoreBuilder::new(root);
        let git = common_git_folder(root);
        match &git {
            Some(git) => drop(own.add(git.join("info/exclude"))),
            None => USUALLY_IGNORED.iter().for_each(|line| drop(own.add_line(None, line))),
        }
        let is_project = git.is_some() && vault.user_home.as_ref() != Some(root);
        let (global, _) = GitignoreBuilder::new(root).build_global();
        let rules: Vec<_> = [global].into_iter().chain(own.build()).collect();
        let walker = Walker {
            vault,
            limits: if is_project { IN_REPOSITORY } else { ELSEWHERE },
            started: Instant::now(),
            seen: AtomicUsize::new(0),
            entries: Mutex::default(),
            empty_folders: Mutex::default(),
        };
        let threads = std::thread::available_parallelism()?.get().min(MOST_THREADS);
        let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
        let (listing, rules) = (fs::read_dir(root)?, Vec::from_iter(&rules));
        pool.map_err(io::Error::other)?.install(|| walker.folder(root, listing, b"", &rules))?;
        Ok(Self {
            entries: walker.entries.into_inner().unwrap_or_else(PoisonError::into_inner),
            empty_folders: walker
                .empty_folders
                .into_inner()
                .unwrap_or_else(PoisonError::into_inner),
            limits: walker.limits,
        })
    }
}

struct Walker<'a> {
    vault: &'a Vault,
    limits: Limits,
    started: Instant,
    seen: AtomicUsize,
    entries: Mutex<Vec<Entry>>,
    empty_folders: Mutex<Vec<BString>>,
}

impl Walker<'_> {
    /// Of `outer_rules`, the nearest come last.
    fn folder(
        &self,
        folder: &Path,
        listing: fs::ReadDir,
        prefix: &[u8],
        outer_rules: &[&Gitignore],
    ) -> io::Result<()> {
        let ignore_file = folder.join(".gitignore");
        let own_rules = ignore_file.is_file().then(|| Gitignore::new(ignore_file).0);
        let rules: Vec<_> = outer_rules.iter().copied().chain(&own_rules).collect();
        let (mut listing, mut entries) = (listing.peekable(), Vec::new());
        if listing.peek().is_none() {
            self.count_one()?;
            add(&self.empty_folders, [prefix.trim_end_with(|end| end == '/').into()]);
        }
        for found in listing {
            entries.extend(self.entry(&found?, prefix, &rules)?);
        }
        let is_open = |entry: &mut Entry| entry.omitted.is_none() && entry.metadata.is_dir();
        let inner: Vec<_> = entries.extract_if(.., is_open).collect();
        add(&self.entries, entries);
        inner.into_par_iter().try_for_each(|entry| {
            let place = self.vault.place(&entry.path);
            let Ok(listing) = fs::read_dir(&place) else {
                add(
                    &self.entries,
                    [Entry::new(entry.path, entry.metadata, Some(Omission::Unreadable))],
                );
                return Ok(());
            };
            self.folder(&place, listing, &[&entry.path[..], b"/"].concat(), &rules)
        })
    }

    fn entry(
        &self,
        found: &fs::DirEntry,
        prefix: &[u8],
        rules: &[&Gitignore],
    ) -> io::Result<Option<Entry>> {
        self.check_time()?;
        let (name, place) = (found.file_name(), found.path());
        if name.eq_ignore_ascii_case(".git") {
            return Ok(None);
        }
        let metadata = match found.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(io::Error::other(format!("{}: {error}", place.display()))),
            Ok(metadata) if metadata.is_dir() && place == self.vault.omp_home => return Ok(None),
            Ok(metadata) => metadata,
        };
        let path = BString::from([prefix, name.as_bytes()].concat());
        let mut matches = rules.iter().rev().map(|rules| rules.matched(&place, metadata.is_dir()));
        let omitted = if matches.find(|found| !found.is_none()).is_some_and(|it| it.is_ignore()) {
            Some(Omission::Ignored)
        } else if metadata.is_dir() {
            return Ok(Some(Entry::new(path, metadata, None)));
        } else if !metadata.is_file() && !metadata.is_symlink() {
            Some(Omission::Unreadable)
        } else {
            (metadata.size() > MOST_FILE_BYTES).then_some(Omission::Oversized)
        };
        self.count_one()?;
        Ok(Some(Entry::new(path, metadata, omitted)))
    }

    fn count_one(&self) -> io::Result<()> {
        let most = self.limits.entries;
        if self.seen.fetch_add(1, Ordering::Relaxed) >= most {
            return Err(self.vault.too_large(&format!("holds more than {most} files")));
        }
        Ok(())
    }

    fn check_time(&self) -> io::Result<()> {
        if self.started.elapsed() > self.limits.walk {
            let most = self.limits.walk.as_secs();
            return Err(self.vault.too_large(&format!("takes more than {most} s to list")));
        }
        Ok(())
    }
}

fn add<T>(list: &Mutex<Vec<T>>, items: impl IntoIterator<Item = T>) {
    list.lock().unwrap_or_else(PoisonError::into_inner).extend(items);
}
