//! Counting the lines that a turn has changed, call by call, for its receipt.

use std::collections::{HashMap, HashSet};
use std::io;

use bstr::BString;
use omp_engine::state::receipt::{FileStat, FileStatus, Tally};

use super::lines;
use crate::snapshots::SnapshotRepo;
use crate::snapshots::changes::Version;
use crate::snapshots::differences::with_omitted_folders;
use crate::snapshots::repo::Objects;
use crate::snapshots::tree_diff::compare_trees;

/// The log names no more of one turn's files.
const MAX_LISTED: usize = 1000;
/// The lines of a larger file are not counted, since the turn waits for the count.
const MAX_COUNTED_BYTES: usize = 2 << 20;

/// What one turn has done to each file. It keeps one git process for the whole turn, so that a step starts none.
pub struct Counter {
    objects: Objects,
    _repo: SnapshotRepo,
    files: HashMap<BString, History>,
    unlisted: HashSet<BString>,
}

/// One file's way through the turn.
struct History {
    existed: bool,
    /// Its versions since the turn began, or since somebody else last changed it.
    versions: Vec<Version>,
    /// The lines added and removed up to somebody else's change, if there was one.
    earlier: Option<(usize, usize)>,
    /// The lines added and removed in all.
    total: (usize, usize),
}

impl Counter {
    pub fn new(repo: SnapshotRepo) -> io::Result<Self> {
        let objects = repo.objects()?;
        Ok(Self { objects, _repo: repo, files: HashMap::new(), unlisted: HashSet::new() })
    }

    /// Counts the files that differ between a call's two snapshots.
    pub fn count(&mut self, before: &str, after: &str) -> io::Result<Tally> {
        let found = compare_trees(&mut self.objects, &[(before, after)])?.pop().unwrap_or_default();
        let mut tally = Tally::default();
        for (path, (old, new)) in with_omitted_folders(found) {
            if old.omission().or(new.omission()).is_some() || path.starts_with(b".git/") {
                continue;
            }
            if self.files.len() >= MAX_LISTED && !self.files.contains_key(&path) {
                self.unlisted.insert(path);
                tally.unlisted = Some(self.unlisted.len());
                continue;
            }
            let name = path.to_string();
            let history = self.files.entry(path).or_insert_with(|| History {
                existed: old != Version::Absent,
                versions: vec![old.clone()],
                earlier: None,
                total: (0, 0),
            });
            // A cell's snapshots show again what the tools that it called have changed.
            if history.versions.last() == Some(&new) {
                continue;
            }
            if !history.versions.contains(&old) {
                history.earlier = Some(history.total);
                history.versions = vec![old];
            }
            history.versions.push(new.clone());
            let (first, earlier) = (&history.versions[0], history.earlier.unwrap_or_default());
            let lines = count_lines(&mut self.objects, first, &new)?;
            let lines = lines.map(|(added, removed)| (earlier.0 + added, earlier.1 + removed));
            history.total = lines.unwrap_or(earlier);
            if *first == new && history.earlier.is_none() {
                tally.restored.push(name);
            } else {
                let status = FileStatus::of(history.existed, new != Version::Absent);
                tally.files.push(FileStat { path: name, status, lines });
            }
        }
        Ok(tally)
    }
}

fn count_lines(
    objects: &mut Objects,
    old: &Version,
    new: &Version,
) -> io::Result<Option<(usize, usize)>> {
    let mut text = |version: &Version| match version.blob() {
        Some(blob) => objects.read_up_to(blob, MAX_COUNTED_BYTES),
        None => Ok(Some(Vec::new())),
    };
    let (Some(old), Some(new)) = (text(old)?, text(new)?) else { return Ok(None) };
    if lines::is_binary(&old) || lines::is_binary(&new) {
        return Ok(None);
    }
    Ok(Some(lines::count(&lines::edits(&lines::split(&old), &lines::split(&new)))))
}
