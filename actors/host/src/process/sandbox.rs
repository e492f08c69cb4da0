//! `tools.sandbox`: where shell commands and kernels may write.
//!
//! Landlock binds the thread that asks for it, and all that the thread starts. So a confined child is started from a
//! thread of its own, and omp itself stays free.

use std::io;
use std::path::PathBuf;

/// The folders in which a child may write.
#[derive(Clone, Debug)]
pub struct Confinement(pub(super) Vec<PathBuf>);

impl Confinement {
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

/// Whether a process may be in a sandbox that this one is outside of.
///
/// Landlock needs the flag `no_new_privs`, which every descendant inherits and none can clear. A process that cannot be
/// looked at counts as sandboxed, since it may have handed its work to a child and exited. Where omp has the flag too, as
/// in some containers, it tells nothing.
pub fn may_be_sandboxed(pid: i32) -> bool {
    let has_flag = |process: &str| {
        let status = std::fs::read(format!("/proc/{process}/status")).ok()?;
        let mut lines = status.split(|byte| *byte == b'\n');
        Some(lines.find_map(|line| line.strip_prefix(b"NoNewPrivs:"))?.trim_ascii() != b"0")
    };
    has_flag("self") == Some(false) && has_flag(&pid.to_string()) != Some(false)
}
