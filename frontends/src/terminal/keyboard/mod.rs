//! What the user types and pastes, read from the terminal.
//!
//! omp decodes the bytes itself, because much depends on how they arrive: an Esc may be the first half of a key, and a
//! carriage return amid text is part of a paste. crossterm's reader hides that, and drops the keys of tmux and xterm
//! (`CSI 27;…~`) and a key's place in the Latin layout.

mod decoder;
mod keys;
#[cfg(test)]
mod tests;

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use crossterm::event::Event;
use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use futures_util::stream::{self, LocalBoxStream};
use tokio::io::Interest;
use tokio::net::unix::pipe::Receiver;
use tokio::signal::unix::{Signal, SignalKind, signal};

use decoder::Decoder;

/// How long the second half of a key or a paste may take to follow the first.
const LOCAL_GAP: Duration = Duration::from_millis(40);
const REMOTE_GAP: Duration = Duration::from_millis(150);

/// Keys, pastes, and changes of focus and size. It ends when the terminal hangs up.
pub type Events = LocalBoxStream<'static, io::Result<Event>>;

/// Starts to read the terminal's events. Nothing is read once the stream is dropped.
pub fn events() -> Events {
    let is_remote =
        ["SSH_CONNECTION", "SSH_TTY"].iter().any(|name| std::env::var_os(name).is_some());
    let reader = match Reader::open(if is_remote { REMOTE_GAP } else { LOCAL_GAP }) {
        Ok(reader) => reader,
        Err(error) => return stream::iter([Err(error)]).boxed_local(),
    };
    let next = async |mut reader: Reader| Ok(reader.next().await?.map(|event| (event, reader)));
    stream::try_unfold(reader, next).boxed_local()
}

struct Reader {
    input: RawInput,
    resizes: Signal,
    decoder: Decoder,
    gap: Duration,
}

impl Reader {
    fn open(gap: Duration) -> io::Result<Self> {
        let resizes = signal(SignalKind::window_change())?;
        Ok(Self { input: RawInput::open()?, resizes, decoder: Decoder::default(), gap })
    }

    async fn next(&mut self) -> io::Result<Option<Event>> {
        loop {
            if let Some(event) = self.decoder.next() {
                return Ok(Some(event));
            }
            let pause = self.decoder.awaits_pause().then(|| tokio::time::sleep(self.gap));
            tokio::select! {
                biased;
                _ = self.resizes.recv() => {
                    let (columns, rows) = crossterm::terminal::size()?;
                    return Ok(Some(Event::Resize(columns, rows)));
                }
                bytes = self.input.read() => match bytes? {
                    Some(bytes) => self.decoder.push(&bytes),
                    None => return Ok(None),
                },
                Some(()) = OptionFuture::from(pause) => self.decoder.pause(),
            }
        }
    }
}

/// The terminal's input, as bytes.
pub struct RawInput(Receiver);

impl RawInput {
    pub fn open() -> io::Result<Self> {
        Receiver::from_owned_fd_unchecked(io::stdin().as_fd().try_clone_to_owned()?).map(Self)
    }

    /// Waits for bytes, and returns `None` after a hang-up. It is safe to cancel.
    pub async fn read(&self) -> io::Result<Option<Vec<u8>>> {
        // The shell shares this descriptor, so it is left blocking, and asked only for what it has.
        let read_waiting = || match rustix::io::ioctl_fionread(&self.0)? {
            0 => Err(io::ErrorKind::WouldBlock.into()),
            waiting => {
                let mut bytes = vec![0; waiting as usize];
                let count = rustix::io::retry_on_intr(|| rustix::io::read(&self.0, &mut bytes))?;
                bytes.truncate(count);
                Ok(bytes)
            }
        };
        while !self.0.ready(Interest::READABLE).await?.is_read_closed() {
            match self.0.try_io(read_waiting) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                read => return read.map(Some),
            }
        }
        Ok(None)
    }
}
