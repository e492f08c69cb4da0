//! The signals that ask a headless run to stop.

use std::io;

use futures_util::future::OptionFuture;
use omp_host::process;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Listens for SIGINT, SIGTERM and SIGHUP.
pub struct Interruptions {
    interrupt: Signal,
    terminate: Signal,
    /// Absent under `nohup`, since listening would undo that.
    hangup: Option<Signal>,
}

impl Interruptions {
    pub fn listen() -> io::Result<Self> {
        let obeys_hangup = !process::is_ignored(process::Signal::HUP);
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: obeys_hangup.then(|| signal(SignalKind::hangup())).transpose()?,
        })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
            Some(_) = OptionFuture::from(self.hangup.as_mut().map(Signal::recv)) => {}
        }
    }
}
