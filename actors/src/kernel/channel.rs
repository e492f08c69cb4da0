//! A runner's three pipes: our requests, its frames and its output.

use std::io;

use bytes::BytesMut;
use omp_host::process::{self, Child, Command, Exit, Pipes, Receiver, Sender, Signal};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::output_merger::{OutputMerger, RunnerEvent};

const READ_BYTES: usize = 64 * 1024;

/// Our ends of a runner's pipes.
pub(super) struct Channel {
    requests: Option<Sender>,
    unsent: BytesMut,
    output: Incoming,
    frames: Incoming,
    merger: OutputMerger,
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

impl Channel {
    pub fn open<'a>(command: impl FnOnce(&str) -> Command<'a>) -> io::Result<(Child, Self)> {
        let token = format!("{:016x}", fastrand::u64(..));
        let (child, Pipes { stdin, stdout, stderr }) = command(&token).spawn_piped()?;
        let channel = Self {
            requests: Some(stdin),
            unsent: BytesMut::new(),
            output: Incoming { pipe: stderr, is_open: true },
            frames: Incoming { pipe: stdout, is_open: true },
            merger: OutputMerger::new(&token),
        };
        Ok((child, channel))
    }

    /// Queues a message, which goes out during [`Channel::next`]: a runner that is writing must never wait for us while
    /// we wait for it.
    pub fn send(&mut self, message: &Value) {
        self.unsent.extend_from_slice(format!("{message}\n").as_bytes());
    }

    /// Asks the runner to exit.
    pub fn close_stdin(&mut self) {
        self.requests = None;
    }

    /// Waits for the runner's next event. It is safe to cancel.
    pub async fn next(&mut self, child: &Child) -> RunnerEvent {
        loop {
            match self.merger.take() {
                Ok(Some(event)) => return event,
                Ok(None) => {}
                Err(fault) => {
                    tracing::warn!("a kernel sent a bad frame: {fault}");
                    child.signal(Signal::KILL);
                    continue;
                }
            }
            let (from, unread) = if self.merger.awaits_frame() {
                (&mut self.frames, &mut self.merger.frames)
            } else {
                (&mut self.output, &mut self.merger.output)
            };
            let write = async {
                let requests = self.requests.as_mut().filter(|_| !self.unsent.is_empty())?;
                Some(requests.write_buf(&mut self.unsent).await)
            };
            tokio::select! {
                () = from.fill(unread), if from.is_open => {}
                Some(written) = write => if written.is_err() {
                    self.close_stdin();
                },
                // The end of a pipe would not do: what the runner started may hold it open.
                exit = child.wait() => {
                    child.signal(Signal::KILL);
                    self.merger.exit = Some(exit.unwrap_or(Exit::Code(-1)));
                    self.merger.output.extend(process::read_waiting(&self.output.pipe));
                    self.merger.frames.extend(process::read_waiting(&self.frames.pipe));
                }
            }
        }
    }
}
