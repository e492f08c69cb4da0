//! Saving a change through the user's editor, so that the editor can offer it for review.
//!
//! Invariant: a change never replaces what the user has typed and not saved, and is on disk when it is reported.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use omp_host::files::disk;
use tokio::sync::{mpsc, oneshot};

use super::replace::{Replacement, replace_all};

/// An editor takes a moment to notice that a command has changed a file.
const RELOAD_WAITS_MS: [u64; 4] = [0, 100, 300, 600];

/// The files of an editor's project, as the editor holds them.
#[derive(Clone)]
pub struct EditorFiles {
    /// The project's folder, as a real path.
    pub root: PathBuf,
    pub requests: mpsc::Sender<FileRequest>,
}

/// A request for the editor to write `text`, or else to give the text that it holds.
pub struct FileRequest {
    /// From the project's folder.
    pub name: PathBuf,
    pub text: Option<String>,
    pub answer: oneshot::Sender<io::Result<String>>,
}

impl EditorFiles {
    /// As [`replace_all`]. What the editor cannot take, or takes and does not save, is saved by omp. It blocks.
    pub(super) fn replace_all<'a>(
        &self,
        changes: &[Replacement<'a>],
        prefix: &str,
    ) -> Result<(), (&'a Path, io::Error)> {
        let mut saved = Vec::new();
        self.save(changes, prefix, &mut saved).map_err(|(path, mut error)| {
            for (change, now) in &saved {
                let back = Replacement { before: now.as_deref(), after: change.before, ..*change };
                if let Err((stuck, cause)) = replace_all(&[back], prefix) {
                    error = io::Error::other(format!(
                        "{error}; `{}` stays changed: {cause}",
                        stuck.display()
                    ));
                }
            }
            (path, error)
        })
    }

    /// Each file that the editor has saved goes into `saved`, with its bytes, which a formatter may have had a say in.
    fn save<'a>(
        &self,
        changes: &[Replacement<'a>],
        prefix: &str,
        saved: &mut Vec<(Replacement<'a>, Option<Vec<u8>>)>,
    ) -> Result<(), (&'a Path, io::Error)> {
        if let Some(change) = changes.iter().find(|change| self.has_unsaved_text(change)) {
            let reason = "it has unsaved changes in the user's editor; ask the user to save it";
            return Err((change.path, io::Error::other(reason)));
        }
        let mut rest = Vec::new();
        for change in changes {
            let load = || disk::load(change.path).map_err(|error| (change.path, error));
            if let Some(text) = self.text_to_send(change)
                && load()?.as_deref() == change.before
            {
                let written = std::fs::create_dir_all(change.path.parent().unwrap_or(change.path))
                    .and_then(|()| self.ask(change.path, Some(text.into())));
                let now = load()?;
                let is_saved = now.as_deref() != change.before;
                saved.extend(is_saved.then_some((*change, now)));
                written.map_err(|error| (change.path, error))?;
                if is_saved {
                    continue;
                }
            }
            rest.push(*change);
        }
        replace_all(&rest, prefix)
    }

    /// The new text, unless the change is more than the protocol can say: it has no moves, deletions or encodings.
    fn text_to_send<'a>(&self, change: &Replacement<'a>) -> Option<&'a str> {
        let (before, after) =
            (plain_text(change.before.unwrap_or_default())?, plain_text(change.after?)?);
        let is_read_only = change.path.metadata().is_ok_and(|it| it.permissions().readonly());
        let fits = change.path.starts_with(&self.root)
            && change.like.is_none()
            && before.contains('\r') == after.contains('\r');
        (fits && !is_read_only).then_some(after)
    }

    fn has_unsaved_text(&self, change: &Replacement) -> bool {
        let on_disk =
            change.before.and_then(plain_text).filter(|_| change.path.starts_with(&self.root));
        on_disk.is_some_and(|on_disk| {
            RELOAD_WAITS_MS.into_iter().all(|wait| {
                std::thread::sleep(Duration::from_millis(wait));
                self.ask(change.path, None).is_ok_and(|held| held.lines().ne(on_disk.lines()))
            })
        })
    }

    fn ask(&self, path: &Path, text: Option<String>) -> io::Result<String> {
        let (answer, answered) = oneshot::channel();
        let name = path.strip_prefix(&self.root).unwrap_or(path).into();
        let _ = self.requests.blocking_send(FileRequest { name, text, answer });
        answered.blocking_recv().map_err(|_| io::Error::other("the editor has gone"))?
    }
}

fn plain_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.starts_with('\u{feff}') && !text.contains('\0'))
}
