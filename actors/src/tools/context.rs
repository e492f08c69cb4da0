//! What a running call can reach.

use std::path::PathBuf;
use std::sync::Arc;

use omp_engine::{CallId, Display, Report};
use tokio_util::sync::CancellationToken;

use crate::{CallResult, Environment, Reporter};

#[non_exhaustive]
pub struct CallContext {
    pub call: CallId,
    pub environment: Arc<Environment>,
    /// The session's own folder.
    pub session: PathBuf,
    pub cancel: CancellationToken,
    pub reporter: Reporter,
}

impl CallContext {
    /// Adds to what the caller receives. The bytes need not end at a character's end.
    pub async fn print(&self, bytes: impl AsRef<[u8]>) {
        let text = String::from_utf8_lossy(bytes.as_ref()).into_owned();
        self.reporter.report(Report::Printed { call: self.call, text }).await;
    }

    pub async fn display(&self, display: Display) {
        self.reporter.report(Report::Displayed { call: self.call, display }).await;
    }

    /// Runs another tool, through the gate.
    pub async fn call(&self, name: String, arguments: String) -> Option<CallResult> {
        self.reporter.call(self.call, name, arguments).await
    }
}
