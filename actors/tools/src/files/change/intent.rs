//! What a change to several files set out to do. Renames cannot be made one step, so a crash can come between two.
//!
//! Invariant: an intent is on disk from before its first file is touched until the log tells of them all. So one that is
//! found later belongs to a call that was cut off.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use omp_engine::wire::digest;
use omp_engine::{CallId, Event, Outcome, Severity, State};
use omp_host::Workspace;
use omp_host::files::disk;
use omp_store::sync;
use serde::{Deserialize, Serialize};

use super::replace::Replacement;
use crate::tool::artifact;

const FILE_PREFIX: &str = "intent-";

/// The record of a change to several files, which is written before the first is touched.
#[derive(Serialize, Deserialize)]
pub struct Intent {
    /// How the names of its temporary files begin.
    prefix: String,
    files: Vec<Intended>,
}

/// One file of a change, with the digests of its bytes, where `None` is no file.
#[derive(Serialize, Deserialize)]
struct Intended {
    name: String,
    path: OsString,
    before: Option<String>,
    after: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum FileProgress {
    Done,
    NotDone,
    Neither,
}

impl Intent {
    pub(super) fn path(session: &Path, call: CallId) -> PathBuf {
        session.join(format!("{FILE_PREFIX}{call}"))
    }

    /// How the temporary files of the call with this [`Self::path`] are named, so that a resume can find them.
    pub(super) fn prefix(path: &Path) -> String {
        format!(".omp-{}", &digest(path.as_os_str().as_encoded_bytes())[..8])
    }

    /// Each change comes with the name that the call gave its file.
    pub(super) fn new<'a>(
        changes: impl Iterator<Item = (&'a str, &'a Replacement<'a>)>,
        prefix: &str,
    ) -> Self {
        let intended = |(name, change): (&str, &Replacement)| Intended {
            name: name.into(),
            path: change.path.into(),
            before: change.before.map(digest),
            after: change.after.map(digest),
        };
        Self { prefix: prefix.into(), files: changes.map(intended).collect() }
    }

    pub(super) fn write(&self, path: &Path) -> io::Result<()> {
        let mut file = artifact::create_private(path)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        sync::barrier(&file)?;
        sync::before_writing(path, self.files.iter().map(|file| Path::new(&file.path)))
    }

    fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    /// The intents that crashes have left in the folders of a session and of its subagents.
    pub fn all(state: &State, workspace: &Workspace) -> Vec<Self> {
        let sessions = state.subagents.iter().map(|child| child.session.as_str());
        let paths = (sessions.chain([&*state.id]))
            .flat_map(|id| paths_in(workspace.store().folder(id).path()))
            .filter(|path| is_named(path, FILE_PREFIX));
        paths.filter_map(|path| Self::read(&path)).collect()
    }

    /// The temporary files that it has left.
    pub fn leftovers(&self) -> Vec<PathBuf> {
        temporary_files(self.files.iter().map(|file| Path::new(&file.path)), &self.prefix)
    }

    /// Whether what is now at this real path, be it nothing, is this change's doing.
    pub fn accounts_for(&self, path: &Path) -> bool {
        is_named(path, &self.prefix)
            || self
                .files
                .iter()
                .any(|file| file.path == path && file.progress() == FileProgress::Done)
    }

    /// Adds to the events of a resume how far each change that was cut off has come, for the model and for the user,
    /// and removes its temporary files.
    pub fn explain(events: &mut Vec<Event>, session: &Path, state: &State, workspace: &Workspace) {
        let mut notices = Vec::new();
        for event in events.iter_mut() {
            let Event::CallFinished { call, outcome: Outcome::Unknown, text, .. } = event else {
                continue;
            };
            let path = Self::path(session, *call);
            if let Some(intent) = Self::read(&path) {
                tidy(intent.files.iter().map(|file| Path::new(&file.path)), &intent.prefix);
                let account = intent.account();
                *text = format!("\n[Interrupted: {account} It was not run again.]");
                notices.push(Event::Noticed { severity: Severity::Warning, text: account });
            } else {
                // A change to one file has no intent, which would cost each edit a sync, so its call tells where it was.
                let name = state
                    .call(*call)
                    .and_then(|call| call.profile().files(&call.parsed_arguments()).pop());
                let file = name.and_then(|name| disk::real_path(&workspace.resolve(&name)).ok());
                tidy(file.as_deref().into_iter(), &Self::prefix(&path));
            }
        }
        events.extend(notices);
    }

    fn account(&self) -> String {
        let progresses: Vec<_> = self.files.iter().map(Intended::progress).collect();
        let mut text = "omp stopped while it was changing several files.".to_owned();
        for (progress, heading) in [
            (FileProgress::Done, "Done"),
            (FileProgress::NotDone, "Not done"),
            (FileProgress::Neither, "Unclear, as the file is neither as it was nor as intended"),
        ] {
            let files = self.files.iter().zip(&progresses).filter(|(_, its)| **its == progress);
            let descriptions: Vec<_> = files.map(|(file, _)| file.describe()).collect();
            if !descriptions.is_empty() {
                text += &format!(" {heading}: {}.", descriptions.join(", "));
            }
        }
        text
    }
}

impl Intended {
    fn progress(&self) -> FileProgress {
        match disk::load(self.path.as_ref()).map(|bytes| bytes.as_deref().map(digest)) {
            Ok(now) if now == self.after => FileProgress::Done,
            Ok(now) if now == self.before => FileProgress::NotDone,
            _ => FileProgress::Neither,
        }
    }

    fn describe(&self) -> String {
        let verb = match (&self.before, &self.after) {
            (None, _) => "create",
            (_, None) => "delete",
            _ => "change",
        };
        format!("{verb} `{}`", self.name)
    }
}

fn tidy<'a>(files: impl Iterator<Item = &'a Path>, prefix: &str) {
    for path in temporary_files(files, prefix) {
        let _ = fs::remove_file(path);
    }
}

fn temporary_files<'a>(files: impl Iterator<Item = &'a Path>, prefix: &str) -> Vec<PathBuf> {
    let folders: BTreeSet<_> = files.filter_map(Path::parent).collect();
    folders.into_iter().flat_map(paths_in).filter(|it| is_named(it, prefix)).collect()
}

fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_named(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}
