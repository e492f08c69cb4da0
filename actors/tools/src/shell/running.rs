//! A shell command from its start to its end, for a call or for a job.

use std::time::Duration;
use std::{fmt, io};

use omp_host::awake;
use omp_host::process::{self, Child, Exit, Receiver};
use tokio::io::AsyncReadExt;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

/// How long output may still come after the shell has ended, as from `> >(tee log)`.
const LINGER: Duration = Duration::from_millis(200);
const CHUNK_BYTES: usize = 64 * 1024;

/// A shell command's process, and the pipe of its output.
pub(super) struct Running {
    pub child: Child,
    pub output: Receiver,
}

/// How a shell command ended.
pub(super) enum Ending {
    Exited(Exit),
    Cancelled,
    TimedOut(Duration),
}

impl fmt::Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(exit) => exit.fmt(formatter),
            Self::Cancelled => formatter.write_str("cancelled"),
            Self::TimedOut(limit) => write!(formatter, "timed out after {} s", limit.as_secs()),
        }
    }
}

impl Running {
    /// Prints its output until it ends, or is ended. Dropped halfway, it loses nothing, and can be called again.
    pub async fn follow(
        &mut self,
        cancel: &CancellationToken,
        limit: Option<Duration>,
        print: &impl AsyncFn(&[u8]),
    ) -> io::Result<Ending> {
        let (Self { child, output }, limit) = (self, limit.unwrap_or(Duration::MAX));
        let ending = async {
            let ending = tokio::select! {
                biased;
                exit = child.wait() => return exit.map(Ending::Exited),
                () = cancel.cancelled() => Ending::Cancelled,
                () = awake::sleep(limit) => Ending::TimedOut(limit),
            };
            child.terminate().await;
            Ok(ending)
        };
        let copy_then_wait = async {
            copy(output, print).await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            ending = ending => ending,
            never = copy_then_wait => never,
        }
    }

    /// Prints the rest. What the command left running may hold the pipe open for ever.
    pub async fn finish(self, print: &impl AsyncFn(&[u8])) {
        let Self { child, mut output } = self;
        child.spare();
        tokio::select! {
            biased;
            () = sleep(LINGER) => print(&process::read_waiting(&output)).await,
            () = copy(&mut output, print) => return,
        }
        // Closing the pipe would kill it at its next print. The pause keeps a flood from costing omp a core.
        tokio::spawn(async move {
            let mut chunk = vec![0; CHUNK_BYTES];
            while let Ok(1..) = output.read(&mut chunk).await {
                sleep(Duration::from_millis(10)).await;
            }
        });
    }
}

async fn copy(output: &mut Receiver, print: &impl AsyncFn(&[u8])) {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    while let Ok(1..) = output.read_buf(&mut chunk).await {
        print(&chunk).await;
        chunk.clear();
    }
}
