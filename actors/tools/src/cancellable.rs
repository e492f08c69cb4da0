//! A reader that heeds a cancellation.

use std::io::{self, Read};

use tokio_util::sync::CancellationToken;

/// Ends the reading of even one huge file soon after a cancellation.
pub struct Cancellable<'a, Source> {
    pub source: Source,
    pub cancel: &'a CancellationToken,
}

impl<Source: Read> Read for Cancellable<'_, Source> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.cancel.is_cancelled() {
            Err(io::Error::other("cancelled"))
        } else {
            self.source.read(buffer)
        }
    }
}
