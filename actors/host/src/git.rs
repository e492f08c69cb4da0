//! The one place where omp starts git on its own account.
//!
//! A [`command`] is short work that a thread waits for. It ends with its pipes, and is not killed with omp, which could
//! leave a lock in the user's repository. Work that may take long is [`long_running`], and known to the reaper.
//!
//! Invariant: git runs no hook and no file monitor, since a downloaded folder may bring its own `.git`.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::{ChildStdin, Command};

use bstr::ByteSlice;

use crate::{Workspace, process};

const NO_HOOKS: [&str; 4] = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];

/// A git command for [`exchange`], which runs in `folder` with only these variables, and fetches nothing.
pub fn command(
    program: &Path,
    folder: &Path,
    variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
) -> Command {
    let mut git = process::short_lived(program, folder, variables);
    // A partial clone would fetch what it lacks, with a command of its own choice.
    git.args(NO_HOOKS).env("GIT_ALLOW_PROTOCOL", "none");
    git
}

/// A git command with the workspace's variables, which cannot outlive omp.
pub fn long_running(workspace: &Workspace) -> process::Command<'_> {
    process::Command::new("git", workspace).args(NO_HOOKS)
}

/// A command from `new`, with every filter turned off. Git runs a file's filter to compare it with the index.
pub fn without_filters(new: impl Fn() -> Command) -> io::Result<Command> {
    let keys = exchange(new().args(["config", "--list", "--name-only", "-z"]), |_| Ok(()))?;
    let mut git = new();
    // A filter's name need not be UTF-8.
    for key in keys.split_str("\0").filter(|key| key.starts_with(b"filter.")) {
        git.arg(OsString::from_vec([b"--config-env=", key, b"=NOTHING"].concat()));
    }
    git.env("NOTHING", "");
    Ok(git)
}

/// Runs git to its end while `feed` writes its stdin, and returns its output.
pub fn exchange(
    git: &mut Command,
    feed: impl FnOnce(&mut BufWriter<ChildStdin>) -> io::Result<()> + Send,
) -> io::Result<Vec<u8>> {
    let mut child = git.spawn()?;
    let mut input = BufWriter::new(child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?);
    let (output, fed) = std::thread::scope(|scope| {
        let feeding = scope.spawn(move || feed(&mut input).and_then(|()| input.flush()));
        (child.wait_with_output(), feeding.join())
    });
    let output = output?;
    if !output.status.success() {
        let complaint = output.stderr.split_str("\n").next().unwrap_or_default();
        return Err(io::Error::other(format!("git failed ({})", complaint.as_bstr())));
    }
    fed.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    Ok(output.stdout)
}
