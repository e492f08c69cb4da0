//! The signals that concern a terminal. SIGTSTP is not among them: see [`super::tty::Tty::suspend`].

use std::io;

use futures_util::FutureExt;
use omp_engine::{ErrorKind, UserError};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// What a signal means for the terminal.
pub enum Signalled {
    /// The user wants the terminal and its work to end.
    Interrupted,
    /// The terminal is gone or has to go, which says nothing about its work.
    HungUp,
    Continued,
}

pub fn ended_by_signal() -> UserError {
    UserError::of(ErrorKind::Interrupted, "ended by a signal")
}

/// Listens for the signals that end or continue the process.
pub struct Signals {
    interrupt: Signal,
    quit: Signal,
    terminate: Signal,
    hangup: Signal,
    continued: Signal,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            quit: signal(SignalKind::quit())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: signal(SignalKind::hangup())?,
            continued: signal(SignalKind::from_raw(rustix::process::Signal::CONT.as_raw()))?,
        })
    }

    pub async fn next(&mut self) -> Signalled {
        tokio::select! {
            _ = self.interrupt.recv() => Signalled::Interrupted,
            _ = self.quit.recv() => Signalled::Interrupted,
            _ = self.terminate.recv() => Signalled::HungUp,
            _ = self.hangup.recv() => Signalled::HungUp,
            _ = self.continued.recv() => Signalled::Continued,
        }
    }

    /// Waits for a signal that no key can have sent.
    pub async fn ended_from_outside(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.hangup.recv() => {}
        }
    }

    /// Drops pending interrupts. While another program had the terminal, Ctrl+C and Ctrl+\ were meant for that one.
    pub async fn forget_interrupts(&mut self) {
        // The runtime hears of signals between tasks.
        tokio::task::yield_now().await;
        self.interrupt.recv().now_or_never();
        self.quit.recv().now_or_never();
    }
}
