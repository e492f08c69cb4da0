//! The terminal's end of a `!` command: it gives the command the keyboard and the screen, if it turns out to want them.
//!
//! The session runs the command in a pseudo-terminal, and connects to a socket of ours. It writes nothing there unless
//! the command waits for the keyboard. Then it writes the pseudo-terminal's path and a line break, and from there on
//! the socket carries the command's output one way and the keys the other.

use std::io;
use std::os::unix::fs::PermissionsExt;

use omp_engine::UserError;
use rustix::fs::{Mode, OFlags};
use rustix::termios::{tcgetwinsize, tcsetwinsize};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};

use super::keyboard::RawInput;
use super::tty;

const NAME: &str = "keyboard";

/// A socket for the session to connect to, in a folder that only the user can enter.
pub struct Invitation {
    folder: TempDir,
    listener: UnixListener,
}

/// A command that waits for the keyboard.
pub struct Handover {
    stream: BufReader<UnixStream>,
    device: String,
}

impl Invitation {
    pub fn new() -> io::Result<Self> {
        let private = std::fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("omp-").permissions(private).tempdir()?;
        Ok(Self { listener: UnixListener::bind(folder.path().join(NAME))?, folder })
    }

    pub fn path(&self) -> String {
        self.folder.path().join(NAME).display().to_string()
    }

    /// Waits until the command wants the keyboard. `None` means that it has ended without.
    pub async fn wanted(self) -> Option<Handover> {
        let mut stream = BufReader::new(self.listener.accept().await.ok()?.0);
        drop(self);
        let mut line = String::new();
        stream.read_line(&mut line).await.ok()?;
        Some(Handover { device: line.strip_suffix('\n')?.to_owned(), stream })
    }
}

impl Handover {
    /// Joins the terminal to the command until that ends.
    pub async fn run(self) -> Result<(), UserError> {
        let relayed = async {
            crossterm::terminal::enable_raw_mode()?;
            self.relay().await
        };
        let relayed = relayed.await.and(crossterm::terminal::disable_raw_mode());
        relayed.map_err(|error| UserError::new(format!("the command lost the terminal: {error}")))
    }

    async fn relay(self) -> io::Result<()> {
        let Self { stream, device } = self;
        let (output, mut keys) = tokio::io::split(stream);
        let show = async {
            let (mut output, mut last) = (BufReader::new(output), b'\n');
            // Keys that the command never read make its end a reset.
            while let Ok(bytes @ [.., end]) = output.fill_buf().await {
                tty::write(bytes)?;
                last = *end;
                let count = bytes.len();
                output.consume(count);
            }
            tty::write(if last == b'\n' { b"" } else { b"\r\n" })
        };
        let type_keys = async {
            let input = RawInput::open()?;
            while let Some(bytes) = input.read().await? {
                let _ = keys.write_all(&bytes).await;
            }
            Ok(())
        };
        let follow_size = async {
            let mut resizes = signal(SignalKind::window_change())?;
            loop {
                let _ = copy_size(&device);
                resizes.recv().await;
            }
        };
        tokio::select! {
            shown = show => shown,
            typed = type_keys => typed,
            failed = follow_size => failed,
        }
    }
}

fn copy_size(device: &str) -> rustix::io::Result<()> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    tcsetwinsize(rustix::fs::open(device, flags, Mode::empty())?, tcgetwinsize(io::stdout())?)
}
