//! Reading the user's files, whatever stands at a path.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

/// The largest file that is loaded whole, and so the largest that can be changed.
const MAX_BYTES: u64 = 16 << 20;
const MAX_LINKS: usize = 40;

/// How many bytes of a file come before its last `max_bytes`, and those last ones as text.
pub fn read_end(mut file: File, max_bytes: u64) -> io::Result<(u64, String)> {
    let skipped = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(max_bytes)))?;
    let mut bytes = Vec::new();
    file.take(max_bytes).read_to_end(&mut bytes)?;
    Ok((skipped, String::from_utf8_lossy(&bytes).into_owned()))
}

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
            if *links > MAX_LINKS {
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

/// Reads a regular file whole, up to the limit.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = open(path)?;
    let length = file.metadata()?.len();
    let mut bytes = Vec::with_capacity(if length > MAX_BYTES { 0 } else { length as usize });
    if length > MAX_BYTES || file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        let message = format!("it is over the limit of {} MiB", MAX_BYTES >> 20);
        return Err(io::Error::new(ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// As [`read`], for the model's tools. `None` if there is no such file.
pub fn load(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == ErrorKind::FileTooLarge => {
            Err(io::Error::new(error.kind(), format!("{error}; use `bash`")))
        }
        bytes => bytes.map(Some),
    }
}

/// Whether a pipe, a device or a file past the limit stands at `path`. A library that reads it whole might never end.
pub fn is_endless(path: &Path) -> bool {
    let is_null = || path.canonicalize().is_ok_and(|real| real == Path::new("/dev/null"));
    path.metadata().is_ok_and(|found| {
        if found.is_file() { found.len() > MAX_BYTES } else { !found.is_dir() && !is_null() }
    })
}

/// The link to nothing that stands at `path`, or in the place of a folder on the way to it.
pub fn broken_link(path: &Path) -> Option<&Path> {
    let (last, found) = path.ancestors().find_map(|it| Some((it, it.symlink_metadata().ok()?)))?;
    (found.is_symlink() && !last.exists()).then_some(last)
}
