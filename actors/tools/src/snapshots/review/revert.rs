//! Putting back one file or one hunk of a patch. It is an undo of that much, and is carried out and logged as one.

use std::io;

use omp_engine::request::Revert;
use omp_engine::{State, UserError};
use omp_host::Workspace;

use super::git_patch::{Hunk, blob_id};
use super::lines;
use super::patch::{Base, Content, FilePatch, bytes_of, patch};
use crate::snapshots::changes::{FileUndo, UndoAction, Version};
use crate::snapshots::snapshot::TreeEdit;
use crate::snapshots::walk::LINK;
use crate::snapshots::{Plan, Row, SnapshotRepo};

/// The undo that a [`Revert`] asks for. It changes no file.
pub fn plan_revert(
    workspace: &Workspace,
    state: &State,
    revert: &Revert,
) -> Result<Plan, UserError> {
    let patch = patch(workspace, state, revert.turn, Base::Present)?;
    let file = patch.files.iter().find(|file| file.digest() == revert.digest).ok_or_else(|| {
        UserError::new("that file has changed since it was shown")
            .hint("nothing was put back; look at its changes again")
    })?;
    let (mut wanted, mut line) = (file.before.clone(), None);
    if let Some(number) = revert.hunk {
        let hunk = file.hunks.iter().flatten().nth(number);
        let hunk = hunk.ok_or_else(|| UserError::new(format!("that file has no hunk {number}")))?;
        if let Some(content) = without_hunk(file, hunk) {
            wanted = Some(content);
            line = hunk.edits.first().map(|edit| edit.new.start + 1);
        }
    }

    let save = |content: &Content| {
        let lists = vec![("wanted", content.bytes.clone())];
        let repo = SnapshotRepo::open(workspace, &patch.root)?;
        repo.write_tree(&TreeEdit { lists, ..TreeEdit::default() })
    };
    wanted.as_ref().map(save).transpose().map_err(|error: io::Error| {
        UserError::new(format!("cannot put back {}: {error}", file.path))
            .hint("no file was changed")
    })?;
    let version = |content: Option<&Content>, permissions| match content {
        Some(Content { mode, bytes }) => {
            Version::Kept { mode: *mode, blob: blob_id(bytes), permissions }
        }
        None => Version::Absent,
    };
    // A file that keeps its mode keeps its present permissions too.
    let mode = |content: &Option<Content>| content.as_ref().map(|content| content.mode);
    let permissions = file.permissions.filter(|_| mode(&wanted) != mode(&file.after));
    let undo = FileUndo {
        path: file.path.clone(),
        action: UndoAction::Undo,
        wanted: version(wanted.as_ref(), permissions),
        present: version(file.after.as_ref(), None),
        step: 0,
        since: file.since,
        needs_a_look: false,
    };
    Ok(Plan {
        subject: format!("the changes to {}", file.path),
        rows: vec![Row { file: undo, lines: None, tree: file.tree.clone() }],
        root: patch.root.clone(),
        line,
        ..Plan::default()
    })
}

/// The file with this hunk taken back. `None` if the hunk is the whole file, which comes or goes with it.
fn without_hunk(file: &FilePatch, hunk: &Hunk) -> Option<Content> {
    let is_plain = |content: &&Content| content.mode != LINK;
    let (before, after) = (file.before.as_ref().filter(is_plain), file.after.as_ref());
    let mode = before.and(after).filter(is_plain)?.mode;
    let (old, mut new) = (lines::split(bytes_of(before)), lines::split(bytes_of(after)));
    new.splice(hunk.new.clone(), old[hunk.old.clone()].iter().copied());
    Some(Content { mode, bytes: new.concat() })
}
