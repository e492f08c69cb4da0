//! Reading and replacing the user's files without harming them.
//!
//! A change is [`Staged`] and then committed. Nearly all that can fail does so while staging, so [`replace_all`] stages
//! each file before it commits any.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::fs::{Access, XattrFlags};
use tempfile::{NamedTempFile, TempPath};

/// The largest file that is loaded whole, and so the largest that can be changed.
pub const MOST_BYTES: u64 = 16 << 20;
const MOST_LINKS: usize = 40;

/// Sessions in one process take turns between checking a file and replacing it.
static COMMITTING: Mutex<()> = Mutex::new(());

/// Where an absolute path leads once every link is followed, also if its end does not exist yet.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let mut real = PathBuf::new();
    follow(path, &mut real, &mut 0).map(|()| real)
}

fn follow(path: &Path, real: &mut PathBuf, links: &mut usize) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = real.pop(),
            _ => real.push(component),
        }
        if let Ok(target) = real.read_link() {
            *links += 1;
            if *links > MOST_LINKS {
                return Err(rustix::io::Errno::LOOP.into());
            }
            real.pop();
            follow(&target, real, links)?;
        }
    }
    Ok(())
}

/// Opens only a regular file: a pipe could block for ever, and a device need never end.
pub fn open(path: &Path) -> io::Result<File> {
    match fs::metadata(path)? {
        metadata if metadata.is_file() => {
            File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
        }
        metadata if metadata.is_dir() => Err(io::Error::other("it is a folder")),
        _ => Err(io::Error::other("it is a pipe, a socket or a device, not a file")),
    }
}

/// `None` if there is no such file.
pub fn load(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let file = match open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    let mut bytes = Vec::new();
    if file.metadata()?.len() > MOST_BYTES
        || file.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_BYTES
    {
        let message = format!("it is over the limit of {} MiB; use `bash`", MOST_BYTES >> 20);
        return Err(io::Error::new(ErrorKind::FileTooLarge, message));
    }
    Ok(Some(bytes))
}

/// One file's change, where `None` is no file. `path` and `before` are as for [`Staged::new`].
pub struct Replacement<'a> {
    pub path: &'a Path,
    pub before: Option<&'a [u8]>,
    pub after: Option<&'a [u8]>,
    /// The file whose mode a new one takes.
    pub like: Option<&'a Path>,
}

/// Makes all the changes or none. The error comes with the path that it is about.
pub fn replace_all<'a>(changes: &[Replacement<'a>]) -> Result<(), (&'a Path, io::Error)> {
    let created = changes.iter().filter(|change| change.before.is_none());
    let missing =
        |change: &Replacement<'a>| change.path.ancestors().skip(1).take_while(|it| !it.exists());
    let new_folders: Vec<_> = created.flat_map(missing).collect();
    commit_all(changes).inspect_err(|_| new_folders.iter().for_each(|it| _ = fs::remove_dir(it)))
}

fn commit_all<'a>(changes: &[Replacement<'a>]) -> Result<(), (&'a Path, io::Error)> {
    let stage = |&Replacement { path, before, after, like }: &Replacement<'a>| {
        let staged = after.map(|after| Staged::like(like, path, before, after));
        staged.transpose().map_err(|error| (path, error))
    };
    let staged = changes.iter().map(stage).collect::<Result<Vec<_>, _>>()?;
    let mut made = Vec::new();
    for (change, staged) in changes.iter().zip(staged) {
        let committed =
            staged.map_or_else(|| set_aside(change).map(Some), |it| it.commit().map(|()| None));
        match committed {
            Ok(aside) => made.push((change, aside)),
            Err(mut error) => {
                for (change, aside) in made.into_iter().rev() {
                    if let Err(cause) = take_back(change, aside) {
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

/// Deletes a file by giving it a temporary name, under which it lasts until the result is dropped.
fn set_aside(change: &Replacement) -> io::Result<TempPath> {
    let aside = temporary(change.path.parent().unwrap_or(change.path), 0o600)?.into_temp_path();
    let _turn = take_turn(change.path, change.before)?;
    fs::rename(change.path, &aside).map(|()| aside)
}

fn take_back(change: &Replacement, aside: Option<TempPath>) -> io::Result<()> {
    match (aside, change.before) {
        (Some(aside), _) => aside.persist_noclobber(change.path).map_err(|failure| failure.error),
        (None, Some(before)) => Staged::new(change.path, change.after, before)?.commit(),
        (None, None) => {
            take_turn(change.path, change.after).and_then(|_turn| fs::remove_file(change.path))
        }
    }
}

/// Fails if the file is no longer as it was loaded.
fn take_turn(path: &Path, expected: Option<&[u8]>) -> io::Result<MutexGuard<'static, ()>> {
    let turn = COMMITTING.lock().unwrap_or_else(PoisonError::into_inner);
    if load(path)?.as_deref() != expected {
        return Err(io::Error::other("another program has just changed it; read it again"));
    }
    Ok(turn)
}

/// New content that is ready to take a file's place. Dropping it leaves the file as it was.
pub struct Staged<'a> {
    path: &'a Path,
    before: Option<&'a [u8]>,
    after: &'a [u8],
    /// `None` where a new file could not be all that the old one is, so that the old one is written over instead.
    replacement: Option<NamedTempFile>,
}

impl<'a> Staged<'a> {
    /// `path` is a [`real_path`], and `before` is what [`load`] gave for it.
    pub fn new(path: &'a Path, before: Option<&'a [u8]>, after: &'a [u8]) -> io::Result<Self> {
        Self::like(None, path, before, after)
    }

    fn like(
        model: Option<&Path>,
        path: &'a Path,
        before: Option<&'a [u8]>,
        after: &'a [u8],
    ) -> io::Result<Self> {
        let folder = path.parent().unwrap_or(path);
        let mut replacement = match before {
            Some(_) => twin(path, folder)?,
            None => {
                fs::create_dir_all(folder)?;
                let file = temporary(folder, 0o666)?;
                if let Some(model) = model {
                    file.as_file().set_permissions(model.metadata()?.permissions())?;
                }
                Some(file)
            }
        };
        if let Some(file) = replacement.as_mut().map(NamedTempFile::as_file_mut) {
            let permissions = file.metadata()?.permissions();
            file.write_all(after)?;
            // Writing clears the set-user-id bit.
            file.set_permissions(permissions)?;
            file.sync_data()?;
        }
        Ok(Self { path, before, after, replacement })
    }

    /// Fails, and changes nothing, if the file is no longer as it was loaded.
    pub fn commit(self) -> io::Result<()> {
        let _turn = take_turn(self.path, self.before)?;
        match self.replacement.map(|file| file.persist(self.path).map_err(|failure| failure.error))
        {
            // A file that is mounted by itself, as in a container, cannot be renamed over.
            Some(Err(error)) if error.kind() == ErrorKind::ResourceBusy => {}
            Some(renamed) => return renamed.map(drop),
            None => {}
        }
        overwrite(self.path, self.after).inspect_err(|_| {
            let _ = overwrite(self.path, self.before.unwrap_or_default());
        })
    }
}

/// An empty file with the owner, the mode and the attributes of the one at `path`, if such a one can replace it.
fn twin(path: &Path, folder: &Path) -> io::Result<Option<NamedTempFile>> {
    let metadata = fs::metadata(path)?;
    if metadata.permissions().readonly() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
    }
    rustix::fs::access(path, Access::WRITE_OK)?;
    if metadata.nlink() > 1 {
        return Ok(None);
    }
    let made = temporary(folder, 0o600)
        .and_then(|twin| copy_attributes(path, &metadata, twin.as_file()).map(|()| twin));
    match made {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(None),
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

fn temporary(folder: &Path, mode: u32) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(".omp-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)
}

/// Does not truncate first, so that a full disk cannot leave the file empty.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_data()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_between_staging_and_committing_stays_and_no_litter_does() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        let staged = Staged::new(&path, None, b"ours").unwrap();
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
        files.iter().for_each(|(path, text)| fs::write(path, text).unwrap());
        let changes = paths.iter().zip([(old, new), (old, None), (None, new), (old, new)]);
        let changes: Vec<_> = changes
            .map(|(path, (before, after))| Replacement { path, before, after, like: None })
            .collect();
        assert_eq!(replace_all(&changes).unwrap_err().0, paths[3]);
        files.iter().for_each(|(path, text)| assert_eq!(fs::read_to_string(path).unwrap(), *text));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
    }

    #[test]
    fn a_reader_that_has_the_file_open_keeps_the_whole_old_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        fs::write(&path, "old").unwrap();
        let reader = File::open(&path).unwrap();
        Staged::new(&path, Some(b"old"), b"newer").unwrap().commit().unwrap();
        assert_eq!(io::read_to_string(reader).unwrap(), "old");
        assert_eq!(fs::read(&path).unwrap(), b"newer");
    }
}
