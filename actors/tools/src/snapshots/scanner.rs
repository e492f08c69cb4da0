//! Snapshots of the whole workspace, each built on the one before.
//!
//! The first walks the workspace, and compares it with the stamps that the last process left. Later ones look only where
//! the [`Watcher`] says. Nothing is written unless something has changed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bstr::{BStr, BString, ByteSlice};
use omp_engine::undo::Snapshot;

use super::SnapshotRepo;
use super::changes::Omission;
use super::coverage::MAX_FILE_BYTES;
use super::git_state;
use super::repo::is_id;
use super::snapshot::{MODES, TreeEdit, modes};
use super::walk::{Entry, Listing, Walker, folders_above};
use super::watch::Watcher;

/// Less than this is copied sooner than the user's objects are borrowed.
const WORTH_BORROWING: u64 = 16 << 20;

/// The tree of some process's first snapshot with the stamp of git's state, then a stamp and a path for each of its entries, each ending in NUL.
const INDEX: &str = "stamps";

/// Starts every path that the watcher names in the repository's own folders, wherever those are.
const GIT: &[u8] = b".git/";

/// The workspace as its last snapshot found it.
pub struct Scanner {
    pub repo: SnapshotRepo,
    pub entries: BTreeMap<BString, Entry>,
    /// The tree that holds `entries`.
    tree: Option<String>,
    /// The stamp of git's state as `tree` holds it.
    git_stamp: u64,
    walker: Option<Walker>,
    watcher: Option<Watcher>,
    /// The workspace's own inode. No watch tells of its removal while it is some process's working folder.
    inode: Option<u64>,
    /// What the watcher has named, and no snapshot has looked at.
    changed: BTreeSet<BString>,
}

impl Scanner {
    pub fn new(repo: SnapshotRepo) -> Self {
        let (entries, changed) = Default::default();
        Self {
            repo,
            entries,
            tree: None,
            git_stamp: 0,
            walker: None,
            watcher: None,
            inode: None,
            changed,
        }
    }

    /// The last snapshot, if the workspace is known to be as it was then. It never blocks.
    pub fn unchanged(&mut self) -> Option<Snapshot> {
        let inode = fs::metadata(&self.repo.root).ok().map(|root| root.ino());
        if std::mem::replace(&mut self.inode, inode) != inode {
            self.changed = everything();
        }
        self.changed.append(&mut self.watcher.as_ref()?.take_changed());
        let tree = self.tree.clone().filter(|_| self.changed.is_empty())?;
        Some(self.repo.snapshot_of(tree))
    }

    pub fn snapshot(&mut self) -> io::Result<Snapshot> {
        if let Some(snapshot) = self.unchanged() {
            return Ok(snapshot);
        }
        let walker = self.walker.take().map_or_else(|| Walker::new(&self.repo), Ok)?;
        let tree = match self.tree.take() {
            // The store may have lost the tree that it builds on.
            Some(base) => self.update(&walker, &base).or_else(|_| self.start(&walker)),
            None => self.start(&walker),
        };
        self.walker = Some(walker);
        self.watcher.take_if(|watcher| !watcher.is_complete() || self.entries.is_empty());
        Ok(self.repo.snapshot_of(self.tree.insert(tree?).clone()))
    }

    fn start(&mut self, walker: &Walker) -> io::Result<String> {
        let index = fs::read(self.repo.folder.join(INDEX)).unwrap_or_default();
        self.watcher = Watcher::new(&self.repo.root);
        self.changed.clear();
        let found = walker.list(&self.repo, &everything(), self.watcher.as_ref())?;
        self.entries = found.into_iter().collect();

        self.git_stamp = self.stamp_git();
        let git_since =
            |stamp| (stamp != self.git_stamp).then(|| git_state::record(&self.repo, None));

        let on_stored = match read_index(&index) {
            Some(Index { tree: base, git_stamp, stamps }) => {
                let git = git_since(git_stamp);
                match self.store(walker, Some(base), stamps, self.entries.iter(), git) {
                    Ok(None) if self.repo.holds(base)? => return Ok(base.to_owned()),
                    // The store may have lost the tree that it builds on.
                    tree => tree.ok().flatten(),
                }
            }
            None => None,
        };
        let tree = match on_stored {
            Some(tree) => tree,
            None => self
                .store(walker, None, HashMap::new(), self.entries.iter(), git_since(0))?
                .unwrap_or_default(),
        };
        let mut index = format!("{tree}{:016x}\0", self.git_stamp).into_bytes();
        for (path, entry) in &self.entries {
            write!(index, "{:016x}", entry.stamp)?;
            index.extend_from_slice(path);
            index.push(0);
        }
        omp_store::files::replace(&self.repo.folder.join(INDEX), &index)?;
        Ok(tree)
    }

    fn update(&mut self, walker: &Walker, base: &str) -> io::Result<String> {
        let mut changed = std::mem::take(&mut self.changed);
        changed.retain(|path| path != ".git" && !path.starts_with(GIT));
        let stamp = self.stamp_git();
        let is_git_changed = std::mem::replace(&mut self.git_stamp, stamp) != stamp;
        let git = is_git_changed.then(|| git_state::record(&self.repo, Some(base)));
        let paths = if self.watcher.is_some() { self.to_revisit(&changed) } else { everything() };
        let found: Listing = walker.list(&self.repo, &paths, self.watcher.as_ref())?;
        let mut old = Vec::new();
        for path in &paths {
            if path.is_empty() {
                old.extend(std::mem::take(&mut self.entries));
                break;
            }
            // `0` is the byte after `/`.
            let inside =
                BString::from([path, &b"/"[..]].concat())..[path, &b"0"[..]].concat().into();
            old.extend(self.entries.remove_entry(path));
            old.extend(self.entries.extract_if(inside, |_, _| true));
        }
        self.entries.extend(found.iter().cloned());
        let stamps = old.iter().map(|(path, entry)| (path.as_bstr(), entry.stamp)).collect();
        let found = found.iter().map(|(path, entry)| (path, entry));
        Ok(self.store(walker, Some(base), stamps, found, git)?.unwrap_or_else(|| base.to_owned()))
    }

    /// The stamp of git's state. From now on the watcher tells when that may have changed.
    fn stamp_git(&self) -> u64 {
        git_state::stamp(&self.repo, &|folder| {
            if let Some(watcher) = &self.watcher {
                watcher.watch(folder, GIT);
            }
        })
    }

    /// The paths to list again, none below another. An ignore file bears on its whole folder, and what is kept of an
    /// ignored folder depends on all of it.
    fn to_revisit(&self, changed: &BTreeSet<BString>) -> BTreeSet<BString> {
        let is_ignored = |folder: &&BStr| {
            let entered = BString::from([folder, &b"/"[..]].concat());
            let entry = self.entries.get(&entered).or_else(|| self.entries.get(*folder));
            entry.is_some_and(|entry| entry.is_ignored)
        };
        let mut paths = BTreeSet::new();
        for path in changed {
            let widened = match folders_above(path).find(is_ignored) {
                Some(folder) => folder,
                None if path == ".gitignore" => "".into(),
                None => path.strip_suffix(b"/.gitignore").unwrap_or(path).as_bstr(),
            };
            if widened.is_empty() {
                return everything();
            }
            paths.insert(widened);
        }
        let is_outermost = |path: &&&BStr| !folders_above(path).any(|above| paths.contains(above));
        paths.iter().filter(is_outermost).map(|path| BString::from(*path)).collect()
    }

    /// Writes the tree in which `found` has taken the place of the entries that had `stamps`. `None` if that is `base`.
    ///
    /// `git` is git's state, if that may differ from the one in `base`.
    fn store<'a>(
        &self,
        walker: &Walker,
        base: Option<&'a str>,
        mut stamps: HashMap<&'a BStr, u64>,
        found: impl Iterator<Item = (&'a BString, &'a Entry)>,
        git: Option<Vec<u8>>,
    ) -> io::Result<Option<String>> {
        let mut edit = TreeEdit { base, ..TreeEdit::default() };
        for (path, entry) in found {
            if stamps.remove(path.as_bstr()) != Some(entry.stamp) || entry.stamp == 0 {
                edit.added.push((path.as_bstr(), *entry));
            }
        }
        edit.removed = stamps.into_keys().collect();
        edit.lists.extend(git.map(|state| (git_state::FILE, state)));
        if base.is_some()
            && edit.added.is_empty()
            && edit.removed.is_empty()
            && edit.lists.is_empty()
        {
            return Ok(None);
        }
        if bytes_to_copy(&edit) > WORTH_BORROWING {
            edit.blobs = self.repo.borrow(&self.entries, &edit.added).unwrap_or_default();
        }
        let limit = walker.limits.new_bytes;
        if bytes_to_copy(&edit) > limit {
            // Large and ignored files must not cost the rest their snapshot.
            for (_, entry) in edit.added.iter_mut().filter(|it| !edit.blobs.contains_key(it.0)) {
                if entry.size > MAX_FILE_BYTES {
                    entry.omitted.get_or_insert(Omission::Oversized);
                } else if entry.is_ignored {
                    entry.omitted.get_or_insert(Omission::Ignored);
                }
            }
        }
        if bytes_to_copy(&edit) > limit {
            return Err(self.repo.too_large(&format!("has more than {} MiB to copy", limit >> 20)));
        }
        edit.lists.push((MODES, modes(self.entries.iter())));
        Ok(Some(self.repo.write_tree(&edit)?))
    }
}

impl SnapshotRepo {
    /// One snapshot of the whole workspace.
    pub fn snapshot(self) -> io::Result<Snapshot> {
        Scanner::new(self).snapshot()
    }
}

fn everything() -> BTreeSet<BString> {
    [BString::default()].into()
}

fn bytes_to_copy(edit: &TreeEdit) -> u64 {
    let copied =
        edit.added.iter().filter(|it| it.1.is_kept_file() && !edit.blobs.contains_key(it.0));
    copied.map(|(_, entry)| entry.size).sum()
}

/// What [`INDEX`] holds.
struct Index<'a> {
    tree: &'a str,
    git_stamp: u64,
    stamps: HashMap<&'a BStr, u64>,
}

/// The tree that the next process's first snapshot builds on.
pub fn newest_tree(repo: &Path) -> Option<String> {
    read_index(&fs::read(repo.join(INDEX)).ok()?).map(|index| index.tree.to_owned())
}

fn read_index(index: &[u8]) -> Option<Index<'_>> {
    let number = |digits: &[u8]| u64::from_str_radix(digits.to_str().ok()?, 16).ok();
    let mut records = index.strip_suffix(b"\0")?.split_str("\0");
    let (tree, git_stamp) = records.next()?.split_at_checked(40)?;
    let stamps = records.map(|record| {
        let (stamp, path) = record.split_at_checked(16)?;
        Some((path.as_bstr(), number(stamp)?))
    });
    Some(Index {
        tree: tree.to_str().ok().filter(|tree| is_id(tree))?,
        git_stamp: number(git_stamp).unwrap_or(0),
        // A map that grows hashes every path again and again.
        stamps: stamps.collect::<Option<Vec<_>>>()?.into_iter().collect(),
    })
}
