//! A command that the user runs from a terminal, and that gets that terminal if it turns out to need it.
//!
//! No list could say which commands need a keyboard, so the kernel is left to tell. The command runs as a background job
//! of a pseudo-terminal, where reading it or changing its modes stops a job. Only then is the job put in the foreground,
//! and the pseudo-terminal joined to the user's own through a socket.

use std::cell::{Cell, RefCell};
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use omp_engine::UserError;
use omp_engine::request::TerminalOffer;
use omp_host::process::{self, Command, Receiver, Sender};
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio_util::sync::CancellationToken;

use super::full_screen::FullScreenFilter;
use super::running::{Ending, Running};

/// Runs `$1` as a background job, prints a line if that stops, and then follows it in the foreground. Opening `$2` makes
/// it the controlling terminal. Ctrl+Z is ignored, as there is no prompt to go back to; `follow` calls itself because a
/// job that stops anyway would end a loop.
const SUPERVISOR: &str = r#": <>"$2"
follow() { status=$?; kill -0 $! 2>/dev/null || exit $status; echo; fg >/dev/null; follow; }
set -m
(trap '' TSTP; exec "$0" -c -- "$1" bash) >&0 2>&0 &
wait $! 2>/dev/null
follow"#;

/// A pager would take the terminal for output that omp shows anyway.
const PAGERS: [&str; 3] = ["PAGER", "GIT_PAGER", "GH_PAGER"];
/// An offer whose call is stopped before it starts is never claimed.
const MAX_OFFERS: usize = 32;
/// The most output that is kept for a terminal that does not have it yet.
const MAX_UNSHOWN_BYTES: usize = 128 << 10;
/// How long a terminal that takes no output holds the command up.
const MAX_STALL: Duration = Duration::from_secs(5);

/// The terminals that have been offered to commands which have not started yet.
#[derive(Default)]
pub struct Terminals(Mutex<Vec<Offer>>);

/// A terminal that waits for its command.
pub(super) struct Offer {
    command: String,
    terminal: TerminalOffer,
    stream: UnixStream,
}

impl Terminals {
    /// Connects to a terminal, and keeps it for the user's next run of this command.
    pub async fn offer(&self, command: String, terminal: TerminalOffer) -> Result<(), UserError> {
        let stream = UnixStream::connect(&terminal.socket).await.map_err(|error| {
            UserError::new(format!("cannot reach the terminal at {}: {error}", terminal.socket))
        })?;
        let mut offers = self.0.lock();
        offers.insert(0, Offer { command, terminal, stream });
        offers.truncate(MAX_OFFERS);
        Ok(())
    }

    pub(super) fn claim(&self, command: &str) -> Option<Offer> {
        let mut offers = self.0.lock();
        let index = offers.iter().position(|offer| offer.command == command)?;
        Some(offers.remove(index))
    }
}

impl Offer {
    /// Starts the command in a pseudo-terminal. `command` is `bash`, without arguments.
    pub fn start(self, command: Command, bash: &Path) -> io::Result<(Running, Attended)> {
        let TerminalOffer { term, columns, rows, .. } = self.terminal;
        let (master, slave, device) = open_pseudo_terminal()?;
        tcsetwinsize(
            &slave,
            Winsize { ws_col: columns, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 },
        )?;
        let (stops, their_stops) = process::output_pipe()?;
        let child = command
            .args(["-c", SUPERVISOR])
            .args([bash])
            .args([&self.command, &device])
            .variables(PAGERS.map(|name| (name, "cat")))
            .variables([("TERM", term)])
            .stdin(slave.try_clone()?)
            .stdout(their_stops)
            .stderr(slave)
            .spawn()?;
        let attended = Attended {
            keys: Sender::from_owned_fd_unchecked(master.try_clone()?)?,
            stream: self.stream,
            device,
            stops: stops.into(),
            has_terminal: Cell::new(false),
            unshown: RefCell::default(),
            filter: RefCell::default(),
        };
        Ok((Running { child, output: Receiver::from_owned_fd_unchecked(master)? }, attended))
    }
}

/// Opens a pseudo-terminal, and returns our end, the program's end and that end's path.
pub(super) fn open_pseudo_terminal() -> io::Result<(OwnedFd, OwnedFd, String)> {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC)?;
    pty::grantpt(&master)?;
    pty::unlockpt(&master)?;
    let device = pty::ptsname(&master, Vec::new())?;
    let slave =
        rustix::fs::open(&device, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::ioctl_fionbio(&master, true)?;
    Ok((master, slave, device.to_string_lossy().into_owned()))
}

/// The link between a running command and the user's terminal.
pub(super) struct Attended {
    keys: Sender,
    stream: UnixStream,
    device: String,
    /// It has a byte once the command has stopped for the keyboard.
    stops: tokio::sync::Mutex<Receiver>,
    has_terminal: Cell<bool>,
    unshown: RefCell<Vec<u8>>,
    filter: RefCell<FullScreenFilter>,
}

impl Attended {
    /// Takes the command's next output, and returns the part of it that belongs in the log.
    pub fn receive(&self, bytes: &[u8]) -> Vec<u8> {
        let mut unshown = self.unshown.borrow_mut();
        unshown.extend_from_slice(bytes);
        if !self.has_terminal.get() && unshown.len() > MAX_UNSHOWN_BYTES {
            unshown.drain(..MAX_UNSHOWN_BYTES / 2);
        }
        self.filter.borrow_mut().push(bytes)
    }

    /// Sends the output so far to the terminal, if the command has that. It is safe to cancel.
    pub async fn show(&self) {
        while self.has_terminal.get() && !self.unshown.borrow().is_empty() {
            let waited = tokio::time::timeout(MAX_STALL, self.stream.writable()).await;
            let mut unshown = self.unshown.borrow_mut();
            match self.stream.try_write(&unshown) {
                Ok(count) => drop(unshown.drain(..count)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock && waited.is_ok() => {}
                Err(_) => unshown.clear(),
            }
        }
    }

    /// Returns once the command waits for the keyboard, and never if it does not.
    pub async fn wants_keyboard(&self) -> &Self {
        if self.stops.lock().await.read_u8().await.is_err() {
            std::future::pending::<()>().await;
        }
        self
    }

    /// Gives the command the terminal, and follows it without a time limit. It is stopped if the terminal goes away.
    pub async fn hand_over(
        &self,
        running: &mut Running,
        cancel: &CancellationToken,
        print: &impl AsyncFn(&[u8]),
    ) -> io::Result<Ending> {
        self.unshown.borrow_mut().splice(..0, format!("{}\n", self.device).into_bytes());
        self.has_terminal.set(true);
        tokio::select! {
            ending = running.follow(cancel, None, print) => ending,
            _ = self.pass_keys() => {
                running.child.terminate().await;
                Ok(Ending::Cancelled)
            }
        }
    }

    async fn pass_keys(&self) -> io::Result<()> {
        self.show().await;
        let mut buffer = [0; 4096];
        loop {
            self.stream.readable().await?;
            let mut keys = match self.stream.try_read(&mut buffer) {
                Ok(0) => return Ok(()),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
                read => &buffer[..read?],
            };
            while !keys.is_empty() {
                self.keys.writable().await?;
                match self.keys.try_write(keys) {
                    Ok(count) => keys = &keys[count..],
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    // The command has just ended.
                    Err(_) => break,
                }
            }
        }
    }
}
