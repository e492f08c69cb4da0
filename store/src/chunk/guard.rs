//! The one way into sled. It turns sled's panics into errors, and lets sled's threads sleep while nobody is inside.
//!
//! sled's pool has seven threads that never end, and each wakes once a second to look for work. No setting changes
//! that. But a thread that finishes a `flush_async` calls the future's waker, and ours does not return until sled is
//! wanted again.

use std::cell::Cell;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::task::{Context, Wake, Waker};

const POOL_THREADS: usize = 7;
/// A flush that is over before its waker has been set puts no thread to sleep.
const MOST_FLUSHES: usize = 100;

static POOL: Mutex<Pool> = Mutex::new(Pool { callers: 0, lulled: 0 });
static WANTED: Condvar = Condvar::new();
static STARTER: OnceLock<fn(&mut dyn FnMut())> = OnceLock::new();

thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });

/// Invariant: with a caller inside, `lulled` is 0. So no call waits for a thread that sleeps.
struct Pool {
    callers: usize,
    /// How many threads sleep, or are about to.
    lulled: usize,
}

fn pool() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The first flush starts the pool, whose threads spin until the last of them has been made. Each one that takes
/// the core from their maker costs a time slice, so `starter` is to run its argument without letting them.
pub fn start_pool_with(starter: fn(&mut dyn FnMut())) {
    STARTER.get_or_init(|| starter);
}

pub fn flush(db: &sled::Db) -> io::Result<()> {
    static FIRST: Once = Once::new();
    let (flush, mut flushed) = (|| in_sled(|| db.flush()).map(drop), None);
    if let Some(starter) = STARTER.get() {
        FIRST.call_once(|| starter(&mut || flushed = Some(flush())));
    }
    flushed.unwrap_or_else(flush)
}

/// sled panics on much of the damage that it meets. That is an error here, with no message printed.
pub fn in_sled<T>(work: impl FnOnce() -> sled::Result<T>) -> io::Result<T> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_INSIDE.get() {
                report(panic);
            }
        }));
    });

    let mut entering = pool();
    entering.callers += 1;
    if std::mem::take(&mut entering.lulled) > 0 {
        WANTED.notify_all();
    }
    drop(entering);
    IS_INSIDE.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_INSIDE.set(false);
    pool().callers -= 1;
    result.map_err(|_| io::Error::other("sled panicked"))?.map_err(original)
}

/// sled passes on an error of its threads as the text of its `Debug` form.
fn original(error: sled::Error) -> io::Error {
    let error = io::Error::from(error);
    let code = || error.to_string().split_once("Os { code: ")?.1.split(',').next()?.parse().ok();
    code().map_or(error, io::Error::from_raw_os_error)
}

/// Whether all of the pool now sleeps. `db` must have nothing to flush.
pub fn lull(db: &sled::Db) -> bool {
    let mut pool = pool();
    let waker = Waker::from(Arc::new(Sleep));
    for _ in 0..MOST_FLUSHES {
        if pool.callers == 0 && pool.lulled < POOL_THREADS {
            let flush = pin!(db.flush_async()).poll(&mut Context::from_waker(&waker));
            pool.lulled += usize::from(flush.is_pending());
        }
    }
    pool.lulled == POOL_THREADS
}

struct Sleep;

impl Wake for Sleep {
    fn wake(self: Arc<Self>) {
        drop(WANTED.wait_while(pool(), |pool| pool.lulled > 0));
    }
}
