//! The limit on open files, which is 256 on a Mac and so too low for many subagents.
//!
//! Invariant: a [`Command`](super::Command) runs under the limit that omp was started with, since an old program may
//! fail on a high descriptor or close every possible one.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// On macOS the terminal is read with `select`, which takes no descriptor from 1024 on.
const WANTED: u64 = if cfg!(target_os = "macos") { 1024 } else { 8192 };

static ORIGINAL: OnceLock<Rlimit> = OnceLock::new();

/// Raises this process's soft limit, as far as the hard limit allows. It never lowers it.
pub fn raise_open_file_limit() {
    let original = *ORIGINAL.get_or_init(|| getrlimit(Resource::Nofile));
    let wanted = original.maximum.map_or(WANTED, |maximum| maximum.min(WANTED));
    if original.current.is_some_and(|current| current < wanted) {
        // If this fails, so will whatever needs the descriptors, with an error that says so.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..original });
    }
}

/// Gives a new child the original limit back. It neither allocates nor locks.
pub(super) fn restore_limit() -> rustix::io::Result<()> {
    ORIGINAL.get().map_or(Ok(()), |original| setrlimit(Resource::Nofile, *original))
}
