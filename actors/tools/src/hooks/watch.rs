//! The hooks that watch the log. Each hears of its events in order, once they are on disk, and holds nothing up.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use omp_engine::{Event, Record, State};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::manifest::Moment;
use super::{Hook, Hooks};
use crate::Reporter;

const MAX_WAITING: usize = 256;
/// How long the end of a session waits for its watchers.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

struct QueuedEvent {
    hook: Arc<Hook>,
    moment: Moment,
    record: Record,
    /// The call that the event is about.
    tool: Option<String>,
}

struct Watcher {
    jobs: mpsc::Sender<QueuedEvent>,
    task: JoinHandle<Option<()>>,
    stop: DropGuard,
}

/// The tasks that run the hooks which watch the log, one for each hook.
pub struct Watchers {
    hooks: Arc<Hooks>,
    reporter: Reporter,
    /// By manifest.
    running: HashMap<PathBuf, Watcher>,
}

impl Watchers {
    pub fn new(hooks: Arc<Hooks>, reporter: Reporter) -> Self {
        Self { hooks, reporter, running: HashMap::new() }
    }

    /// Queues these records for the hooks that watch them. `state` already holds them.
    pub fn show(&mut self, records: &[Record], state: &State) {
        // A session that is only opened logs nothing, not even the end of a turn that a crash cut off.
        if !self.hooks.is_loaded() {
            return;
        }
        for record in records {
            let Some(moment) = Moment::of(&record.event) else { continue };
            if record.event == Event::Compacted {
                self.hooks.note_compaction();
            }
            for hook in self.hooks.at(moment) {
                let call = json!(record)["call"].as_u64().and_then(|id| state.call(id));
                let tool = call.map(|call| call.name.clone());
                if call.is_none_or(|call| {
                    call.profile().names(&call.name).any(|name| hook.manifest.covers(name))
                }) {
                    self.queue(
                        QueuedEvent { hook, moment, record: record.clone(), tool },
                        &state.id,
                    );
                }
            }
        }
    }

    /// Waits for the hooks to catch up, and says whether there were any. One that takes too long is stopped.
    pub fn finish(&mut self) -> impl Future<Output = bool> + use<> {
        let (hooks, reporter) = (self.hooks.clone(), self.reporter.clone());
        let watchers = std::mem::take(&mut self.running).into_iter().map(
            |(path, Watcher { jobs, task, stop })| async move {
                drop(jobs);
                let is_late = tokio::time::timeout(SHUTDOWN_TIMEOUT, task).await.is_err();
                drop(stop);
                let seconds = SHUTDOWN_TIMEOUT.as_secs();
                is_late.then(|| {
                    format!(
                        "the hook {} was stopped {seconds} s after the session's end",
                        path.display()
                    )
                })
            },
        );
        async move {
            let ends = join_all(watchers).await;
            reporter.warn_once(ends.iter().flatten().cloned()).await;
            hooks.end_session(&reporter).await || !ends.is_empty()
        }
    }

    fn queue(&mut self, job: QueuedEvent, session: &str) {
        let path = job.hook.origin.path.clone();
        let (hooks, reporter) = (self.hooks.clone(), self.reporter.clone());
        let start = || Watcher::start(hooks.clone(), reporter.clone(), session.to_owned());
        if self.running.entry(path.clone()).or_insert_with(start).jobs.try_send(job).is_err() {
            let warning = format!(
                "the hook {} is {MAX_WAITING} events behind, and misses some",
                path.display()
            );
            tokio::task::spawn_local(async move { reporter.warn_once([warning]).await });
        }
    }
}

impl Watcher {
    fn start(hooks: Arc<Hooks>, reporter: Reporter, session: String) -> Self {
        let (jobs, mut waiting) = mpsc::channel(MAX_WAITING);
        let stop = CancellationToken::new();
        let task = tokio::task::spawn_local(stop.clone().run_until_cancelled_owned(async move {
            while let Some(QueuedEvent { hook, moment, record, tool }) = waiting.recv().await {
                reporter.until_committed(record.seq).await;
                let mut input = json!(record);
                if let Some(tool) = tool {
                    input["tool"] = tool.into();
                }
                let _ = hooks.ask(&hook, moment, input, &[], &session, &reporter).await;
            }
        }));
        Self { jobs, task, stop: stop.drop_guard() }
    }
}
