//! `tools.sandbox`: where shell commands and kernels may write.
//!
//! Landlock binds the thread that asks for it, and all that the thread starts. So a confined child is started from a
//! thread of its own, and omp itself stays free.

use std::io;
use std::path::{Path, PathBuf};

use omp_engine::approval::Sandbox;

/// The folders in which a child may write.
#[derive(Clone, Debug)]
pub struct Confinement(Vec<PathBuf>);

impl Confinement {
    /// The confinement that a setting calls for, or `None` while the sandbox is off.
    pub fn of(sandbox: Sandbox, root: &Path, temporary: &str) -> Option<Self> {
        (sandbox == Sandbox::Workspace).then(|| Self(vec![root.into(), temporary.into()]))
    }

    /// Runs `start` so that any process that it starts is confined, or fails without running it.
    pub fn apply<T: Send>(&self, start: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        let confined = || {
            super::system::confine_thread(&self.0).map_err(|cause| {
                io::Error::other(format!(
                    "`tools.sandbox` is `workspace`, which this system cannot enforce ({cause}); it needs Linux 6.2 \
                     or later with Landlock on, or else pass `--sandbox off`"
                ))
            })?;
            start()
        };
        std::thread::scope(|scope| scope.spawn(confined).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
