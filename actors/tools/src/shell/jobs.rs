//! The commands and subagents of a session that go on in the background.
//!
//! Invariant: a job's output is in its artifact, and only its last part in memory. Its end is reported exactly once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use futures_util::future::join_all;
use omp_engine::jobs::{JobEnd, JobId};
use omp_engine::{CallId, Report};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::typing::Keyboard;
use crate::tool::artifact;
use crate::tool::output::Output;
use crate::{CallContext, Reporter, ToolError};

const MAX_RUNNING: usize = 32;
/// The most of a job's output that the model is given at once.
pub const MAX_JOB_OUTPUT_BYTES: usize = 16_000;

/// A session's work in the background.
pub struct Jobs {
    /// A job that ends between turns starts one.
    wakes_session: bool,
    running: Mutex<BTreeMap<JobId, Arc<Live>>>,
    /// The calls whose command the user has sent to the background.
    detached: watch::Sender<BTreeSet<CallId>>,
}

/// What a call says of the work that it leaves running.
pub struct NewJob {
    /// The command, or what else names the work.
    pub title: String,
    /// The user sent it to the background, and the model did not ask for that.
    pub is_detached: bool,
    /// How much of its last output goes with the news of its end.
    pub news_bytes: usize,
}

/// A job that is still running.
pub struct Live {
    id: JobId,
    /// With how many of its bytes the model has had.
    output: Mutex<(Output, u64)>,
    pub stop: CancellationToken,
    /// Once the session has the report.
    pub(super) ended: CancellationToken,
    /// It has one if it has a terminal.
    pub(super) keyboard: OnceLock<Keyboard>,
    /// Changes whenever its command prints.
    pub(super) printed: watch::Sender<()>,
}

impl Jobs {
    pub fn new(wakes_session: bool) -> Self {
        Self { wakes_session, running: Mutex::default(), detached: watch::Sender::default() }
    }

    pub fn detach(&self, call: CallId) {
        self.detached.send_modify(|calls| _ = calls.insert(call));
    }

    /// Returns when the user sends the call to the background, if there is room for a job.
    pub async fn detached(&self, call: CallId) {
        let wanted = |calls: &BTreeSet<CallId>| calls.contains(&call) && self.check_room().is_ok();
        let _ = self.detached.subscribe().wait_for(wanted).await;
    }

    /// Fails if no more jobs may run.
    pub fn check_room(&self) -> Result<(), ToolError> {
        if self.running.lock().len() < MAX_RUNNING {
            return Ok(());
        }
        Err(ToolError::new(format!(
            "Nothing was run: {MAX_RUNNING} jobs run already. Stop one first."
        )))
    }

    pub(super) fn get(&self, id: JobId) -> Option<Arc<Live>> {
        self.running.lock().get(&id).cloned()
    }

    /// Has `work` go on as a job, and ends the call's output by saying so. The work must end soon after the job's
    /// `stop` is cancelled.
    pub async fn adopt(
        self: &Arc<Self>,
        NewJob { title, is_detached, news_bytes }: NewJob,
        context: &CallContext,
        work: impl AsyncFnOnce(&Live) -> JobEnd + 'static,
    ) -> Result<(), ToolError> {
        let (call, reporter) = (context.call, context.reporter.clone());
        self.detached.send_modify(|calls| _ = calls.remove(&call));
        reporter.report(Report::JobStarted { call, command: title }).await;
        let id =
            reporter.state().await.running_jobs().find(|job| job.call == call).map(|job| job.id);
        let id = id.ok_or_else(|| ToolError::cancelled("[Cancelled: the command was stopped.]"))?;
        // With no room for an excerpt, all of the output goes to the artifact.
        let output =
            Mutex::new((Output::new(&context.session, id, 0, context.secrets.masker()), 0));
        let (stop, ended, keyboard, printed) = Default::default();
        let live = Arc::new(Live { id, output, stop, ended, keyboard, printed });
        self.running.lock().insert(id, live.clone());
        let (jobs, file) = (self.clone(), artifact::path(&context.session, id));
        tokio::task::spawn_local(async move {
            let _ends = live.ended.drop_guard_ref();
            let end = work(&*live).await;
            live.output.lock().0.settle_all();
            live.flush();
            artifact::sync(file).await;
            live.report_end(end, news_bytes, &reporter).await;
            jobs.running.lock().remove(&id);
        });
        let how =
            if is_detached { "The user sent this command to the background" } else { "Started" };
        let then = if self.wakes_session {
            "You will be told when it ends"
        } else {
            "It is stopped when you give your final reply, so wait for it if you need its result"
        };
        context.conclude(&format!("[{how} as job {id}. {then}.]"), "in the background").await;
        Ok(())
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
    /// Adds what a command has printed to the job's output.
    pub(super) fn print(&self, bytes: &[u8]) {
        self.output.lock().0.print(bytes);
        self.printed.send_replace(());
    }

    /// Adds a text to the job's output, and writes it to the artifact at once, so that a crash does not lose it.
    pub fn print_verbatim(&self, text: &str) {
        self.output.lock().0.print_verbatim(text);
        self.flush();
    }

    async fn report_end(self: &Arc<Self>, end: JobEnd, news_bytes: usize, reporter: &Reporter) {
        // It may have ended as it was being stopped, and a result would start a turn.
        let end = if self.stop.is_cancelled() { JobEnd::Stopped } else { end };
        // The list and this task hold it. Anybody else is waiting for it, and will pass the output on.
        let output =
            if Arc::strong_count(self) > 2 { String::new() } else { self.unread(news_bytes) };
        reporter.report(Report::JobEnded { job: self.id, end, output }).await;
    }

    /// The last of what the model has not had. From now on, it has.
    pub(super) fn unread(&self, max_bytes: usize) -> String {
        let (output, read) = &mut *self.output.lock();
        let (text, total) = output.since(*read, max_bytes);
        let skipped = total - std::mem::replace(read, total) - text.len() as u64;
        after_gap(skipped, &text, self.id)
    }

    /// Brings the artifact up to date.
    pub(super) fn flush(&self) {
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
