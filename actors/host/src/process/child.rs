//! A running child, with all that it has started.

use std::time::Duration;
use std::{fmt, io};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

use super::{reaper, system};

/// The time between TERM and KILL.
const GRACE: Duration = Duration::from_secs(1);

/// A running child process. Dropping it kills the child and all that it started.
#[derive(Debug)]
pub struct Child {
    leader: Pid,
    spared: bool,
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(formatter, "exit {code}"),
            Self::Signal(number) => write!(formatter, "killed by signal {number}"),
        }
    }
}

impl Child {
    pub(super) fn new(leader: Pid) -> Self {
        Self { leader, spared: false }
    }

    pub fn id(&self) -> i32 {
        self.leader.as_raw_pid()
    }

    /// How the child itself ended, if it has. What it started may still run.
    pub fn try_wait(&self) -> io::Result<Option<Exit>> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        Ok(rustix::process::waitid(WaitId::Pid(self.leader), options)?.and_then(|status| {
            status.exit_status().map(Exit::Code).or(status.terminating_signal().map(Exit::Signal))
        }))
    }

    /// Waits for the child itself to end. It is safe to cancel, and to call again.
    pub async fn wait(&self) -> io::Result<Exit> {
        let mut changes = signal(SignalKind::child())?;
        loop {
            if let Some(exit) = self.try_wait()? {
                return Ok(exit);
            }
            changes.recv().await;
        }
    }

    /// Signals the child and all that it started, once each.
    pub fn signal(&self, signal: Signal) {
        let _ = rustix::process::kill_process_group(self.leader, signal);
        for (member, _) in system::members(&[self.leader]) {
            if rustix::process::getpgid(Some(member)).is_ok_and(|group| group != self.leader) {
                let _ = rustix::process::kill_process(member, signal);
            }
        }
    }

    /// TERM to all and, if any is left after a second, KILL.
    pub async fn terminate(&self) {
        for signal in [Signal::TERM, Signal::KILL] {
            self.signal(signal);
            let gone = async {
                while !system::members(&[self.leader]).is_empty() {
                    sleep(Duration::from_millis(10)).await;
                }
            };
            if timeout(GRACE, gone).await.is_ok() {
                return;
            }
        }
    }

    /// Lets whatever is still running go on until omp ends.
    pub fn spare(mut self) {
        self.spared = true;
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.spared {
            self.signal(Signal::KILL);
        }
        reaper::release(self.leader);
    }
}
