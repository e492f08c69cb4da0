//! The workspace's files as they were at an earlier event.
//!
//! Snapshots are taken only around calls. So the moment is worked out backwards, from the next snapshot of the whole
//! workspace or else from the present files, through the file tools' changes in between.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use bstr::{BString, ByteSlice};
use omp_engine::undo::{ChangeAuthor, Scope, Span, Step};
use omp_engine::{Millis, State, UserError};
use omp_host::Workspace;
use omp_store::Listing;

use super::changes::Version;
use super::differences::Reader;
use super::repo::is_id;
use super::scanner::Scanner;
use super::walk::folders_above;
use super::{SnapshotRepo, git_state, restore};

/// How the files at some event differ from the workspace's present ones.
pub struct Moment {
    /// The commit that was checked out, if a snapshot tells.
    pub head: Option<String>,
    /// What is uncertain about it, for the user to read.
    pub notes: Vec<String>,
    repo: SnapshotRepo,
    files: BTreeMap<BString, Version>,
}

impl Moment {
    /// The files at the last event of `then`, which is an earlier state of the session `now`. It blocks.
    pub fn of(workspace: &Workspace, then: &State, now: &State) -> Result<Self, UserError> {
        let mut notes = Vec::new();
        let cannot = |reason: &str| {
            UserError::new(format!(
                "cannot tell how the files were at event {}: {reason}",
                then.seq
            ))
            .hint("choose a later event")
        };
        for span in now.undo.since(Some(then.seq)) {
            let Some(reason) = span.gap() else { continue };
            if span.steps().next().is_none() {
                return Err(cannot(&format!("{} has no snapshot, since {reason}", span.name())));
            }
            notes.push(format!("some changes of {} may be left in, since {reason}", span.name()));
        }
        // The session may have worked in a folder that has since moved, or in a worktree that is gone.
        let mut roots = now.undo.snapshots().map(|snapshot| Path::new(&snapshot.root));
        let root = roots.find(|root| Path::new(&then.cwd).starts_with(root));
        let root = root.unwrap_or(&workspace.root);
        let steps = later_steps(workspace, root, then, now);
        if steps.last().is_none_or(|step| step.scope == Scope::Named) {
            notes.push("the files that no session has changed since are as they are now".into());
        }
        let moment = Self::before(workspace, root, &steps);
        Ok(Self { notes, ..moment.map_err(|error| cannot(&error.to_string()))? })
    }

    /// The files before these steps, which were taken in `root`.
    fn before(workspace: &Workspace, root: &Path, steps: &[Step]) -> io::Result<Self> {
        let repo = SnapshotRepo::open(workspace, &workspace.root)?;
        repo.repair()?;
        repo.adopt(workspace, root)?;
        let mut reader = Reader::new(&repo)?;
        let (mut files, mut head) = (BTreeMap::new(), None);
        for step in steps.iter().rev() {
            let is_held = |tree: &str| io::Result::Ok(is_id(tree) && repo.holds(tree)?);
            let before = &step.before.tree;
            if !is_held(before)? {
                return Err(io::Error::other("a snapshot is gone"));
            }
            let later = match (step.scope, &step.after) {
                (Scope::Named, Some(after)) if is_held(&after.tree)? => after.clone(),
                (Scope::Named, _) => {
                    let (named, _) = reader.named(before)?;
                    let places: Vec<_> = named.iter().map(|path| repo.place(path)).collect();
                    repo.save_only(&places, None)?
                }
                _ => {
                    head = git_state::head_commit(&repo, before)?;
                    Scanner::new(SnapshotRepo::open(workspace, &workspace.root)?).snapshot()?
                }
            };
            let differences = reader.differences(before, &later.tree)?;
            files.extend(differences.into_iter().map(|(path, (old, _))| (path, old)));
        }
        drop(reader);
        files.retain(|path: &BString, _| is_own_file(&repo, path));
        Ok(Self { head, notes: Vec::new(), repo, files })
    }

    /// Takes a copy of the workspace back to the moment, and returns the paths that it wrote. It blocks.
    pub fn write_into(&self, root: &Path) -> io::Result<Vec<PathBuf>> {
        let place = |path: &[u8]| root.join(OsStr::from_bytes(path));
        let is_behind_link = |path| folders_above(path).any(|folder| place(folder).is_symlink());
        // Deletions go first: they may free the name of a file or a folder.
        for (path, _) in self.files.iter().filter(|(_, version)| **version == Version::Absent) {
            if !is_behind_link(path) && place(path).symlink_metadata().is_ok_and(|it| !it.is_dir())
            {
                fs::remove_file(place(path))?;
                for folder in folders_above(path).rev() {
                    // It fails for a folder that holds anything else.
                    let _ = fs::remove_dir(place(folder));
                }
            }
        }
        let (mut objects, mut written) = (self.repo.objects()?, Vec::new());
        for (path, version) in &self.files {
            let Version::Kept { mode, blob, permissions } = version else { continue };
            if is_behind_link(path) {
                return Err(io::Error::other(format!("a folder above {path} has become a link")));
            }
            let bytes = restore::object(&mut objects, blob)?;
            restore::write(&place(path), &bytes, *mode, *permissions, None)?;
            written.push(OsStr::from_bytes(path).into());
        }
        Ok(written)
    }
}

/// Whether a snapshot's path is a file of the workspace, and no part of git or of a nested repository.
fn is_own_file(repo: &SnapshotRepo, path: &[u8]) -> bool {
    path.split_str("/").all(|name| ![&b""[..], b"..", b".git"].contains(&name))
        && !folders_above(path).any(|folder| repo.place(folder).join(".git").exists())
}

/// The steps that any session took in `root` after `then`, up to the first with a snapshot of the whole workspace.
fn later_steps(workspace: &Workspace, root: &Path, then: &State, now: &State) -> Vec<Step> {
    let steps_of = |state: &State| -> Vec<Step> {
        let steps = state.undo.spans().flat_map(Span::steps);
        let counts = |step: &&Step| {
            Path::new(&step.before.root) == root && !matches!(step.author, ChangeAuthor::Job(_))
        };
        steps.filter(counts).cloned().collect()
    };
    let (earlier, mut steps) = (steps_of(then), steps_of(now));
    steps.retain(|step| !earlier.contains(step));

    let is_whole = |step: &Step| step.scope != Scope::Named;
    let until = steps.iter().find(|step| is_whole(step)).map_or(Millis::MAX, |step| step.started);
    let store = workspace.store();
    for Listing { id, meta, .. } in store.list() {
        let may_count = id != now.id
            && Path::new(&meta.cwd).starts_with(root)
            && then.updated_at < meta.updated_at
            && meta.started_at < until;
        if may_count && let Ok(other) = store.folder(&id).load() {
            let theirs = steps_of(&other.state).into_iter();
            steps.extend(theirs.filter(|step| then.updated_at < step.started));
        }
    }
    steps.sort_by_key(|step| step.started);
    if let Some(first_whole) = steps.iter().position(is_whole) {
        steps.truncate(first_whole + 1);
    }
    steps
}
