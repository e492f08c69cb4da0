//! Where a log stops making sense, and why.

use std::ops::RangeInclusive;

use omp_engine::{FORMAT_VERSION, Seq, UserError};

/// The place where a log can be read no further. Every event before `seq` can be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the log of session {session} stops before event {seq}: {cause}")]
pub struct Damage {
    pub session: String,
    pub seq: Seq,
    pub cause: Cause,
}

/// What is wrong with a log. Files are named from the session's folder.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// The end of the newest chunk is gone, and with it events that had been on disk.
    #[error("{file} is cut short, and {}", name_lost(lost))]
    TornTail { file: String, lost: RangeInclusive<Seq> },
    #[error("{file} is damaged")]
    Corrupt { file: String },
    #[error("{file} is missing")]
    Missing { file: String },
    /// The bytes may be sound.
    #[error("{file} cannot be read: {reason}")]
    Unreadable { file: String, reason: String },
    #[error("it is in log format {format}, and this omp reads format {FORMAT_VERSION}")]
    NewerFormat { format: u32 },
}

impl Damage {
    /// Whether only the end is missing, as after a crash, and all that came before is whole.
    pub fn is_torn_tail(&self) -> bool {
        self.seq > 1 && matches!(self.cause, Cause::TornTail { .. })
    }
}

impl From<Damage> for UserError {
    fn from(damage: Damage) -> Self {
        let (session, last) = (&damage.session, damage.seq.saturating_sub(1));
        let hint = match damage.cause {
            Cause::NewerFormat { format } => return newer_format(session, format),
            Cause::Unreadable { .. } => "put that right and try again; nothing was changed".into(),
            _ if last == 0 => "restore the session's folder from a backup, or start anew".into(),
            Cause::TornTail { .. } => format!("`omp --resume {session}` goes on from there"),
            Cause::Corrupt { .. } | Cause::Missing { .. } => {
                format!("`omp fork {session} --at {last}` goes on from there in a new session")
            }
        };
        Self::new(damage.to_string()).hint(hint)
    }
}

pub(crate) fn newer_format(session: &str, format: u32) -> UserError {
    let cause = Cause::NewerFormat { format };
    UserError::new(format!("a newer omp wrote session {session}: {cause}"))
        .hint("upgrade omp to open it")
}

pub(crate) fn name_lost(lost: &RangeInclusive<Seq>) -> String {
    match (lost.start(), lost.end()) {
        (first, last) if first == last => format!("event {first} is lost"),
        (first, last) => format!("events {first} to {last} are lost"),
    }
}
