//! Waiting for conditions, never for time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub(crate) const DEADLINE: Duration = Duration::from_secs(60);
const BETWEEN_LOOKS: Duration = Duration::from_millis(5);

pub(crate) fn poll<T>(limit: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match look() {
            None if start.elapsed() < limit => std::thread::sleep(BETWEEN_LOOKS),
            found => return found,
        }
    }
}

#[track_caller]
pub fn wait_for<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    let Some(found) = poll(DEADLINE, look) else { panic!("waited in vain for {what}") };
    found
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Holds a scripted reply at one point until the test opens it.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    reached: Arc<AtomicBool>,
    open: Arc<AtomicBool>,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn open(&self) {
        self.open.store(true, Ordering::SeqCst);
    }

    /// Returns once all that comes before the gate has been sent. omp may not have read it yet.
    #[track_caller]
    pub fn wait_until_reached(&self) {
        wait_until("the reply to reach its gate", || self.reached.load(Ordering::SeqCst));
    }

    /// The server's side: says that it has arrived, and whether it may go on.
    pub(crate) fn knock(&self) -> bool {
        self.reached.store(true, Ordering::SeqCst);
        self.open.load(Ordering::SeqCst)
    }
}
