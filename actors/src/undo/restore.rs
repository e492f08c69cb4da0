//! Carrying out a plan. Time has passed since its preview, so each file is checked again just before it is touched.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use bstr::{BString, ByteSlice};
use omp_engine::undo::{Restoration, Verdict, Version};
use omp_engine::{Command, UserError};

use super::snapshot::{content, read_modes};
use super::vault::Objects;
use super::walk::{LINK, PROGRAM, git_mode};
use super::{Plan, Vault};
use crate::Environment;

#[derive(Debug, Default)]
pub struct Restored {
    pub files: usize,
    /// Send it to the session. That tells the model, and makes the undo one more change that can be undone.
    pub command: Option<Command>,
    /// For each file that was left as it is after all, its path and why.
    pub failures: Vec<String>,
}

type Modes = HashMap<BString, u32>;

impl Plan {
    pub fn apply(&self, environment: &Environment) -> Result<Restored, UserError> {
        if self.undone().next().is_none() {
            return Ok(Restored::default());
        }
        self.try_apply(environment).map_err(|error| {
            UserError::new(format!("cannot undo {}: {error}", self.subject))
                .hint("no file was changed")
        })
    }

    fn try_apply(&self, environment: &Environment) -> io::Result<Restored> {
        let vault = Vault::open(environment, &self.root)?;
        let before = vault.snapshot()?;
        let mut objects = vault.objects()?;
        let mut modes = HashMap::new();
        for row in self.undone() {
            if !modes.contains_key(&row.tree) {
                let listed = object(&mut objects, &format!("{}:modes", row.tree))?;
                modes.insert(&row.tree, read_modes(&listed));
            }
        }
        // Deletions go first: they may free the name of a file or a folder.
        let mut rows: Vec<_> = self.undone().collect();
        rows.sort_by_key(|row| row.verdict.wanted != Version::Absent);
        let (mut paths, mut failures) = (Vec::new(), Vec::new());
        for row in rows {
            let path = &row.verdict.path;
            match put_back(&vault, &mut objects, &row.verdict, &modes[&row.tree], &environment.cwd)
            {
                Ok(()) => paths.push(path.to_string()),
                Err(error) => failures.push(format!("{path}: {error}")),
            }
        }
        let files = paths.len();
        let restoration = Restoration { before, after: vault.snapshot().ok(), paths };
        let command = (files > 0).then_some(Command::NoteRestored { restoration });
        Ok(Restored { files, command, failures })
    }
}

fn object(objects: &mut Objects, name: &str) -> io::Result<Vec<u8>> {
    objects.read(name)?.ok_or_else(|| io::Error::other("its snapshot is damaged"))
}

fn put_back(
    vault: &Vault,
    objects: &mut Objects,
    Verdict { path, wanted, present, .. }: &Verdict,
    modes: &Modes,
    cwd: &Path,
) -> io::Result<()> {
    let place = vault.place(path);
    let folders = || path.rfind_iter("/").map(|end| &path[..end]);
    if folders().any(|folder| vault.place(folder).is_symlink()) {
        return Err(io::Error::other("a folder above it has become a link"));
    }
    let found = match fs::symlink_metadata(&place) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Ok(found) if found.is_dir() && *present == Version::Absent => {
            fs::remove_dir(&place).map(|()| None)?
        }
        found => Some(found?),
    };
    let is_as_planned = match (present, &found) {
        (Version::Absent, None) => true,
        (Version::Kept { mode, blob }, Some(found)) if git_mode(found) == *mode => {
            content(&place, found.is_symlink())? == object(objects, blob)?
        }
        _ => false,
    };
    if !is_as_planned {
        return Err(io::Error::other("it has changed since the preview"));
    }

    let Version::Kept { mode, blob } = wanted else {
        fs::remove_file(&place)?;
        let made = folders().take_while(|folder| !modes.contains_key(folder.as_bstr()));
        let made = made.map(|folder| vault.place(folder)).take_while(|folder| folder != cwd);
        // The first that holds something else ends it.
        let _ = made.into_iter().try_for_each(fs::remove_dir);
        return Ok(());
    };
    let (bytes, folder) = (object(objects, blob)?, place.parent().unwrap_or(&vault.root));
    fs::create_dir_all(folder)?;
    let mut temporary = tempfile::Builder::new();
    if *mode == LINK {
        let link = temporary.make_in(folder, |link| symlink(OsStr::from_bytes(&bytes), link))?;
        return Ok(link.persist(&place)?);
    }
    let unchanged = found.as_ref().filter(|found| git_mode(found) == *mode);
    let exact = modes.get(path).copied().or(unchanged.map(|found| found.mode() & 0o7777));
    let usual = if *mode == PROGRAM { 0o777 } else { 0o666 };
    let permissions = Permissions::from_mode(exact.unwrap_or(usual));
    let mut file = temporary.permissions(permissions.clone()).tempfile_in(folder)?;
    if exact.is_some() {
        // The umask has taken some away.
        file.as_file().set_permissions(permissions)?;
    }
    if let Some(found) = &found {
        // Only root may give a file away, and only root needs to.
        let _ = std::os::unix::fs::fchown(file.as_file(), Some(found.uid()), Some(found.gid()));
    }
    file.write_all(&bytes)?;
    file.persist(&place)?;
    Ok(())
}
