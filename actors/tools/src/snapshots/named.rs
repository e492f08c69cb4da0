//! Snapshots of the paths that a call names, wherever they lie and whatever their size.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use bstr::{BStr, BString, ByteSlice};
use jiff::Timestamp;
use omp_engine::undo::{EMPTY_TREE, Scope, Snapshot};

use super::SnapshotRepo;
use super::changes::Omission;
use super::coverage::{MAX_FILE_BYTES, is_cache};
use super::git_state;
use super::scanner::Scanner;
use super::snapshot::{MODES, NAMED, ONLY, TreeEdit, modes};
use super::walk::{Entry, ROOT, folders_above};

/// A snapshot that was to hold certain paths.
pub struct Saved {
    pub snapshot: Snapshot,
    pub scope: Scope,
}

/// What is at some places and below them, and the folders above them.
struct Found {
    paths: BTreeSet<BString>,
    entries: BTreeMap<BString, Entry>,
}

impl Found {
    fn at(repo: &SnapshotRepo, places: &[PathBuf]) -> Self {
        let paths = places.iter().map(|place| repo.path_of(place)).collect();
        let mut found = Self { paths, entries: BTreeMap::new() };
        let listed = Timestamp::now();
        let above: BTreeSet<_> = places.iter().flat_map(|it| it.ancestors().skip(1)).collect();
        for folder in above.into_iter().filter(|it| *it == repo.root || !repo.root.starts_with(it))
        {
            if let Some(metadata) = fs::symlink_metadata(folder).ok().filter(fs::Metadata::is_dir) {
                found
                    .entries
                    .insert(folder_path(repo, folder), Entry::new(&metadata, None, listed));
            }
        }
        let mut waiting = places.to_vec();
        while let Some(place) = waiting.pop() {
            // The gate has asked about a folder that cannot be read.
            waiting.extend(found.add(repo, &place, places, listed).unwrap_or_default());
        }
        found
    }

    /// Gives what is inside, for a folder.
    fn add(
        &mut self,
        repo: &SnapshotRepo,
        place: &Path,
        named: &[PathBuf],
        listed: Timestamp,
    ) -> io::Result<Vec<PathBuf>> {
        let metadata = fs::symlink_metadata(place)?;
        let kind = metadata.file_type();
        let (mut path, mut omitted, mut inside) = (repo.path_of(place), None, Vec::new());
        if kind.is_char_device() || place == repo.omp_home {
            return Ok(inside);
        } else if kind.is_dir()
            && place != repo.root
            && (is_cache(place) || is_bystander(repo, place, named))
        {
            omitted = Some(Omission::Ignored);
        } else if kind.is_dir() {
            path = folder_path(repo, place);
            inside = fs::read_dir(place)?.map(|it| Ok(it?.path())).collect::<io::Result<_>>()?;
        } else if !kind.is_file() && !kind.is_symlink() {
            omitted = Some(Omission::Unreadable);
        }
        self.entries.insert(path, Entry::new(&metadata, omitted, listed));
        Ok(inside)
    }

    /// Adds these entries to `edit`, and the list of the paths under `list`.
    fn save<'a>(
        &'a self,
        repo: &SnapshotRepo,
        list: &'static str,
        mut edit: TreeEdit<'a>,
    ) -> io::Result<Snapshot> {
        edit.added = self.entries.iter().map(|(path, entry)| (path.as_bstr(), *entry)).collect();
        let paths = self.paths.iter().flat_map(|path| path.iter().chain(b"\0"));
        edit.lists.push((list, paths.copied().collect()));
        Ok(repo.snapshot_of(repo.write_tree(&edit)?))
    }
}

/// Whether `folder` is git's own, and was reached only because an added folder holds it.
fn is_bystander(repo: &SnapshotRepo, folder: &Path, named: &[PathBuf]) -> bool {
    let is_related = |place: &&PathBuf| folder.starts_with(place) || place.starts_with(folder);
    folder.ends_with(".git") && named.iter().filter(is_related).all(|it| repo.added.contains(it))
}

/// Whether the error means that nothing is at the path.
pub fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn folder_path(repo: &SnapshotRepo, folder: &Path) -> BString {
    let path = repo.path_of(folder);
    if path.is_empty() { ROOT.into() } else { [&path, &b"/"[..]].concat().into() }
}

/// Whether a path is one of these, or below one. The empty path is the workspace.
pub fn is_among(path: &BStr, named: &BTreeSet<BString>) -> bool {
    let path = path.strip_suffix(b"/").unwrap_or(path).as_bstr();
    let root = (!path.starts_with(b"/")).then_some("".into());
    root.into_iter().chain(folders_above(path)).chain([path]).any(|it| named.contains(it))
}

impl SnapshotRepo {
    /// A snapshot of these real places alone, and of git's state if that is given.
    pub(super) fn save_only(
        &self,
        places: &[PathBuf],
        git: Option<Vec<u8>>,
    ) -> io::Result<Snapshot> {
        if places.is_empty() && git.is_none() {
            return Ok(self.snapshot_of(EMPTY_TREE.into()));
        }
        let found = Found::at(self, places);
        let mut lists = vec![(MODES, modes(found.entries.iter()))];
        lists.extend(git.map(|state| (git_state::FILE, state)));
        found.save(self, ONLY, TreeEdit { lists, ..TreeEdit::default() })
    }
}

impl Scanner {
    /// A snapshot of the workspace, with whatever it lacks of these real places.
    pub fn save_with(&mut self, places: &[PathBuf]) -> io::Result<Saved> {
        let workspace = self.snapshot()?;
        let mut found = Found::at(&self.repo, places);
        found.entries.retain(|path, entry| match self.entries.get(path) {
            // The workspace's snapshot may have had to leave a large or ignored file out.
            Some(known) if known.omitted.is_none() => {
                known.is_kept_file() && (known.size > MAX_FILE_BYTES || known.is_ignored)
            }
            // A cache that it has entered holds tracked files, which must stay.
            _ => entry.omitted.is_none() || path.starts_with(b"/"),
        });
        // An omitted folder stands for all that is inside, which it no longer does once some of that is saved.
        let is_omitted =
            |path: &&BStr| self.entries.get(*path).is_some_and(|it| it.omitted.is_some());
        let removed = found.paths.iter().flat_map(|path| folders_above(path)).filter(is_omitted);
        let removed: Vec<_> = removed.collect();
        if found.entries.is_empty() && removed.is_empty() {
            return Ok(Saved { snapshot: workspace, scope: Scope::Workspace });
        }
        let edit = TreeEdit {
            base: Some(&workspace.tree),
            removed,
            lists: vec![(MODES, modes(self.entries.iter().chain(&found.entries)))],
            ..TreeEdit::default()
        };
        let snapshot = found.save(&self.repo, NAMED, edit)?;
        Ok(Saved { snapshot, scope: Scope::WorkspaceAndNamed })
    }
}
