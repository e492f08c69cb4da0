//! A runner's three pipes: our requests, its frames and its output.

use std::io;

use bytes::BytesMut;
use omp_host::process::{self, Child, Command, Exit, Receiver, Sender, Signal};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::output_merger::{OutputMerger, RunnerEvent};

const READ_BYTES: usize = 64 * 1024;

pub(super) struct Line {
    requests: Option<Sender>,
    unsent: BytesMut,
    output: Incoming,
    frames: Incoming,
    output_merger: OutputMerger,
}

struct Incoming {
    pipe: Receiver,
    is_open: bool,
}

impl Incoming {
    async fn fill(&mut self, unread: &mut BytesMut) {
        unread.reserve(READ_BYTES);
        self.is_open = matches!(self.pipe.read_buf(unread).await, Ok(1..));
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
            requests: Some(requests),
            unsent: BytesMut::new(),
            output: Incoming { pipe: output, is_open: true },
            frames: Incoming { pipe: frames, is_open: true },
            output_merger: OutputMerger::new(&token),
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
    pub async fn next(&mut self, child: &Child) -> RunnerEvent {
        loop {
            match self.output_merger.take() {
                Ok(Some(heard)) => return heard,
                Ok(None) => {}
                Err(fault) => {
                    tracing::warn!("a kernel sent a bad frame: {fault}");
                    child.signal(Signal::KILL);
                    continue;
                }
            }
            let (from, unread) = match self.output_merger.awaits_frame() {
                true => (&mut self.frames, &mut self.output_merger.frames),
                false => (&mut self.output, &mut self.output_merger.output),
            };
            let write = async {
                let requests = self.requests.as_mut().filter(|_| !self.unsent.is_empty())?;
                Some(requests.write_buf(&mut self.unsent).await)
            };
            tokio::select! {
                () = from.fill(unread), if from.is_open => {}
                Some(written) = write => if written.is_err() {
                    self.hang_up();
                },
                // The end of a pipe would not do: what the runner started may hold it open.
                exit = child.wait() => {
                    child.signal(Signal::KILL);
                    self.output_merger.exit = Some(exit.unwrap_or(Exit::Code(-1)));
                    self.output_merger.output.extend(process::read_waiting(&self.output.pipe));
                    self.output_merger.frames.extend(process::read_waiting(&self.frames.pipe));
                }
            }
        }
    }
}
