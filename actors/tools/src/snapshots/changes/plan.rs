//! From a session's changes to what may be done with each file.

use std::collections::BTreeMap;

use bstr::{BStr, BString, ByteSlice};
use omp_engine::Millis;

use super::{Evidence, FileChange};

/// During a command that takes this long, the user may well turn to their editor.
const LONG_COMMAND: Millis = 10_000;

/// Why a snapshot names a path without holding its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Omission {
    /// Ignored, and build output, dependencies or too much to keep.
    Ignored,
    Oversized,
    /// No permission, or not a plain file.
    Unreadable,
}

/// What a snapshot holds at one path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Version {
    Absent,
    Kept {
        /// Git's mode: a file, a program or a link.
        mode: u32,
        blob: String,
        /// Absent if they are the usual ones for that mode.
        permissions: Option<u32>,
    },
    Folder {
        permissions: u32,
    },
    /// For a folder, it stands for all that is inside.
    Omitted(Omission),
}

impl Version {
    /// The id of its bytes, if they are kept.
    pub fn blob(&self) -> Option<&String> {
        if let Self::Kept { blob, .. } = self { Some(blob) } else { None }
    }

    /// Why it is omitted, if it is.
    pub fn omission(&self) -> Option<Omission> {
        if let Self::Omitted(why) = self { Some(*why) } else { None }
    }
}

/// What an undo does with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UndoAction {
    Undo,
    /// Somebody else changed it too, after the session's first change.
    Conflict,
    /// It is not known who changed it.
    Unsure,
    /// It was moved here from a place that the undo does not restore.
    LastCopy,
    NotCovered(Omission),
}

/// One file's part in an undo.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileUndo {
    pub path: BString,
    pub action: UndoAction,
    pub wanted: Version,
    pub present: Version,
    /// The step that begins with `wanted`.
    pub step: usize,
    /// When that step began.
    pub since: Millis,
    /// It was written during a long command that does not name it, so the user should look before agreeing.
    pub needs_a_look: bool,
}

/// What it takes to undo `changes`, which are in the order in which their steps ended.
///
/// A file that needs nothing is left out.
pub fn plan_undo(changes: &[FileChange], present: impl Fn(&BStr) -> Version) -> Vec<FileUndo> {
    let mut by_path: BTreeMap<&BStr, Vec<&FileChange>> = BTreeMap::new();
    for change in changes {
        by_path.entry(change.path.as_bstr()).or_default().push(change);
    }
    by_path.into_iter().filter_map(|(path, changes)| plan_file(changes, present(path))).collect()
}

fn plan_file(mut changes: Vec<&FileChange>, present: Version) -> Option<FileUndo> {
    if changes.iter().any(|change| change.evidence > Evidence::DuringJob) {
        changes.retain(|change| change.evidence > Evidence::DuringJob);
    }
    let runs = join_overlapping(&changes);
    let (first, last) = (runs.first()?.0, runs.last()?.1);
    let is_interrupted = runs.windows(2).any(|pair| pair[0].1.new != pair[1].0.old);
    let omission = changes
        .iter()
        .flat_map(|it| [&it.old, &it.new])
        .chain([&present])
        .find_map(Version::omission);
    let action = match omission {
        Some(why) => UndoAction::NotCovered(why),
        None if present == first.old => return None,
        None if changes.iter().any(|it| it.evidence <= Evidence::Doubtful) => UndoAction::Unsure,
        None if is_interrupted => UndoAction::Conflict,
        // The session's changes cancel out, so what differs is somebody else's alone.
        None if last.new == first.old => return None,
        None if last.new != present => UndoAction::Conflict,
        None => UndoAction::Undo,
    };
    let (path, wanted) = (first.path.clone(), first.old.clone());
    let needs_a_look = changes.iter().any(|it| {
        it.evidence == Evidence::DuringCommand
            && it.new.blob().is_some()
            && it.ended.saturating_sub(it.started) >= LONG_COMMAND
    });
    let (step, since) = (first.step, first.started);
    Some(FileUndo { path, action, wanted, present, step, since, needs_a_look })
}

/// The first change to start and the last to end, for each run of changes whose steps overlap.
///
/// A cell's snapshots show again what the tools that it called changed, and so do those of subagents side by side.
pub fn join_overlapping<'a>(changes: &[&'a FileChange]) -> Vec<(&'a FileChange, &'a FileChange)> {
    let mut runs: Vec<(&FileChange, &FileChange)> = Vec::new();
    for &change in changes {
        let mut first = change;
        while let Some((earlier, _)) = runs.pop_if(|(_, last)| first.started < last.ended) {
            if earlier.started <= first.started {
                first = earlier;
            }
        }
        runs.push((first, change));
    }
    runs
}
