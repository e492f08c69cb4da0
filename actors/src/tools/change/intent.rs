//! What a change to several files set out to do. Renames cannot be made one step, so a crash can come between two.
//!
//! Invariant: an intent is on disk from before its first file is touched until the log tells of them all. So one that is
//! found later belongs to a call that was cut off.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use omp_engine::files::digest;
use omp_engine::{CallId, Event, Outcome, Severity};
use serde::{Deserialize, Serialize};

use super::replace::Replacement;
use crate::tools::{artifact, disk};

const FILE_PREFIX: &str = "intent-";

#[derive(Serialize, Deserialize)]
pub struct Intent {
    /// How the names of its temporary files begin.
    prefix: String,
    files: Vec<Intended>,
}

/// With the digests of its bytes, where `None` is no file.
#[derive(Serialize, Deserialize)]
struct Intended {
    name: String,
    path: OsString,
    before: Option<String>,
    after: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Done,
    NotDone,
    Neither,
}

impl Intent {
    pub(super) fn path(session: &Path, call: CallId) -> PathBuf {
        session.join(format!("{FILE_PREFIX}{call}"))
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
        file.sync_data()
    }

    fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    /// Those that crashes have left in a session's folder.
    pub fn all(session: &Path) -> Vec<Self> {
        let paths = paths_in(session).filter(|path| is_named(path, FILE_PREFIX));
        paths.filter_map(|path| Self::read(&path)).collect()
    }

    /// Whether what is now at this real path, be it nothing, is this change's doing.
    pub fn accounts_for(&self, path: &Path) -> bool {
        is_named(path, &self.prefix)
            || self.files.iter().any(|file| file.path == path && file.fate() == Fate::Done)
    }

    /// Adds to the events of a resume how far each change that was cut off has come, for the model and for the user.
    pub fn explain(events: &mut Vec<Event>, session: &Path) {
        let mut notices = Vec::new();
        for event in events.iter_mut() {
            if let Event::CallFinished { call, outcome: Outcome::Unknown, text } = event
                && let Some(intent) = Self::read(&Self::path(session, *call))
            {
                intent.tidy();
                let account = intent.account();
                *text = format!("\n[Interrupted: {account} It was not run again.]");
                notices.push(Event::Noticed { severity: Severity::Warning, text: account });
            }
        }
        events.extend(notices);
    }

    fn account(&self) -> String {
        let fates: Vec<_> = self.files.iter().map(Intended::fate).collect();
        let mut text = "omp stopped while it was changing several files.".to_owned();
        for (fate, heading) in [
            (Fate::Done, "Done"),
            (Fate::NotDone, "Not done"),
            (Fate::Neither, "Unclear, as the file is neither as it was nor as intended"),
        ] {
            let files = self.files.iter().zip(&fates).filter(|(_, its)| **its == fate);
            let deeds: Vec<_> = files.map(|(file, _)| file.deed()).collect();
            if !deeds.is_empty() {
                text += &format!(" {heading}: {}.", deeds.join(", "));
            }
        }
        text
    }

    fn tidy(&self) {
        let folders: BTreeSet<_> =
            self.files.iter().filter_map(|file| Path::new(&file.path).parent()).collect();
        let litter = folders.into_iter().flat_map(paths_in).filter(|it| is_named(it, &self.prefix));
        litter.for_each(|path| _ = fs::remove_file(path));
    }
}

impl Intended {
    fn fate(&self) -> Fate {
        match disk::load(self.path.as_ref()).map(|bytes| bytes.as_deref().map(digest)) {
            Ok(now) if now == self.after => Fate::Done,
            Ok(now) if now == self.before => Fate::NotDone,
            _ => Fate::Neither,
        }
    }

    fn deed(&self) -> String {
        let verb = match (&self.before, &self.after) {
            (None, _) => "create",
            (_, None) => "delete",
            _ => "change",
        };
        format!("{verb} `{}`", self.name)
    }
}

fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_named(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}
