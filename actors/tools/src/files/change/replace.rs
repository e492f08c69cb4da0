//! Replacing the user's files without harming them.
//!
//! A change is [`Staged`] and then committed. Nearly all that can fail does so while staging, so [`replace_all`] stages
//! each file before it commits any.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use omp_host::files::disk;
use rustix::fs::{Access, XattrFlags};
use tempfile::{NamedTempFile, TempPath};

use super::lock::Locks;

/// A larger change locks one file at a time, as each lock takes a file descriptor.
const MAX_LOCKED_FILES: usize = 24;
/// pnpm and uv fill these with hard links into a store that all projects share, which a change must not reach.
const PACKAGE_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];

/// One file's change, where `None` is no file.
#[derive(Clone, Copy)]
pub struct Replacement<'a> {
    /// A [`disk::real_path`].
    pub path: &'a Path,
    /// What [`disk::load`] gave for it.
    pub before: Option<&'a [u8]>,
    pub after: Option<&'a [u8]>,
    /// The file whose mode a new one takes.
    pub like: Option<&'a Path>,
}

/// Makes all the changes or none. The names of the temporary files begin with `prefix`, and the error comes with the path
/// that it is about.
pub fn replace_all<'a>(
    changes: &[Replacement<'a>],
    prefix: &str,
) -> Result<(), (&'a Path, io::Error)> {
    let created = changes.iter().filter(|change| change.before.is_none());
    let missing =
        |change: &Replacement<'a>| change.path.ancestors().skip(1).take_while(|it| !it.exists());
    let new_folders: Vec<_> = created.flat_map(missing).collect();
    commit_all(changes, prefix).inspect_err(|_| {
        for folder in new_folders {
            let _ = fs::remove_dir(folder);
        }
    })
}

fn commit_all<'a>(changes: &[Replacement<'a>], prefix: &str) -> Result<(), (&'a Path, io::Error)> {
    let stage = |change: &Replacement<'a>| {
        Staged::new(*change, prefix).map_err(|error| (change.path, error))
    };
    let staged = changes.iter().map(stage).collect::<Result<Vec<_>, _>>()?;
    let locks_all = changes.len() <= MAX_LOCKED_FILES;
    let _all = Locks::take(changes.iter().map(|change| change.path).filter(|_| locks_all))?;
    let lock_one = |path| Locks::take((!locks_all).then_some(path)).map_err(|(_, error)| error);
    let mut made = Vec::new();
    for (change, staged) in changes.iter().zip(staged) {
        match lock_one(change.path).and_then(|_held| staged.commit()) {
            Ok(aside) => made.push((change, aside)),
            Err(mut error) => {
                for (change, aside) in made.into_iter().rev() {
                    let undone =
                        lock_one(change.path).and_then(|_held| take_back(*change, aside, prefix));
                    if let Err(cause) = undone {
                        let stuck = change.path.display();
                        error =
                            io::Error::other(format!("{error}; `{stuck}` stays changed: {cause}"));
                    }
                }
                return Err((change.path, error));
            }
        }
    }
    Ok(())
}

fn take_back(change: Replacement, aside: Option<TempPath>, prefix: &str) -> io::Result<()> {
    let opposite = Replacement { before: change.after, after: change.before, ..change };
    match aside {
        Some(aside) => aside.persist_noclobber(change.path).map_err(|failure| failure.error),
        None => Staged::new(opposite, prefix)?.commit().map(drop),
    }
}

/// A change that is ready to be made. Dropping it leaves the file as it was.
struct Staged<'a> {
    change: Replacement<'a>,
    /// The new content, or the name that a deleted file takes. It is closed, as a change may have more files than a
    /// process may hold open. `None` where a new file could not be all that the old one is, so that the old one is
    /// written over instead.
    spare: Option<TempPath>,
}

impl<'a> Staged<'a> {
    fn new(change: Replacement<'a>, prefix: &str) -> io::Result<Self> {
        let Replacement { path, before, after, like } = change;
        let mut spare = match (before, after) {
            (_, None) => Some(spare(path, prefix, 0o600)?),
            (Some(_), _) => twin(path, prefix)?,
            (None, _) => {
                fs::create_dir_all(path.parent().unwrap_or(path))?;
                let file = spare(path, prefix, 0o666)?;
                if let Some(model) = like {
                    file.as_file().set_permissions(model.metadata()?.permissions())?;
                }
                Some(file)
            }
        };
        if let Some((file, after)) = spare.as_mut().map(NamedTempFile::as_file_mut).zip(after) {
            let permissions = file.metadata()?.permissions();
            file.write_all(after)?;
            // Writing clears the set-user-id bit.
            file.set_permissions(permissions)?;
            omp_store::sync::barrier(file)?;
        }
        Ok(Self { change, spare: spare.map(NamedTempFile::into_temp_path) })
    }

    /// Fails, and changes nothing, if the file is no longer as it was loaded. A deleted file lasts under another name
    /// until the result is dropped. The caller holds the file's [`Locks`].
    fn commit(self) -> io::Result<Option<TempPath>> {
        let Replacement { path, before, after, .. } = self.change;
        if disk::load(path)?.as_deref() != before {
            return Err(io::Error::other("another program has just changed it; read it again"));
        }
        match self.spare {
            Some(aside) if after.is_none() => {
                return fs::rename(path, &aside).map(|()| Some(aside));
            }
            Some(spare) => match spare.persist(path).map_err(|failure| failure.error) {
                // A file that is mounted by itself, as in a container, cannot be renamed over.
                Err(error) if error.kind() == ErrorKind::ResourceBusy => {}
                renamed => return renamed.map(|()| None),
            },
            None => {}
        }
        let written = overwrite(path, after.unwrap_or_default());
        written.map(|()| None).inspect_err(|_| _ = overwrite(path, before.unwrap_or_default()))
    }
}

/// An empty file with the owner, the mode and the attributes of the one at `path`, if such a one can replace it.
fn twin(path: &Path, prefix: &str) -> io::Result<Option<NamedTempFile>> {
    let metadata = fs::metadata(path)?;
    if metadata.permissions().readonly() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
    }
    rustix::fs::access(path, Access::WRITE_OK)?;
    let is_installed = path.iter().any(|name| PACKAGE_FOLDERS.iter().any(|it| name == *it));
    if metadata.nlink() > 1 && !is_installed {
        return Ok(None);
    }
    let made = spare(path, prefix, 0o600)
        .and_then(|twin| copy_attributes(path, &metadata, twin.as_file()).map(|()| twin));
    match made {
        // In a container, an owner from outside it is an invalid one.
        Err(error)
            if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput) =>
        {
            Ok(None)
        }
        made => made.map(Some),
    }
}

fn copy_attributes(path: &Path, metadata: &Metadata, twin: &File) -> io::Result<()> {
    std::os::unix::fs::fchown(twin, Some(metadata.uid()), Some(metadata.gid()))?;
    let (mut names, mut value) = (vec![0_u8; 64 * 1024], vec![0_u8; 64 * 1024]);
    let listed = rustix::fs::listxattr(path, &mut names[..]).unwrap_or(0);
    for name in names[..listed].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        if let Ok(length) = rustix::fs::getxattr(path, name, &mut value[..]) {
            let _ = rustix::fs::fsetxattr(twin, name, &value[..length], XattrFlags::empty());
        }
    }
    twin.set_permissions(metadata.permissions())
}

/// An empty file beside `path`.
fn spare(path: &Path, prefix: &str, mode: u32) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(prefix)
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(path.parent().unwrap_or(path))
}

/// Writes over a file in place. It does not truncate first, so that a full disk cannot leave the file empty.
pub fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    omp_store::sync::full(&file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_between_staging_and_committing_stays_and_no_litter_does() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        let change = Replacement { path: &path, before: None, after: Some(b"ours"), like: None };
        let staged = Staged::new(change, ".").unwrap();
        fs::write(&path, "theirs").unwrap();
        assert!(staged.commit().is_err());
        assert_eq!(fs::read(&path).unwrap(), b"theirs");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn when_the_last_file_has_moved_on_the_others_are_put_back() {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["changed", "deleted", "new/made", "late"].map(|name| folder.path().join(name));
        let (old, new) = (Some(&b"old"[..]), Some(&b"new"[..]));
        let files = [(&paths[0], "old"), (&paths[1], "old"), (&paths[3], "theirs")];
        for (path, text) in &files {
            fs::write(path, text).unwrap();
        }
        let changes = paths.iter().zip([(old, new), (old, None), (None, new), (old, new)]);
        let changes: Vec<_> = changes
            .map(|(path, (before, after))| Replacement { path, before, after, like: None })
            .collect();
        assert_eq!(replace_all(&changes, ".").unwrap_err().0, paths[3]);
        for (path, text) in &files {
            assert_eq!(fs::read_to_string(path).unwrap(), *text);
        }
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
    }

    #[test]
    fn writers_that_name_the_same_files_in_any_order_lose_no_change() {
        let root = tempfile::tempdir().unwrap();
        let paths = ["a/file", "b/file", "c/link"].map(|name| root.path().join(name));
        for path in &paths {
            fs::create_dir(path.parent().unwrap()).unwrap();
        }
        fs::write(&paths[0], "").unwrap();
        fs::write(&paths[1], "").unwrap();
        fs::hard_link(&paths[1], &paths[2]).unwrap();
        let append = |pair: [usize; 2]| {
            let old = pair.map(|index| fs::read(&paths[index]).unwrap());
            let new = old.clone().map(|bytes| [bytes, b"x".into()].concat());
            let changes = [0, 1].map(|side| Replacement {
                path: &paths[pair[side]],
                before: Some(&old[side]),
                after: Some(&new[side]),
                like: None,
            });
            replace_all(&changes, ".").is_ok()
        };
        let made: usize = std::thread::scope(|scope| {
            let writers = [[0, 1], [1, 0], [2, 0]]
                .map(|pair| scope.spawn(move || (0..40).filter(|_| append(pair)).count()));
            writers.into_iter().map(|writer| writer.join().unwrap()).sum()
        });
        assert!(made > 0);
        assert_eq!(paths.each_ref().map(|path| fs::read(path).unwrap().len()), [made; 3]);
    }

    #[test]
    fn a_reader_that_has_the_file_open_keeps_the_whole_old_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        fs::write(&path, "old").unwrap();
        let reader = File::open(&path).unwrap();
        let (before, after) = (Some(&b"old"[..]), Some(&b"newer"[..]));
        replace_all(&[Replacement { path: &path, before, after, like: None }], ".").unwrap();
        assert_eq!(io::read_to_string(reader).unwrap(), "old");
        assert_eq!(fs::read(&path).unwrap(), b"newer");
    }
}
