//! The terminal's modes: taken while omp draws, and given back however it stops.

use std::io::{self, IsTerminal, Write};
use std::panic::PanicHookInfo;
use std::sync::mpsc::{self, Receiver};

use crossterm::terminal;
use omp_engine::UserError;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{Signal, kill_current_process_group};
use rustix::termios::{LocalModes, tcgetattr, tcgetwinsize};

/// Bracketed paste, focus reports, unambiguous keys (so that Shift+Enter differs from Enter) as xterm and tmux offer them
/// and as kitty does, and the title saved. The terminal is never asked which it has, since that would take a round trip.
/// One that lacks them may take the two for keys as a change of style and as "restore the cursor", so the cursor is
/// saved before them and the style reset after.
const TAKE: &str = "\x1b[?2004h\x1b[?1004h\x1b7\x1b[>4;2m\x1b[>5u\x1b[0m\x1b[22;2t";
/// The reverse, after ending whatever a frame might have left unfinished.
const GIVE_BACK: &str =
    "\x1b[?2026l\x1b[?25h\x1b[23;2t\x1b7\x1b[<u\x1b[>4m\x1b[0m\x1b[?1004l\x1b[?2004l";
const MAX_PANICS: usize = 16;

/// The size of a window, in cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

/// Whether both standard input and standard output are a terminal.
pub fn is_present() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Whether the terminal cannot move its cursor, as the shell inside Emacs cannot.
pub fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|term| term == "dumb")
}

/// The error for a terminal that cannot be read or written.
pub fn unusable(error: io::Error) -> UserError {
    UserError::new(format!("cannot use the terminal: {error}")).hint("`omp -p` runs without one")
}

/// The terminal in raw mode. Dropping it restores the terminal, during a panic too.
pub struct Tty {
    taken: bool,
    /// An actor's panic fails only its own job, so the report waits until it cannot tear the screen.
    panics: Receiver<String>,
}

impl Tty {
    pub fn open() -> io::Result<Self> {
        if is_dumb() {
            return Err(io::Error::other("TERM is `dumb`, so it cannot move its cursor"));
        }
        let (reports, panics) = mpsc::sync_channel(MAX_PANICS);
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic: &PanicHookInfo| {
            let report = format!("omp {panic}\n{}", backtrace());
            if let Err(mpsc::TrySendError::Disconnected(_)) = reports.try_send(report) {
                usual(panic);
            }
        }));
        let mut tty = Self { taken: false, panics };
        tty.take()?;
        Ok(tty)
    }

    /// Sets the modes that omp draws in. Input that is already waiting stays there.
    pub fn take(&mut self) -> io::Result<()> {
        self.give_back();
        terminal::enable_raw_mode()?;
        self.taken = true;
        self.write(TAKE)
    }

    /// Whether omp's modes are in force. They are not once a shell has taken the terminal back, as it does when omp is
    /// stopped from outside.
    pub fn is_raw(&self) -> bool {
        tcgetattr(io::stdin()).is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ECHO))
    }

    /// Restores the terminal's modes.
    pub fn give_back(&mut self) {
        if std::mem::take(&mut self.taken) {
            // These fail only if the terminal is gone.
            let _ = self.write(GIVE_BACK);
            let _ = terminal::disable_raw_mode();
        }
    }

    /// Stops omp as Ctrl+Z does, and returns after `fg`. Nothing in omp may listen for SIGTSTP: that would take its
    /// stopping away for good.
    pub fn suspend(&mut self) -> io::Result<()> {
        self.give_back();
        kill_current_process_group(Signal::TSTP)?;
        self.take()
    }

    /// Writes the text in one piece, where `Stdout` would split a frame at its last line break.
    pub fn write(&self, text: &str) -> io::Result<()> {
        write(text.as_bytes())
    }

    pub fn size(&self) -> Size {
        match tcgetwinsize(io::stdout()) {
            Ok(size) if size.ws_col > 0 && size.ws_row > 0 => {
                Size { columns: size.ws_col.into(), rows: size.ws_row.into() }
            }
            _ => Size { columns: 80, rows: 24 },
        }
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        self.give_back();
        for report in self.panics.try_iter() {
            let _ = write!(io::stderr(), "\n\x1b[J{report}");
        }
    }
}

/// Writes bytes to the terminal at once.
pub fn write(bytes: &[u8]) -> io::Result<()> {
    Unbuffered.write_all(bytes)
}

fn backtrace() -> String {
    let trace = std::backtrace::Backtrace::capture();
    let captured = trace.status() == std::backtrace::BacktraceStatus::Captured;
    if captured { trace.to_string() } else { String::new() }
}

struct Unbuffered;

impl Write for Unbuffered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let stdout = io::stdout();
        // An earlier program may have left the terminal non-blocking.
        loop {
            match rustix::io::write(&stdout, bytes) {
                Err(Errno::AGAIN) => poll(&mut [PollFd::new(&stdout, PollFlags::OUT)], None)?,
                written => return Ok(written?),
            };
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
