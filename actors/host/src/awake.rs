//! Time limits that count only the time in which omp runs.
//!
//! The system's timers go on while a process is stopped, as by Ctrl-Z or a frozen container. A plain one would ring as
//! omp wakes, before it has seen that the work was done long ago.

use std::time::Duration;

/// A wait is made in this many pieces, so that a stop of any length uses up only one of them.
const SLICES: u32 = 20;

/// The time ran out before the work was done.
#[derive(Debug)]
pub struct TimedOut;

/// Waits for this much of the time in which omp runs.
pub async fn sleep(span: Duration) {
    for _ in 0..SLICES {
        tokio::time::sleep(span / SLICES).await;
    }
}

/// Gives up on `work` once omp has run for `limit`.
pub async fn timeout<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, TimedOut> {
    tokio::select! {
        biased;
        done = work => Ok(done),
        () = sleep(limit) => Err(TimedOut),
    }
}
