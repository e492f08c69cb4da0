//! What has become of a working folder that is no longer where the session began.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::Workspace;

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
    fn moved_from(&self, path: &Path) -> Option<PathBuf> {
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

impl Workspace {
    /// The outermost folder of the working folder's path that no longer exists. No file tool makes it again.
    pub fn lost_folder(&self) -> Option<&Path> {
        self.cwd.ancestors().take_while(|folder| !folder.exists()).last()
    }

    /// What to tell the model if the working folder is gone. The session does not follow a rename, as its trust, its
    /// sandbox and its approvals all go by path.
    pub fn lost_folder_note(&self) -> Option<String> {
        self.lost_folder()?;
        let change = match self.working_folder.moved_from(&self.cwd) {
            Some(now) => format!("has been moved to `{}`", now.display()),
            None => "has been removed or moved".into(),
        };
        Some(format!(
            "[The working folder `{}` {change}, so relative paths lead nowhere. Use absolute paths, and give `bash` a `cwd`.]",
            self.cwd.display()
        ))
    }
}
