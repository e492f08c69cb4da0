//! The `job` tool.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use omp_engine::approval::ToolTier;
use omp_engine::jobs::{Job, JobId};
use omp_engine::{Caller, ToolKind};
use omp_host::files::disk;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::jobs::{Jobs, MAX_JOB_OUTPUT_BYTES};
use crate::tool::arguments::timeout_in_seconds;
use crate::tool::artifact;
use crate::{CallContext, Tool, ToolError};

const DEFAULT_SECONDS: u64 = 60;

/// The `job` tool.
pub struct JobControl(pub Arc<Jobs>);

/// List background jobs, read one's new output, wait for its end, or stop it.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    id: Option<JobId>,
    /// Seconds to wait: 60 by default.
    #[serde(default)]
    timeout: u64,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    List,
    Read,
    Wait,
    #[serde(alias = "cancel", alias = "kill")]
    Stop,
}

impl Tool for JobControl {
    const NAME: &'static str = "job";
    const KIND: ToolKind = ToolKind::Jobs;
    const SUBJECT: &'static [&'static str] = &["{action}"];
    const COMPANION: Option<&'static str> = Some("bash");
    const TIER: ToolTier = ToolTier::Read;
    type Args = Args;

    fn understand(&self, fields: &mut Map<String, Value>) {
        timeout_in_seconds(fields);
    }

    fn brief(&self) -> Option<String> {
        Some("background commands".into())
    }

    async fn run(
        &self,
        Args { action, id, timeout }: Args,
        context: &CallContext,
    ) -> Result<(), ToolError> {
        let caller = context.state.call(context.call).map(|call| call.caller);
        let by_user = matches!(caller, Some(Caller::User { .. }));
        let known = || context.state.jobs.iter().filter(|job| by_user || !job.private);
        if action == Action::List {
            context.print_verbatim(&listing(known()));
            return Ok(());
        }
        let id = known()
            .map(|job| job.id)
            .find(|known| Some(*known) == id)
            .ok_or_else(|| format!("Give the `id` of a job.\n{}", listing(known())))?;
        let live = self.0.get(id);
        if let Some(live) = live.as_ref().filter(|_| action != Action::Read) {
            if action == Action::Stop {
                live.stop.cancel();
            }
            let seconds = if timeout == 0 { DEFAULT_SECONDS } else { timeout };
            let ended =
                omp_host::awake::timeout(Duration::from_secs(seconds), live.ended.cancelled());
            context.cancel.run_until_cancelled(ended).await;
        }
        context.print_verbatim(&match live {
            // The user's look takes nothing from the model.
            Some(live) if !by_user => live.unread(MAX_JOB_OUTPUT_BYTES),
            live => {
                if let Some(live) = &live {
                    live.flush();
                }
                last_of(&artifact::path(&context.session, id), id).unwrap_or_default()
            }
        });
        let state = context.reporter.state().await;
        let status = state.job(id).map_or("over", Job::status);
        context.conclude(&format!("[Job {id}: {status}]"), status).await;
        if context.cancel.is_cancelled() { Err(ToolError::cancelled("")) } else { Ok(()) }
    }

    async fn close(&self) {
        self.0.stop_all().await;
    }
}

fn listing<'a>(jobs: impl Iterator<Item = &'a Job>) -> String {
    let lines: String =
        jobs.map(|job| format!("{}: `{}`, {}\n", job.id, job.title, job.status())).collect();
    if lines.is_empty() { "There are no jobs.".into() } else { lines }
}

/// The end of the output of a job that is over.
pub(super) fn last_of(artifact: &Path, id: JobId) -> io::Result<String> {
    let (skipped, end) = disk::read_end(File::open(artifact)?, MAX_JOB_OUTPUT_BYTES as u64)?;
    Ok(super::jobs::after_gap(skipped, &end, id))
}
