//! A runner's three pipes, as one ordered stream.
//!
//! All that the runner and its children print comes raw on one pipe. Before each frame, the runner writes a mark into
//! that pipe, and the frame is read only then. So no output overtakes a frame or falls behind one.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use memchr::memmem;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::frames::Frame;
use crate::process::{self, Child, Command, Exit, Receiver, Sender, Signal};

const READ_BYTES: usize = 64 * 1024;
/// The runners keep well under this.
const MOST_FRAME_BYTES: usize = 128 << 20;

pub(super) enum Heard {
    Output(Bytes),
    Frame(Frame),
    /// After all that the runner said.
    Exited(Exit),
}

pub(super) struct Line {
    mark: Vec<u8>,
    requests: Option<Sender>,
    unsent: BytesMut,
    output: Incoming,
    frames: Incoming,
    /// The frame that a mark has announced, as far as it has come.
    announced: Option<Vec<u8>>,
    exit: Option<Exit>,
}

struct Incoming {
    pipe: Receiver,
    unread: BytesMut,
    is_open: bool,
}

impl Incoming {
    fn new(pipe: Receiver) -> Self {
        Self { pipe, unread: BytesMut::new(), is_open: true }
    }

    async fn fill(&mut self) {
        self.unread.reserve(READ_BYTES);
        self.is_open = matches!(self.pipe.read_buf(&mut self.unread).await, Ok(1..));
    }
}

impl Line {
    pub fn open<'a>(command: impl FnOnce(&str) -> Command<'a>) -> io::Result<(Child, Self)> {
        let token = format!("{:016x}", fastrand::u64(..));
        let (requests, stdin) = process::input_pipe()?;
        let ((frames, stdout), (output, stderr)) =
            (process::output_pipe()?, process::output_pipe()?);
        let child = command(&token).stdin(stdin).stdout(stdout).stderr(stderr).spawn()?;
        let line = Self {
            // No text has these two bytes, so listing the runner's arguments makes no mark.
            mark: [b"\xff", token.as_bytes(), b"\xfe"].concat(),
            requests: Some(requests),
            unsent: BytesMut::new(),
            output: Incoming::new(output),
            frames: Incoming::new(frames),
            announced: None,
            exit: None,
        };
        Ok((child, line))
    }

    /// It goes out during [`Line::next`]: a runner that is writing must never wait for us while we wait for it.
    pub fn send(&mut self, message: &Value) {
        self.unsent.extend_from_slice(format!("{message}\n").as_bytes());
    }

    /// Asks the runner to exit.
    pub fn hang_up(&mut self) {
        self.requests = None;
    }

    /// Safe to cancel.
    pub async fn next(&mut self, child: &Child) -> Heard {
        loop {
            match self.take_unread() {
                Ok(Some(heard)) => return heard,
                Ok(None) => {}
                Err(fault) => {
                    tracing::warn!("a kernel sent a bad frame: {fault}");
                    child.signal(Signal::KILL);
                    continue;
                }
            }
            if let Some(exit) = self.exit {
                return Heard::Exited(exit);
            }
            let from = if self.announced.is_some() { &mut self.frames } else { &mut self.output };
            let write = async {
                let requests = self.requests.as_mut().filter(|_| !self.unsent.is_empty())?;
                Some(requests.write_buf(&mut self.unsent).await)
            };
            tokio::select! {
                () = from.fill(), if from.is_open => {}
                Some(written) = write => if written.is_err() {
                    self.hang_up();
                },
                // The end of a pipe would not do: what the runner started may hold it open.
                exit = child.wait() => {
                    child.signal(Signal::KILL);
                    self.exit = Some(exit.unwrap_or(Exit::Code(-1)));
                    for Incoming { pipe, unread, .. } in [&mut self.output, &mut self.frames] {
                        unread.extend_from_slice(&process::read_waiting(pipe));
                    }
                }
            }
        }
    }

    fn take_unread(&mut self) -> io::Result<Option<Heard>> {
        if self.announced.is_none() {
            let unread = &mut self.output.unread;
            match before_mark(unread, &self.mark) {
                0 if unread.starts_with(&self.mark) => unread.advance(self.mark.len()),
                0 => return Ok(None),
                length => return Ok(Some(Heard::Output(unread.split_to(length).freeze()))),
            }
        }
        let (mut frame, unread) =
            (self.announced.take().unwrap_or_default(), &mut self.frames.unread);
        let end = memchr::memchr(b'\n', unread);
        frame.extend_from_slice(&unread.split_to(end.map_or(unread.len(), |end| end + 1)));
        if end.is_some() || self.exit.is_some() || frame.len() > MOST_FRAME_BYTES {
            return Ok(Some(Heard::Frame(serde_json::from_slice(&frame)?)));
        }
        self.announced = Some(frame);
        Ok(None)
    }
}

/// How many bytes come before the first mark, or before what may turn out to be one.
fn before_mark(bytes: &[u8], mark: &[u8]) -> usize {
    let unfinished = || {
        let mut starts = bytes.len().saturating_sub(mark.len())..bytes.len();
        starts.find(|&start| mark.starts_with(&bytes[start..]))
    };
    memmem::find(bytes, mark).or_else(unfinished).unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use super::before_mark;

    #[test]
    fn a_mark_that_a_read_cut_in_two_is_held_back_and_nothing_else_is() {
        let stream = b"a\xffb\xffmark\xfec";
        let given: Vec<_> =
            (0..=stream.len()).map(|read| before_mark(&stream[..read], b"\xffmark\xfe")).collect();
        assert_eq!(given, [0, 1, 1, 3, 3, 3, 3, 3, 3, 3, 3]);
    }
}
