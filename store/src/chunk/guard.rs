//! The one way into sled, which turns its panics into errors.

use std::cell::Cell;
use std::io;
use std::panic::{self, AssertUnwindSafe};

thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });

/// Runs a call into sled. sled panics on much of the damage that it meets, and here that is an error.
pub fn in_sled<T>(work: impl FnOnce() -> sled::Result<T>) -> io::Result<T> {
    IS_INSIDE.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_INSIDE.set(false);
    result.map_err(|_| io::Error::other("sled panicked"))?.map_err(original)
}

/// Installs a panic hook that prints nothing for a panic that the store reports as an error. A program calls it once.
pub fn silence_caught_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !IS_INSIDE.get() {
            report(panic);
        }
    }));
}

/// The system's own error. sled passes on an error of its threads as the text of its `Debug` form.
fn original(error: sled::Error) -> io::Error {
    let error = io::Error::from(error);
    let code = || error.to_string().split_once("Os { code: ")?.1.split(',').next()?.parse().ok();
    code().map_or(error, io::Error::from_raw_os_error)
}
