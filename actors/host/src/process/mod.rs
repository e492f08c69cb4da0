//! Child processes, on Linux and macOS.
//!
//! A [`Command`] starts a [`Child`] as the leader of a session of its own. So it has no terminal to take keys from, and
//! all that it starts can be found and signalled, also in other process groups.
//!
//! Invariants: a child is known to the reaper before its program runs. It is left a zombie until its session is empty,
//! so an id that omp signals is never one that the system has given to another process.

mod child;
mod command;
mod open_files;
mod reaper;
mod sandbox;
mod system;

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;

pub use child::{Child, Exit};
pub use command::{Command, Pipes, find_program};
pub use open_files::raise_open_file_limit;
pub use rustix::process::Signal;
pub use sandbox::may_be_sandboxed;
pub use system::{OPENER, is_ignored};
pub use tokio::net::unix::pipe::{Receiver, Sender};

/// A command of the standard library, for short work that a thread waits for. It has only these variables, and pipes
/// for its streams. A group of its own keeps Ctrl+C from it, and the reaper does not hear of it.
pub fn short_lived(
    program: &Path,
    folder: &Path,
    variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
) -> std::process::Command {
    let mut command = std::process::Command::new(program);
    command.env_clear().envs(variables).current_dir(folder).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Makes a pipe, and returns our end and the end for [`Command::stdout`] or [`Command::stderr`].
pub fn output_pipe() -> io::Result<(Receiver, OwnedFd)> {
    let (ours, theirs) = io::pipe()?;
    Ok((Receiver::from_owned_fd(ours.into())?, theirs.into()))
}

/// As [`output_pipe`], but the program finds a terminal of this width at its end, and so prints in colour.
pub fn output_terminal(columns: u16) -> io::Result<(Receiver, OwnedFd)> {
    use rustix::fs::{Mode, OFlags};
    use rustix::{pty, termios};

    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let ours = rustix::fs::open("/dev/ptmx", flags, Mode::empty())?;
    rustix::io::ioctl_fionbio(&ours, true)?;
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
    let mut modes = termios::tcgetattr(&theirs)?;
    modes.make_raw();
    // A program that reads keys from its output's terminal gets the end of input, and does not wait.
    modes.special_codes[termios::SpecialCodeIndex::VMIN] = 0;
    termios::tcsetattr(&theirs, termios::OptionalActions::Now, &modes)?;
    let size = termios::Winsize { ws_col: columns, ws_row: 24, ws_xpixel: 0, ws_ypixel: 0 };
    termios::tcsetwinsize(&theirs, size)?;
    Ok((Receiver::from_owned_fd_unchecked(ours)?, theirs))
}

/// Makes a pipe, and returns our end and the end for [`Command::stdin`].
pub fn input_pipe() -> io::Result<(Sender, OwnedFd)> {
    let (theirs, ours) = io::pipe()?;
    Ok((Sender::from_owned_fd(ours.into())?, theirs.into()))
}

/// What the pipe holds at this moment, whether or not the runtime has heard of it.
pub fn read_waiting(pipe: &Receiver) -> Vec<u8> {
    let mut bytes = vec![0; rustix::io::ioctl_fionread(pipe).unwrap_or(0) as usize];
    let read = rustix::io::read(pipe, &mut bytes).unwrap_or(0);
    bytes.truncate(read);
    bytes
}

#[cfg(test)]
mod tests;
