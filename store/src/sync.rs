//! The two ways to make a write outlast a power cut.
//!
//! On macOS a sync empties the whole drive's cache, which takes 5 to 20 ms, and the standard library offers no other
//! kind. Most writes only have to reach the disk before some later one, and a [`barrier`] does that without the wait.
//!
//! Invariant: on Linux [`full`] is `fsync` and [`barrier`] is `fdatasync`, so a trace tells which of the two a Mac would do.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Each barrier waits for the drive on Linux, so for more files than this their whole file system is synced at once.
#[cfg(target_os = "linux")]
const MAX_SINGLE_SYNCS: usize = 100;

/// Returns once the file, and all that had a [`barrier`] on the same drive, would survive a power cut.
pub fn full(file: &File) -> io::Result<()> {
    or_weaker(file.sync_all(), || system::plain(file))
}

/// Makes sure that the file reaches its drive before anything that is written there later.
pub fn barrier(file: &File) -> io::Result<()> {
    or_weaker(system::barrier(file), || system::plain(file))
}

/// A [`barrier`] for a folder's entries. A file's own does not cover its name.
pub fn folder_barrier(folder: &Path) -> io::Result<()> {
    barrier(&File::open(folder)?)
}

/// A [`barrier`] for these files and their folders. It passes over links, and what is gone or cannot be opened.
pub fn barrier_for_all(paths: &[PathBuf]) -> io::Result<()> {
    let paths: BTreeSet<_> = paths.iter().flat_map(|path| path.ancestors().take(2)).collect();
    let is_plain =
        |path: &&&Path| path.symlink_metadata().is_ok_and(|it| it.is_file() || it.is_dir());
    let mut files = paths.iter().filter(is_plain).filter_map(|path| File::open(path).ok());
    #[cfg(target_os = "linux")]
    if paths.len() > MAX_SINGLE_SYNCS {
        let mut drives = BTreeSet::new();
        let is_new = |file: &File| file.metadata().is_ok_and(|it| drives.insert(it.dev()));
        return files.filter(is_new).try_for_each(|file| Ok(rustix::fs::syncfs(file)?));
    }
    files.try_for_each(|file| barrier(&file))
}

/// Makes the barriers so far on the drive of `written` hold for later writes to `places` too, which may be on others.
pub fn before_writing<'a>(
    written: &Path,
    mut places: impl Iterator<Item = &'a Path>,
) -> io::Result<()> {
    let drive = |path: &Path| path.ancestors().find_map(|it| Some(it.metadata().ok()?.dev()));
    // Elsewhere a barrier has already waited for the drive.
    if cfg!(target_vendor = "apple") && places.any(|place| drive(place) != drive(written)) {
        return full(&File::open(written)?);
    }
    Ok(())
}

/// Falls back where a file system lacks a kind of sync, as SMB does. One that has none cannot be made safer by failing.
fn or_weaker(result: io::Result<()>, weaker: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if is_unsupported(&error) => match weaker() {
            Err(error) if is_unsupported(&error) => Ok(()),
            result => result,
        },
        result => result,
    }
}

fn is_unsupported(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput)
        || matches!(error.raw_os_error(), Some(libc::ENOTSUP | libc::ENOTTY))
}

#[cfg(not(target_vendor = "apple"))]
mod system {
    use std::fs::File;
    use std::io;

    pub fn barrier(file: &File) -> io::Result<()> {
        file.sync_data()
    }

    /// There is no weaker kind here.
    pub fn plain(_: &File) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(target_vendor = "apple")]
#[allow(unsafe_code)]
mod system {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;

    pub fn barrier(file: &File) -> io::Result<()> {
        // SAFETY: the descriptor is open, and the call takes no pointer.
        let barrier = retried(|| unsafe { libc::fcntl(file.as_raw_fd(), libc::F_BARRIERFSYNC) });
        // Not every drive has barriers.
        barrier.or_else(
            |error| if super::is_unsupported(&error) { file.sync_all() } else { Err(error) },
        )
    }

    /// Hands the file to its drive or its server, which may keep it in a cache.
    pub fn plain(file: &File) -> io::Result<()> {
        // SAFETY: the descriptor is open.
        retried(|| unsafe { libc::fsync(file.as_raw_fd()) })
    }

    fn retried(call: impl Fn() -> libc::c_int) -> io::Result<()> {
        while call() == -1 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(())
    }
}
