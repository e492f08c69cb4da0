//! The commands of a session that go on in the background.
//!
//! Invariant: a job's output is in its artifact, and only its last part in memory. Its end is reported exactly once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use omp_engine::jobs::{JobEnd, JobId};
use omp_engine::{CallId, Report};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::running::{Ending, Running};
use crate::tool::output::Output;
use crate::{CallContext, Reporter, ToolError};

const MAX_RUNNING: usize = 32;
/// Of the output that goes with the news of a job's end.
const LAST_BYTES: usize = 2000;

/// A session's background commands.
#[derive(Default)]
pub struct Jobs {
    running: Mutex<BTreeMap<JobId, Arc<Live>>>,
    /// The calls whose command the user has sent to the background.
    detached: watch::Sender<BTreeSet<CallId>>,
}

/// A job that is still running.
pub(super) struct Live {
    id: JobId,
    /// With how many of its bytes the model has had.
    output: Mutex<(Output, u64)>,
    pub stop: CancellationToken,
    /// Once the session has the report.
    pub ended: CancellationToken,
}

impl Jobs {
    pub fn detach(&self, call: CallId) {
        self.detached.send_modify(|calls| _ = calls.insert(call));
    }

    /// Returns when the user sends the call to the background, if there is room for a job.
    pub(super) async fn detached(&self, call: CallId) {
        let wanted = |calls: &BTreeSet<CallId>| calls.contains(&call) && self.check_room().is_ok();
        let _ = self.detached.subscribe().wait_for(wanted).await;
    }

    pub(super) fn check_room(&self) -> Result<(), ToolError> {
        if self.running.lock().len() < MAX_RUNNING {
            return Ok(());
        }
        Err(ToolError::new(format!(
            "The command was not run: {MAX_RUNNING} jobs run already. Stop one first."
        )))
    }

    pub(super) fn get(&self, id: JobId) -> Option<Arc<Live>> {
        self.running.lock().get(&id).cloned()
    }

    pub(super) async fn adopt(
        self: &Arc<Self>,
        command: String,
        running: Running,
        limit: Option<Duration>,
        context: &CallContext,
    ) -> Result<JobId, ToolError> {
        let (call, reporter) = (context.call, context.reporter.clone());
        self.detached.send_modify(|calls| _ = calls.remove(&call));
        reporter.report(Report::JobStarted { call, command }).await;
        let id =
            reporter.state().await.running_jobs().find(|job| job.call == call).map(|job| job.id);
        let id = id.ok_or_else(|| ToolError::cancelled("[Cancelled: the command was stopped.]"))?;
        // With no room for an excerpt, all of the output goes to the artifact.
        let output =
            Mutex::new((Output::new(&context.session, id, 0, context.secrets.masker()), 0));
        let (stop, ended) = Default::default();
        let live = Arc::new(Live { id, output, stop, ended });
        self.running.lock().insert(id, live.clone());
        let jobs = self.clone();
        tokio::task::spawn_local(async move {
            let _ends = live.ended.drop_guard_ref();
            live.watch(running, limit, &reporter).await;
            jobs.running.lock().remove(&id);
        });
        Ok(id)
    }

    pub async fn stop_all(&self) {
        let running: Vec<_> = self.running.lock().values().cloned().collect();
        for job in &running {
            job.stop.cancel();
        }
        join_all(running.iter().map(|job| job.ended.cancelled())).await;
    }
}

impl Live {
    async fn watch(
        self: &Arc<Self>,
        mut running: Running,
        limit: Option<Duration>,
        reporter: &Reporter,
    ) {
        let print = async |bytes: &[u8]| {
            self.output.lock().0.print(bytes);
            tokio::task::consume_budget().await;
        };
        let ending = running.follow(&self.stop, limit, &print).await;
        running.finish(&print).await;
        let finished = |status: String| JobEnd::Finished { status };
        let end = match ending {
            Ok(Ending::Cancelled) => JobEnd::Stopped,
            // It ended as it was being stopped, and a result would start a turn.
            _ if self.stop.is_cancelled() => JobEnd::Stopped,
            Ok(ending) => finished(ending.to_string()),
            Err(error) => finished(format!("omp lost track of it ({error})")),
        };
        self.output.lock().0.settle_all();
        self.flush();
        // The list and this task hold it. Anybody else is waiting for it, and will pass the output on.
        let output =
            if Arc::strong_count(self) > 2 { String::new() } else { self.unread(LAST_BYTES) };
        reporter.report(Report::JobEnded { job: self.id, end, output }).await;
    }

    /// The last of what the model has not had. From now on, it has.
    pub fn unread(&self, max_bytes: usize) -> String {
        let (output, read) = &mut *self.output.lock();
        let (text, total) = output.since(*read, max_bytes);
        let skipped = total - std::mem::replace(read, total) - text.len() as u64;
        after_gap(skipped, &text, self.id)
    }

    /// Brings the artifact up to date.
    pub fn flush(&self) {
        self.output.lock().0.since(0, 0);
    }
}

/// The end of a job's output, after a note of how much comes before it.
pub(super) fn after_gap(skipped: u64, text: &str, job: JobId) -> String {
    match skipped {
        0 => text.to_owned(),
        _ => format!("[{skipped} earlier bytes: read artifact://{job}]\n{text}"),
    }
}
