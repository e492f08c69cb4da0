//! The order in which sessions were used, which the system's clock cannot tell once it has been set back.
//!
//! One small file beside the sessions holds the latest time that any of them was given. The next use gets the time of its
//! last event or, if that is not later, one millisecond more.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use omp_engine::Millis;

pub const FILE: &str = "last-used";

/// A time that is no earlier than `at`, and later than all that `file` has given before.
pub fn next(file: &Path, at: Millis) -> io::Result<Millis> {
    let file = crate::files::private_options().read(true).open(file)?;
    let mut bytes = [0; 8];
    file.read_at(&mut bytes, 0)?;
    // The first two bytes of a real time are zero for some thousand years, so others are damage.
    let latest = if bytes[..2] == [0, 0] { Millis::from_be_bytes(bytes) } else { 0 };
    let next = at.max(latest + 1);
    file.write_all_at(&next.to_be_bytes(), 0)?;
    Ok(next)
}
