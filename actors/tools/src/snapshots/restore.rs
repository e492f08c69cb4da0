//! Carrying out a plan. Time has passed since its preview, so each file is checked again just before it is touched.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use bstr::{BString, ByteSlice};
use omp_engine::UserError;
use omp_engine::undo::{Extent, Restoration, Restored, Snapshot};
use omp_host::Host;
use omp_store::sync;

use super::changes::{FileUndo, Version};
use super::differences::Reader;
use super::history::FILE_CLOCK_LAG;
use super::named::is_absence;
use super::repo::Objects;
use super::snapshot::content;
use super::walk::{LINK, PROGRAM, folders_above, git_mode};
use super::{Plan, SnapshotRepo, git_state};
use crate::files::change::overwrite;

impl Plan {
    /// No file changes until `record` has logged the snapshot of them as they are. The restoration is absent if nothing
    /// was put back.
    pub fn apply(
        &self,
        host: &Host,
        record: impl FnOnce(&Snapshot) -> Result<(), UserError>,
    ) -> Result<(Restored, Option<Restoration>), UserError> {
        if self.extent().is_empty() {
            return Ok(Default::default());
        }
        self.try_apply(host, record).map_err(|error| {
            UserError::new(format!("cannot undo {}: {error}", self.subject))
                .hint("no file was changed")
        })
    }

    fn try_apply(
        &self,
        host: &Host,
        record: impl FnOnce(&Snapshot) -> Result<(), UserError>,
    ) -> io::Result<(Restored, Option<Restoration>)> {
        let workspace = &*host.workspace;
        let repo = SnapshotRepo::open(workspace, &self.root)?;
        let place = |path: &BString| repo.place(path.strip_suffix(b"/").unwrap_or(path));
        let places: Vec<_> = self.undone().map(|row| place(&row.file.path)).collect();
        let has_git = self.extent().git;
        let git_before = has_git.then(|| git_state::record(&repo, None));
        let before = repo.save_only(&places, git_before.clone())?;
        let mut reader = Reader::new(&repo)?;
        let mut modes = HashMap::new();
        for row in self.undone() {
            if !modes.contains_key(&row.tree) {
                modes.insert(&row.tree, reader.modes(&row.tree)?);
            }
        }

        record(&before).map_err(io::Error::other)?;

        // Git goes first, so that the files stay with their commit if it cannot go back.
        let git_result = self.git.apply(&repo);
        let git_after = has_git.then(|| git_state::record(&repo, Some(&before.tree)));
        let (mut paths, mut failures) = (Vec::new(), Vec::new());
        match git_result {
            Err(error) if git_after == git_before => return Err(error),
            Err(error) => failures.push(format!("git's state: {error}")),
            Ok(()) => {}
        }

        // Deletions go first: they may free the name of a file or a folder.
        let mut rows: Vec<_> = self.undone().collect();
        rows.sort_by_key(|row| row.file.wanted != Version::Absent);
        let linked = linked_files(&repo, rows.iter().map(|row| &row.file));
        for row in rows {
            let (path, is_linked) = (&row.file.path, linked.contains(&row.file.path));
            match put_back(&repo, &mut reader.objects, &row.file, &place(path), is_linked) {
                Ok(()) => paths.push(path.to_string()),
                Err(error) => failures.push(format!("{path}: {error}")),
            }
            if row.file.wanted == Version::Absent {
                remove_new_folders(&repo, path, &modes[&row.tree], &workspace.cwd);
            }
        }
        // The innermost come first, and all come last, since a folder's permissions may shut the way into it.
        for folder in self.folders.iter().rev() {
            if let (Version::Folder { permissions }, Ok(found)) =
                (&folder.wanted, fs::symlink_metadata(place(&folder.path)))
                && found.is_dir()
                && let Err(error) =
                    fs::set_permissions(place(&folder.path), Permissions::from_mode(*permissions))
            {
                failures.push(format!("{}: {error}", folder.path));
            }
        }
        // The log is about to say that they are back.
        if let Err(error) = sync::barrier_for_all(&places) {
            failures.push(format!("syncing the files: {error}"));
        }
        let extent = Extent { files: paths.len(), git: has_git };
        let after = repo.save_only(&places, git_after).ok();
        let git = self.git.rows().into_iter().filter(|row| row.is_undone());
        let git = git.map(|row| host.secrets.masker().mask(&row.name).into_owned());
        let restoration = Restoration { before, after, paths, git: git.collect(), line: self.line };
        Ok((Restored { extent, failures }, (!extent.is_empty()).then_some(restoration)))
    }
}

/// The files whose change has also reached their other names, through hard links, and so must be undone in place.
///
/// That leaves out a path that has only become a link to some other file, whose bytes must stay.
fn linked_files<'a>(
    repo: &SnapshotRepo,
    files: impl Iterator<Item = &'a FileUndo>,
) -> HashSet<&'a BString> {
    let mut by_inode: HashMap<_, Vec<&FileUndo>> = HashMap::new();
    for file in files.filter(|it| matches!(it.wanted, Version::Kept { mode, .. } if mode != LINK)) {
        let Ok(found) = fs::symlink_metadata(repo.place(&file.path)) else { continue };
        let since = UNIX_EPOCH + Duration::from_millis(file.since.saturating_sub(FILE_CLOCK_LAG));
        let is_written = found.modified().is_ok_and(|time| time >= since);
        let has_same_bytes = file.wanted.blob() == file.present.blob();
        if found.is_file() && found.nlink() > 1 && (is_written || has_same_bytes) {
            by_inode.entry((found.dev(), found.ino())).or_default().push(file);
        }
    }
    by_inode.retain(|_, names| names.iter().all(|it| it.wanted == names[0].wanted));
    by_inode.into_values().flatten().map(|file| &file.path).collect()
}

/// Removes the folders above a deleted file that are empty, and that the snapshot with these `modes` lacks.
fn remove_new_folders(repo: &SnapshotRepo, path: &[u8], modes: &HashMap<BString, u32>, cwd: &Path) {
    for folder in folders_above(path).rev() {
        let place = repo.place(folder);
        let was_there = modes.contains_key(folder)
            || modes.contains_key([folder, &b"/"[..]].concat().as_bstr())
            || repo.root.starts_with(&place);
        if was_there || place == cwd || fs::remove_dir(place).is_err() {
            break;
        }
    }
}

/// The bytes of an object that a snapshot names.
pub(super) fn object(objects: &mut Objects, name: &str) -> io::Result<Vec<u8>> {
    objects.read(name)?.ok_or_else(|| io::Error::other("its snapshot is damaged"))
}

fn put_back(
    repo: &SnapshotRepo,
    objects: &mut Objects,
    FileUndo { path, wanted, present, .. }: &FileUndo,
    place: &Path,
    is_linked: bool,
) -> io::Result<()> {
    if folders_above(path).any(|folder| repo.place(folder).is_symlink()) {
        return Err(io::Error::other("a folder above it has become a link"));
    }
    let found = match fs::symlink_metadata(place) {
        Err(error) if is_absence(&error) => None,
        Ok(found) if found.is_dir() && *present == Version::Absent && !path.ends_with(b"/") => {
            fs::remove_dir(place).map(|()| None)?
        }
        found => Some(found?),
    };
    let mut is_now = |version: &Version| {
        io::Result::Ok(match (version, &found) {
            (Version::Absent, None) => true,
            (Version::Absent | Version::Folder { .. }, Some(found)) => found.is_dir(),
            (Version::Kept { mode, blob, .. }, Some(found)) if git_mode(found.mode()) == *mode => {
                content(place, found.is_symlink())? == object(objects, blob)?
            }
            _ => false,
        })
    };
    // It may have been put back already, under another of its names.
    let is_as_planned = is_now(present)? || (is_linked && is_now(wanted)?);
    if !is_as_planned {
        return Err(io::Error::other("it has changed since the preview"));
    }
    match wanted {
        Version::Absent if path.ends_with(b"/") => fs::remove_dir(place),
        Version::Absent => fs::remove_file(place),
        Version::Folder { permissions } => {
            fs::create_dir_all(place)?;
            fs::set_permissions(place, Permissions::from_mode(*permissions))
        }
        Version::Kept { mode, blob, permissions } => {
            // Usual permissions stay as they are, unless they are what is to be undone.
            let stays = matches!(present, Version::Kept { mode: now, permissions: None, .. } if now == mode);
            let kept = found.as_ref().filter(|_| stays).map(|found| found.mode() & 0o7777);
            let (bytes, exact) = (object(objects, blob)?, permissions.or(kept));
            if !is_linked {
                return write(place, &bytes, *mode, exact, found.as_ref());
            }
            if content(place, false)? != bytes {
                overwrite(place, &bytes)?;
            }
            match exact.unwrap_or(mode & 0o777) {
                // Only its owner may set them.
                same if found.is_some_and(|found| found.mode() & 0o7777 == same) => Ok(()),
                other => fs::set_permissions(place, Permissions::from_mode(other)),
            }
        }
        Version::Omitted(_) => Err(io::Error::other("no snapshot holds it")),
    }
}

/// Puts a file or a link in place in one step. Without `exact` permissions, the umask decides.
pub(super) fn write(
    place: &Path,
    bytes: &[u8],
    mode: u32,
    exact: Option<u32>,
    replaced: Option<&Metadata>,
) -> io::Result<()> {
    let folder = place.parent().unwrap_or(place);
    fs::create_dir_all(folder)?;
    let mut temporary = tempfile::Builder::new();
    if mode == LINK {
        let link = temporary.make_in(folder, |link| symlink(OsStr::from_bytes(bytes), link))?;
        return Ok(link.persist(place)?);
    }
    let usual = if mode == PROGRAM { 0o777 } else { 0o666 };
    let permissions = Permissions::from_mode(exact.unwrap_or(usual));
    let mut file = temporary.permissions(permissions.clone()).tempfile_in(folder)?;
    if let Some(replaced) = replaced {
        // Only root may give a file away, and only root needs to.
        let _ =
            std::os::unix::fs::fchown(file.as_file(), Some(replaced.uid()), Some(replaced.gid()));
    }
    file.write_all(bytes)?;
    if exact.is_some() {
        // The umask has taken some away.
        file.as_file().set_permissions(permissions)?;
    }
    file.persist(place)?;
    Ok(())
}
