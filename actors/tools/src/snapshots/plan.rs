//! What an undo would do, for a person to read before it is done.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, io};

use bstr::{BStr, BString};
use omp_engine::undo::{ChangeAuthor, Extent, Span, Step};
use omp_engine::{Seq, State, UserError};
use omp_host::Workspace;
use similar::{ChangeTag, TextDiff};

use super::SnapshotRepo;
use super::changes::{FileChange, FileUndo, Omission, UndoAction, Version, plan_undo};
use super::coverage::MAX_FILE_BYTES;
use super::differences::Reader;
use super::git_state::{GitPlan, GitRow};
use super::history::{FILE_CLOCK_LAG, changes_of, steps_of_others};
use super::repo::{Objects, is_id};
use super::root::present_root;
use super::walk::folders_above;

const MAX_COUNTED: usize = 100;
const DIFF_TIME: Duration = Duration::from_millis(20);

/// What an undo would do.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Such as `the turn "fix the adder" (#3)`. Empty if nothing has changed files since.
    pub subject: String,
    /// What will be undone comes first.
    pub rows: Vec<Row>,
    pub git: GitPlan,
    pub notes: Vec<String>,
    /// The folders that come and go with the files of `rows`, and need no row of their own.
    pub(super) folders: Vec<FileUndo>,
    pub(super) root: PathBuf,
    /// The event that it goes back to, if one was named.
    pub(super) at: Option<Seq>,
    /// The events that began the changes that it undoes.
    pub(super) spans: Vec<Seq>,
    /// Where the hunk begins, if only one hunk of a file is put back.
    pub(super) line: Option<usize>,
}

/// One line of the preview.
#[derive(Clone, Debug)]
pub struct Row {
    pub file: FileUndo,
    /// The lines added and removed since, where they were counted.
    pub lines: Option<(usize, usize)>,
    /// The snapshot that holds the wanted version.
    pub(super) tree: String,
}

impl Row {
    pub fn is_undone(&self) -> bool {
        self.file.action == UndoAction::Undo
    }

    /// What happens to the file, and its path with what more there is to say.
    pub fn describe(&self) -> (&'static str, String) {
        let FileUndo { path, action, wanted, present, needs_a_look, .. } = &self.file;
        // Undoing adds what the turn removed.
        let lines = self.lines.map(|(added, removed)| format!("+{removed} -{added}"));
        let mut lines = lines.unwrap_or_default();
        if *needs_a_look {
            lines += "  written during a long command, perhaps by you";
        }
        let (verb, remark) = match action {
            UndoAction::Undo if *wanted == Version::Absent => ("delete", &*lines),
            UndoAction::Undo if *present == Version::Absent => ("bring back", &*lines),
            UndoAction::Undo => ("restore", &*lines),
            UndoAction::Conflict => ("conflict", "changed since, so it is left alone"),
            UndoAction::Unsure => ("unsure", "may be somebody else's change, so it is left alone"),
            UndoAction::LastCopy => ("last copy", "was moved here, so it is left alone"),
            UndoAction::NotCovered(Omission::Ignored) => ("not covered", "ignored"),
            UndoAction::NotCovered(Omission::Oversized) => ("not covered", "over 10 MiB"),
            UndoAction::NotCovered(Omission::Unreadable) => ("not covered", "cannot be read"),
        };
        (verb, format!("{path}  {remark}").trim_end().to_owned())
    }

    fn is_disputed(&self) -> bool {
        matches!(self.file.action, UndoAction::Conflict | UndoAction::Unsure | UndoAction::LastCopy)
    }
}

impl Plan {
    pub fn undone(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.is_undone())
    }

    /// What the undo puts back.
    pub fn extent(&self) -> Extent {
        Extent { files: self.undone().count(), git: self.git.rows().iter().any(GitRow::is_undone) }
    }

    /// What only [`Self::forced`] would undo.
    pub fn disputed(&self) -> Extent {
        let files = self.rows.iter().filter(|row| row.is_disputed()).count();
        Extent { files, git: self.git.rows().iter().any(GitRow::is_disputed) }
    }

    /// How many changed files no snapshot holds.
    pub fn not_covered(&self) -> usize {
        self.rows.iter().filter(|row| !row.is_undone() && !row.is_disputed()).count()
    }

    /// With the files that somebody else may have changed. A snapshot keeps those changes too.
    #[must_use]
    pub fn forced(mut self) -> Self {
        for row in self.rows.iter_mut().filter(|row| row.is_disputed()) {
            row.file.action = UndoAction::Undo;
        }
        self.git.force = true;
        self.git.files_stay = false;
        self
    }
}

/// What the session changed since the event `at` or, without one, in its last change. It changes no file.
pub fn plan(workspace: &Workspace, state: &State, at: Option<Seq>) -> Result<Plan, UserError> {
    let spans = state.undo.since(at);
    let Some(first) = spans.first() else { return Ok(Plan::default()) };
    let mut notes = Vec::new();
    for span in spans.iter().rev() {
        let Some(reason) = span.gap() else { continue };
        if span.steps().next().is_none() {
            return Err(span.cannot(&format!("it has no snapshot, since {reason}")));
        }
        notes.push(format!("Some changes of {} may be missing, since {reason}.", span.name()));
    }
    if at.zip(first.changing).is_some_and(|(at, (start, _))| start < at) {
        notes.push("That event is among a turn's changes, so the turn is undone whole.".into());
    }
    if let Some(later) = state.undo.passed_over().filter(|_| at.is_none()) {
        let later = later.name();
        notes.push(format!("omp saw no file change in {later}, so this undoes the change before."));
    }
    let subject = match spans.len() {
        1 => first.name(),
        _ => format!("{} and all changes since", first.name()),
    };

    let failed = |error: io::Error| first.cannot(&error.to_string());
    let (repo, steps) = open_repo(workspace, &spans, Span::cannot)?;
    let mut reader = Reader::new(&repo).map_err(failed)?;
    let changes = changes_of(workspace, state, &steps, &mut reader).map_err(failed)?;
    let present = present_versions(&changes, &mut reader).map_err(failed)?;
    let mut files =
        plan_undo(&changes, |path| present.get(path).cloned().unwrap_or(Version::Absent));
    spare_last_copies(&mut files, &steps, &repo);

    let above: HashSet<BString> =
        files.iter().flat_map(|file| folders_above(&file.path)).map(BString::from).collect();
    let (mut rows, mut folders) = (Vec::new(), Vec::new());
    for file in files {
        match file.path.strip_suffix(b"/") {
            Some(_) if file.action != UndoAction::Undo => {}
            Some(name) if above.contains(BStr::new(name)) || name == b"." => folders.push(file),
            Some(name) if file.wanted == Version::Absent && !is_empty(&repo.place(name)) => {}
            _ => rows.push(Row { tree: steps[file.step].before.tree.clone(), lines: None, file }),
        }
    }
    rows.sort_by_key(|row| (!row.is_undone(), !row.is_disputed()));
    for row in rows.iter_mut().take(MAX_COUNTED) {
        row.lines = count_lines(&mut reader.objects, &row.file);
    }
    // A call that named something in `.git` has had it saved as files, and gets it back as files.
    let mut git = GitPlan::default();
    if !rows.iter().any(|row| row.file.path == ".git" || row.file.path.starts_with(b".git/")) {
        let others = || steps_of_others(workspace, state, &steps);
        git = GitPlan::new(&repo, &steps, others).map_err(failed)?;
        git.files_stay = rows.iter().any(Row::is_disputed);
    }
    let spans = spans.iter().map(|span| span.seq).collect();
    Ok(Plan { subject, rows, git, notes, folders, root: repo.root.clone(), at, spans, line: None })
}

/// The store of the workspace's present folder, and the steps of these spans as it holds them. `cannot` words an error.
///
/// A file tool's second snapshot is synced only at the turn's end. If a power cut has taken it, its step counts as one
/// that was cut off.
pub(super) fn open_repo(
    workspace: &Workspace,
    spans: &[&Span],
    cannot: fn(&Span, &str) -> UserError,
) -> Result<(SnapshotRepo, Vec<Step>), UserError> {
    let steps = || spans.iter().flat_map(|span| span.steps().map(move |step| (*span, step)));
    let gone = |span: &Span| cannot(span, "its snapshot is gone");
    let (last_span, last) = steps().last().ok_or_else(|| gone(spans[0]))?;
    let failed = |error: io::Error| cannot(last_span, &error.to_string());
    for (span, step) in steps() {
        let is_sound = [&step.before].into_iter().chain(&step.after).all(|it| is_id(&it.tree));
        if !is_sound || !SnapshotRepo::folder_for(workspace, step.before.root.as_ref()).exists() {
            return Err(gone(span));
        }
    }
    let root = present_root(workspace, last).map_err(failed)?;
    let repo = SnapshotRepo::open(workspace, &root).map_err(failed)?;
    repo.repair().map_err(failed)?;
    let mut adopted = HashSet::from([&*root]);
    for (span, step) in steps() {
        let earlier = Path::new(&step.before.root);
        if adopted.insert(earlier) {
            if earlier.exists() {
                return Err(cannot(
                    span,
                    &format!("it worked in another folder, {}", earlier.display()),
                ));
            }
            repo.adopt(workspace, earlier).map_err(failed)?;
        }
    }
    let snapshots = steps().flat_map(|(_, step)| [&step.before].into_iter().chain(&step.after));
    let trees: Vec<_> = snapshots.map(|snapshot| &snapshot.tree).collect();
    let found = repo.objects().and_then(|mut objects| objects.read_all(&trees)).map_err(failed)?;
    let lost: HashSet<_> = trees
        .into_iter()
        .zip(found)
        .filter_map(|(tree, it)| it.is_none().then_some(tree))
        .collect();
    let as_held = |(span, step): (&Span, &Step)| {
        if lost.contains(&step.before.tree) {
            return Err(gone(span));
        }
        let after = step.after.clone().filter(|after| !lost.contains(&after.tree));
        Ok(Step { after, ..step.clone() })
    };
    Ok((repo, steps().map(as_held).collect::<Result<_, _>>()?))
}

/// What is now at each changed path. Only those paths are looked at.
fn present_versions(
    changes: &[FileChange],
    reader: &mut Reader,
) -> io::Result<HashMap<BString, Version>> {
    let is_omitted = |version: &Version| version.omission().is_some();
    let covered = changes.iter().filter(|it| !is_omitted(&it.old) && !is_omitted(&it.new));
    let paths: BTreeSet<_> = covered.map(|change| &change.path).collect();
    let (mut files, mut present) = (Vec::new(), HashMap::new());
    for path in paths {
        let name = path.strip_suffix(b"/");
        let place = reader.repo.place(name.unwrap_or(path));
        let Ok(found) = fs::symlink_metadata(&place) else { continue };
        if found.is_dir() && name.is_some() {
            present.insert(path.clone(), Version::Folder { permissions: found.mode() & 0o7777 });
        } else if !found.is_dir() && name.is_none() {
            files.push(place);
        }
    }
    let tree = reader.repo.save_only(&files, None)?.tree;
    present.extend(reader.files(&tree)?);
    Ok(present)
}

/// A file that is older than the command which seems to have made it was moved there. Unless the undo also restores
/// where it came from, it may be the only copy.
fn spare_last_copies(files: &mut [FileUndo], steps: &[Step], repo: &SnapshotRepo) {
    let undone = || files.iter().filter(|file| file.action == UndoAction::Undo);
    let restored: HashSet<_> = undone().filter_map(|it| it.wanted.blob()).cloned().collect();
    let brings_back =
        undone().any(|it| it.present == Version::Absent && it.wanted.blob().is_some());
    for file in files.iter_mut().filter(|file| file.action == UndoAction::Undo) {
        let step = &steps[file.step];
        let is_unique = file.present.blob().is_some_and(|blob| !restored.contains(blob));
        let Ok(found) = fs::symlink_metadata(repo.place(&file.path)) else { continue };
        if !is_unique || found.nlink() > 1 || step.author == ChangeAuthor::Undo {
            continue;
        }
        let started =
            UNIX_EPOCH + Duration::from_millis(step.started.saturating_sub(FILE_CLOCK_LAG));
        let is_older = |time: io::Result<SystemTime>| time.is_ok_and(|time| time < started);
        let is_old = is_older(found.created().or_else(|_| found.modified()));
        // One that was written to after its move no longer matches its source.
        let may_lack_source = file.wanted == Version::Absent && !brings_back;
        if is_old && (is_older(found.modified()) || may_lack_source) {
            file.action = UndoAction::LastCopy;
        }
    }
}

fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut listing| listing.next().is_none())
}

fn count_lines(objects: &mut Objects, file: &FileUndo) -> Option<(usize, usize)> {
    let mut text = |version: &Version| match version {
        Version::Absent => Some(String::new()),
        Version::Kept { blob, .. } => {
            let bytes = objects.read(blob).ok()??;
            String::from_utf8(bytes).ok().filter(|text| text.len() as u64 <= MAX_FILE_BYTES)
        }
        Version::Folder { .. } | Version::Omitted(_) => None,
    };
    let (old, new) = (text(&file.wanted)?, text(&file.present)?);
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old, &new);
    let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
    Some((count(ChangeTag::Insert), count(ChangeTag::Delete)))
}
