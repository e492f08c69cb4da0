//! `--mode rpc`: the session's own protocol, on stdin and stdout.

use std::pin::pin;

use omp_actors::session::Session;
use omp_engine::{ErrorKind, UserError};
use tokio::io::{BufReader, stdin, stdout};

use crate::interruptions::Interruptions;
use crate::output::CliResult;

/// Serves the session until stdin has ended and the session has come to rest, or until a signal or a `stop`.
pub async fn run(session: &Session) -> CliResult {
    let mut interruptions = Interruptions::listen()?;
    let mut served = pin!(session.serve(BufReader::with_capacity(1 << 16, stdin()), stdout()));
    tokio::select! {
        ending = &mut served => return Ok(ending??),
        () = session.close_requested() => {}
        () = interruptions.next() => {}
    }
    // The client still hears how its turn ended, unless a second signal says not to wait.
    tokio::select! {
        _ = async { tokio::join!(session.close(), served) } => {}
        () = interruptions.next() => {}
    }
    Err(UserError::of(ErrorKind::Interrupted, "interrupted").into())
}
