//! How long to wait for a server that has gone quiet.

use std::time::Duration;

use omp_engine::{Failure, FailureKind};
use omp_host::Config;
use omp_host::settings::Setting;
use tokio::time::Instant;

use super::settings::{FIRST_EVENT_TIMEOUT, IDLE_TIMEOUT};

/// Pings stretch the idle time by this factor, and no further.
const WITH_PINGS: u32 = 2;
/// The clock is looked at this often, so that a gap shows when omp was suspended.
const TICK: Duration = Duration::from_millis(200);

/// The deadlines of one reply: for its first event, and for a silence within it.
pub(super) struct StreamTimeouts {
    first_event: Duration,
    idle: Duration,
    progress: usize,
    pub progressed_at: Instant,
    data_at: Instant,
    ticked_at: Instant,
}

impl StreamTimeouts {
    pub fn new(config: &Config) -> Self {
        let span = |setting: &Setting<u32>| match config.get(setting) {
            0 => Duration::from_secs(u32::MAX.into()),
            seconds => Duration::from_secs(seconds.into()),
        };
        let now = Instant::now();
        Self {
            first_event: span(&FIRST_EVENT_TIMEOUT),
            idle: span(&IDLE_TIMEOUT),
            progress: 0,
            progressed_at: now,
            data_at: now,
            ticked_at: now,
        }
    }

    /// Notes that data came just before the last [`Self::tick`].
    pub fn record_data(&mut self, progress: usize) {
        self.data_at = self.ticked_at;
        if std::mem::replace(&mut self.progress, progress) != progress {
            self.progressed_at = self.data_at;
        }
    }

    /// When [`Self::tick`] is next due.
    pub fn next_tick(&self) -> Instant {
        self.deadline().min(self.ticked_at + TICK)
    }

    /// The time now. Any time in which omp was not listening is taken off the server's silence.
    pub fn tick(&mut self) -> Instant {
        let now = Instant::now();
        let absence = (now - self.ticked_at).saturating_sub(TICK);
        if absence > TICK {
            self.progressed_at = now.min(self.progressed_at + absence);
            self.data_at = now.min(self.data_at + absence);
        }
        self.ticked_at = now;
        now
    }

    pub fn deadline(&self) -> Instant {
        match self.progress {
            0 => self.progressed_at + self.first_event,
            _ => (self.data_at + self.idle).min(self.progressed_at + self.idle * WITH_PINGS),
        }
    }

    pub fn exhausted(&self) -> Failure {
        let (what, span, setting) = match self.progress {
            0 => ("the reply did not begin within", self.first_event, FIRST_EVENT_TIMEOUT.key),
            _ => ("the reply stalled for", self.idle, IDLE_TIMEOUT.key),
        };
        Failure::new(FailureKind::Transient, format!("{what} {} s (`{setting}`)", span.as_secs()))
    }
}
