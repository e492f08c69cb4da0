//! What has become of a working folder that is no longer where the session began.

use std::fs::File;
use std::path::{Path, PathBuf};

/// The working folder, held open so that the system can say where it is after a rename.
pub(crate) struct WorkingFolder {
    opened_at: PathBuf,
    handle: Option<File>,
}

impl WorkingFolder {
    pub fn open(path: &Path) -> Self {
        Self {
            opened_at: path.to_owned(),
            handle: path.is_dir().then(|| File::open(path).ok()).flatten(),
        }
    }

    /// Where the folder that was at `path` is now, unless it was removed.
    pub fn moved_from(&self, path: &Path) -> Option<PathBuf> {
        let handle = self.handle.as_ref().filter(|_| self.opened_at == path)?;
        path_of(handle).filter(|now| now.is_dir())
    }
}

#[cfg(target_vendor = "apple")]
fn path_of(handle: &File) -> Option<PathBuf> {
    Some(rustix::fs::getpath(handle).ok()?.into_string().ok()?.into())
}

#[cfg(not(target_vendor = "apple"))]
fn path_of(handle: &File) -> Option<PathBuf> {
    use std::os::fd::AsRawFd;
    std::fs::read_link(format!("/proc/self/fd/{}", handle.as_raw_fd())).ok()
}
