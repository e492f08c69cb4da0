//! What the workspace holds, by names and file times alone.
//!
//! Unlike a search, it also names what is ignored, and goes into nested repositories.

use std::fs::{self, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use bstr::{BString, ByteSlice};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use omp_engine::undo::Omission;

use super::Vault;
use crate::project::common_git_folder;

pub const MOST_FILE_BYTES: u64 = 10 << 20;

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
}

impl Entry {
    /// Changes whenever the entry does.
    pub fn stamp(&self) -> u64 {
        let it = &self.metadata;
        let times = (it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec());
        let facts = (self.omitted, it.mode(), it.size(), it.ino(), times);
        BuildHasherDefault::<DefaultHasher>::default().hash_one(facts)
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

pub struct Walk<'a> {
    pub entries: Vec<Entry>,
    pub empty_folders: Vec<BString>,
    pub limits: Limits,
    vault: &'a Vault,
    /// The nearest come last.
    rules: Vec<Gitignore>,
    started: Instant,
}

impl<'a> Walk<'a> {
    pub fn through(vault: &'a Vault) -> io::Result<Self> {
        let root = &vault.root;
        let mut own = GitignoreBuilder::new(root);
        let git = common_git_folder(root);
        match &git {
            Some(git) => drop(own.add(git.join("info/exclude"))),
            None => USUALLY_IGNORED.iter().for_each(|line| drop(own.add_line(None, line))),
        }
        let is_project = git.is_some() && vault.user_home.as_ref() != Some(root);
        let (global, _) = GitignoreBuilder::new(root).build_global();
        let mut walk = Self {
            entries: Vec::new(),
            empty_folders: Vec::new(),
            limits: if is_project { IN_REPOSITORY } else { ELSEWHERE },
            vault,
            rules: [global].into_iter().chain(own.build()).collect(),
            started: Instant::now(),
        };
        walk.folder(root, fs::read_dir(root)?, b"")?;
        Ok(walk)
    }

    pub fn too_large(&self, how: &str) -> io::Error {
        io::Error::other(format!("{} {how}", self.vault.root.display()))
    }

    fn folder(&mut self, folder: &Path, listing: fs::ReadDir, prefix: &[u8]) -> io::Result<()> {
        let (outer_rules, ignore_file) = (self.rules.len(), folder.join(".gitignore"));
        if ignore_file.is_file() {
            self.rules.push(Gitignore::new(ignore_file).0);
        }
        let mut listing = listing.peekable();
        if listing.peek().is_none() {
            self.empty_folders.push(prefix.trim_end_with(|end| end == '/').into());
        }
        for found in listing {
            self.check_limits()?;
            self.visit(&found?, prefix)?;
        }
        self.rules.truncate(outer_rules);
        Ok(())
    }

    fn visit(&mut self, found: &fs::DirEntry, prefix: &[u8]) -> io::Result<()> {
        let (name, place) = (found.file_name(), found.path());
        if name.eq_ignore_ascii_case(".git") {
            return Ok(());
        }
        let metadata = match found.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(io::Error::other(format!("{}: {error}", place.display()))),
            Ok(metadata) if metadata.is_dir() && place == self.vault.omp_home => return Ok(()),
            Ok(metadata) => metadata,
        };
        let path = BString::from([prefix, name.as_bytes()].concat());
        let mut matches =
            self.rules.iter().rev().map(|rules| rules.matched(&place, metadata.is_dir()));
        let omitted = if matches.find(|found| !found.is_none()).is_some_and(|it| it.is_ignore()) {
            Some(Omission::Ignored)
        } else if metadata.is_dir() {
            match fs::read_dir(&place) {
                Ok(inner) => return self.folder(&place, inner, &[&path[..], b"/"].concat()),
                Err(_) => Some(Omission::Unreadable),
            }
        } else if !metadata.is_file() && !metadata.is_symlink() {
            Some(Omission::Unreadable)
        } else {
            (metadata.size() > MOST_FILE_BYTES).then_some(Omission::Oversized)
        };
        self.entries.push(Entry { path, metadata, omitted });
        Ok(())
    }

    fn check_limits(&self) -> io::Result<()> {
        let Limits { entries, walk, .. } = self.limits;
        if self.entries.len() + self.empty_folders.len() >= entries {
            Err(self.too_large(&format!("holds more than {entries} files")))
        } else if self.started.elapsed() > walk {
            Err(self.too_large(&format!("takes more than {} s to list", walk.as_secs())))
        } else {
            Ok(())
        }
    }
}
