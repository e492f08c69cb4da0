//! What a session changed, as the difference between each file and that file without the session's changes.
//!
//! Invariant: a patch against the present files applies in reverse, and then takes nobody else's change back.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use bstr::{BStr, BString, ByteSlice};
use omp_engine::diff::{Diff, FileDiff};
use omp_engine::mask::Masker;
use omp_engine::state::receipt::{FileStat, FileStatus};
use omp_engine::undo::{Span, Step};
use omp_engine::{Millis, State, UserError};
use omp_host::Workspace;

use super::git_patch::{self, Hunk};
use super::lines;
use crate::snapshots::SnapshotRepo;
use crate::snapshots::changes::{Evidence, FileChange, Omission, Version, join_overlapping};
use crate::snapshots::differences::Reader;
use crate::snapshots::history::changes_of;
use crate::snapshots::named::is_absence;
use crate::snapshots::plan::open_repo;
use crate::snapshots::snapshot::content;
use crate::snapshots::walk::{LINK, folders_above, git_mode};

const MAX_PATHS_NAMED: usize = 5;

/// Which files a patch leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// The files as they are now. Lines that have been changed again since are left out.
    Present,
    /// Each file as the session left it. This is also used where the workspace is gone.
    Recorded,
}

/// The changes of a session, or of one of its turns.
#[derive(Debug, Default)]
pub struct Patch {
    /// The workspace that the paths start from.
    pub root: PathBuf,
    /// In the order of their paths.
    pub files: Vec<FilePatch>,
    /// What is left out, and why.
    pub notes: Vec<String>,
    /// Some of the changes are left out, since they have been changed again.
    pub is_overwritten: bool,
}

/// A file, a program or a link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Content {
    /// Git's mode.
    pub mode: u32,
    pub bytes: Vec<u8>,
}

/// The changes to one file.
#[derive(Debug)]
pub struct FilePatch {
    /// From the workspace's root, or absolute for a file outside it.
    pub path: BString,
    pub(super) before: Option<Content>,
    pub(super) after: Option<Content>,
    /// Absent for a binary file.
    pub(super) hunks: Option<Vec<Hunk>>,
    /// The snapshot from before the first change, and the file's unusual permissions there.
    pub(super) tree: String,
    pub(super) permissions: Option<u32>,
    /// When the first change began.
    pub(super) since: Millis,
}

impl FilePatch {
    pub fn stat(&self) -> FileStat {
        let count = |hunks: &Vec<Hunk>| lines::count(hunks.iter().flat_map(|hunk| &hunk.edits));
        FileStat {
            path: self.path.to_string(),
            status: FileStatus::of(self.before.is_some(), self.after.is_some()),
            lines: self.hunks.as_ref().map(count),
        }
    }

    /// Whether `git apply` can take it. It takes no path outside the workspace or inside `.git`.
    pub fn fits_git(&self) -> bool {
        !self.path.starts_with(b"/")
            && !self.path.split_str("/").any(|name| name.eq_ignore_ascii_case(b".git"))
    }

    pub(super) fn digest(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&self.path);
        for side in [&self.before, &self.after] {
            let shape = side.as_ref().map(|side| (side.mode, side.bytes.len()));
            hasher.update(format!("\0{shape:?}").as_bytes()).update(bytes_of(side.as_ref()));
        }
        for hunk in self.hunks.iter().flatten() {
            hasher.update(hunk.header().as_bytes());
        }
        hasher.finalize().to_hex()[..32].to_owned()
    }
}

impl Patch {
    /// The patch as `git apply` takes it, without the files that [do not fit](FilePatch::fits_git).
    pub fn to_git(&self) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        for file in self.files.iter().filter(|file| file.fits_git()) {
            git_patch::write_file(file, &mut out)?;
        }
        Ok(out)
    }

    /// The patch for a frontend to show, with its secrets masked.
    pub fn to_diff(&self, masker: &Masker) -> Diff {
        let file = |file: &FilePatch| {
            let modes = file.before.as_ref().zip(file.after.as_ref());
            let text = |hunk: &Hunk| masker.mask(&hunk.text.to_str_lossy()).into_owned();
            FileDiff {
                stat: file.stat(),
                modes: modes.map(|(old, new)| (old.mode, new.mode)).filter(|(old, new)| old != new),
                hunks: file.hunks.iter().flatten().map(text).collect(),
                digest: file.digest(),
            }
        };
        Diff { files: self.files.iter().map(file).collect(), notes: self.notes.clone() }
    }

    /// Adds a note that names these paths, if there are any.
    pub fn note_paths(&mut self, remark: &str, paths: &[BString]) {
        let mut names: Vec<_> =
            paths.iter().take(MAX_PATHS_NAMED).map(BString::to_string).collect();
        if paths.len() > names.len() {
            names.push(format!("{} more", paths.len() - names.len()));
        }
        if !names.is_empty() {
            self.notes.push(format!("{remark}: {}", names.join(", ")));
        }
    }
}

pub(super) fn bytes_of(content: Option<&Content>) -> &[u8] {
    content.map_or(&[], |content| &content.bytes)
}

/// What the session changed in the turn of this number or, without one, in all its turns and undos.
pub fn patch(
    workspace: &Workspace,
    state: &State,
    turn: Option<u64>,
    base: Base,
) -> Result<Patch, UserError> {
    if let Some(turn) = turn.filter(|turn| !(1..=state.turns).contains(turn)) {
        let hint = match state.turns {
            0 => "it has had no turn yet".to_owned(),
            last => format!("choose one from 1 to {last}"),
        };
        return Err(UserError::new(format!("this session has no turn {turn}")).hint(hint));
    }
    let is_wanted = |span: &&Span| turn.is_none() || span.turn == turn;
    let spans: Vec<_> = state.undo.spans().filter(is_wanted).collect();
    let steps: Vec<_> = spans.iter().flat_map(|span| span.steps()).collect();
    let gaps = spans.iter().filter_map(|span| Some((*span, span.gap()?)));
    let (Some(first), Some(last)) = (spans.first(), steps.last()) else {
        return match gaps.clone().next() {
            Some((span, reason)) => Err(cannot_show(span, reason)),
            None => Ok(Patch::default()),
        };
    };

    let failed = |error: io::Error| cannot_show(first, &error.to_string());
    let root = Path::new(&last.before.root);
    let ((repo, steps), base) = match open_repo(workspace, &spans, cannot_show) {
        Ok(opened) => (opened, base),
        Err(_) if !root.exists() && SnapshotRepo::folder_for(workspace, root).exists() => {
            let repo = SnapshotRepo::open(workspace, root).map_err(failed)?;
            ((repo, steps.into_iter().cloned().collect()), Base::Recorded)
        }
        Err(error) => return Err(error),
    };
    let mut reader = Reader::new(&repo).map_err(failed)?;
    let changes = changes_of(workspace, state, &steps, &mut reader).map_err(failed)?;
    let mut patch = assemble(&changes, &steps, base, &mut reader).map_err(failed)?;
    for (span, reason) in gaps {
        patch.notes.push(format!("some changes of {} may be missing, since {reason}", span.name()));
    }
    Ok(patch)
}

fn cannot_show(span: &Span, reason: &str) -> UserError {
    UserError::new(format!("cannot show the changes of {}: {reason}", span.name()))
        .hint("`omp replay` shows what was done")
}

/// A stretch of changes to one file, with nobody else's among them.
struct Run<'a> {
    first: &'a FileChange,
    new: &'a Version,
}

fn runs_of<'a>(changes: &[&'a FileChange]) -> Vec<Run<'a>> {
    let mut runs: Vec<Run> = Vec::new();
    for (first, last) in join_overlapping(changes) {
        match runs.last_mut() {
            Some(run) if *run.new == first.old => run.new = &last.new,
            _ => runs.push(Run { first, new: &last.new }),
        }
    }
    runs.retain(|run| run.first.old != *run.new);
    runs
}

fn assemble(
    changes: &[FileChange],
    steps: &[Step],
    base: Base,
    reader: &mut Reader,
) -> io::Result<Patch> {
    let mut by_path: BTreeMap<&BStr, Vec<&FileChange>> = BTreeMap::new();
    let (mut doubtful, mut uncovered) = (Vec::new(), BTreeSet::new());
    for change in changes.iter().filter(|change| !change.path.ends_with(b"/")) {
        match change.old.omission().or(change.new.omission()) {
            Some(Omission::Ignored) => {}
            Some(_) => _ = uncovered.insert(change.path.clone()),
            None if change.evidence <= Evidence::Doubtful => doubtful.push(change),
            None => by_path.entry(change.path.as_bstr()).or_default().push(change),
        }
    }
    // A job's snapshots also show what the turn's other calls did while it ran.
    doubtful
        .retain(|it| it.evidence > Evidence::DuringJob || !by_path.contains_key(it.path.as_bstr()));
    let unsure = BTreeSet::from_iter(doubtful.iter().map(|change| change.path.clone()));
    let unsure: Vec<_> = unsure.into_iter().collect();
    let files: Vec<_> = by_path.values().map(|changes| runs_of(changes)).collect();

    let versions = files.iter().flatten().flat_map(|run| [&run.first.old, run.new]);
    let ids: Vec<_> = BTreeSet::from_iter(versions.filter_map(Version::blob)).into_iter().collect();
    let blobs: HashMap<_, _> = ids.iter().copied().zip(reader.objects.read_all(&ids)?).collect();
    let stored = |version: &Version| {
        let Version::Kept { mode, blob, .. } = version else { return Ok(None) };
        let bytes = blobs.get(blob).cloned().flatten();
        let bytes = bytes.ok_or_else(|| io::Error::other("its snapshot is damaged"))?;
        io::Result::Ok(Some(Content { mode: *mode, bytes }))
    };

    let mut patch = Patch { root: reader.repo.root.clone(), ..Patch::default() };
    let mut overwritten = Vec::new();
    for runs in &files {
        let (Some(Run { first, .. }), Some(last)) = (runs.first(), runs.last()) else { continue };
        let path = first.path.clone();
        let after = match base {
            Base::Recorded => stored(last.new)?,
            Base::Present => match present(reader.repo, &path) {
                Ok(content) => content,
                Err(_) => {
                    uncovered.insert(path);
                    continue;
                }
            },
        };
        let (mut before, mut is_whole) = (after.clone(), true);
        for run in runs.iter().rev() {
            is_whole &= take_back(stored(&run.first.old)?, stored(run.new)?, &mut before);
        }
        if !is_whole {
            overwritten.push(path.clone());
        }
        if before != after {
            let hunks = git_patch::hunks(bytes_of(before.as_ref()), bytes_of(after.as_ref()));
            let permissions = match first.old {
                Version::Kept { permissions, .. } => permissions,
                _ => None,
            };
            let tree = steps[first.step].before.tree.clone();
            let since = first.started;
            patch.files.push(FilePatch { path, before, after, hunks, tree, permissions, since });
        }
    }
    patch.is_overwritten = !overwritten.is_empty();
    patch.note_paths("lines that have been changed again since are left out", &overwritten);
    patch.note_paths("changes that may be somebody else's are left out", &unsure);
    let uncovered: Vec<_> = uncovered.into_iter().collect();
    patch.note_paths("files that are too large or cannot be read are left out", &uncovered);
    Ok(patch)
}

/// Takes the change from `old` to `new` out of `file`. False if some of it is no longer there.
fn take_back(old: Option<Content>, new: Option<Content>, file: &mut Option<Content>) -> bool {
    if *file == new {
        *file = old;
        return true;
    }
    let (Some(new), Some(current)) = (new, file.as_mut()) else { return false };
    let old_bytes = bytes_of(old.as_ref());
    let is_text = |content: &Content| content.mode != LINK && !lines::is_binary(&content.bytes);
    let is_whole = if old.iter().chain([&new, &*current]).all(is_text) {
        let taken = lines::take_back(old_bytes, &new.bytes, &current.bytes);
        current.bytes = taken.bytes;
        !taken.is_overwritten
    } else if current.bytes == new.bytes && current.mode != LINK && new.mode != LINK {
        current.bytes = old_bytes.to_vec();
        true
    } else {
        return false;
    };
    match old {
        Some(old) if current.mode == new.mode || old.mode == LINK => current.mode = old.mode,
        None if current.bytes.is_empty() => *file = None,
        _ => {}
    }
    is_whole
}

/// What is at this path now. Like git, it does not look through a link to a folder.
fn present(repo: &SnapshotRepo, path: &[u8]) -> io::Result<Option<Content>> {
    let place = repo.place(path);
    let found = match fs::symlink_metadata(&place) {
        Err(error) if is_absence(&error) => return Ok(None),
        found => found?,
    };
    if !(found.is_file() || found.is_symlink())
        || folders_above(path).any(|folder| repo.place(folder).is_symlink())
    {
        return Ok(None);
    }
    let bytes = content(&place, found.is_symlink())?;
    Ok(Some(Content { mode: git_mode(found.mode()), bytes }))
}
