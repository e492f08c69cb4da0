//! The subagents of one `task` call: their turns, their progress and their reports.

use crate::session::Services;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use omp_engine::{Outcome, Report, Seq, subagents, window};
use omp_tools::tool::artifact::{self, Artifact};
use omp_tools::tool::excerpt::{Kept, WHOLE_BYTES};
use omp_tools::{CallContext, ToolError};
use tokio::sync::{Mutex, Notify};
use tokio_util::sync::CancellationToken;

use super::child::{Child, Ended};
use super::{Agent, SubagentShared};

/// Of a report's share of the output, this much is left for what is said about it.
const FRAMING_BYTES: usize = 300;
const MIN_REPORT_BYTES: usize = 200;

/// One subagent's task.
pub(crate) struct Assignment {
    pub agent: Agent,
    pub title: String,
    pub text: String,
    /// It works in a git worktree of its own.
    pub isolated: bool,
}

/// The subagents of one `task` call.
pub(crate) struct TaskBatch<'a> {
    pub(super) context: &'a CallContext,
    pub(super) services: &'a Services,
    pub(super) shared: Arc<SubagentShared>,
    /// Stops them all.
    pub(super) stop: CancellationToken,
    /// The user gets one question at a time, since its answer may settle the next.
    pub(super) asking: Mutex<()>,
    activities: RefCell<BTreeMap<u32, String>>,
    changed: Notify,
}

impl<'a> TaskBatch<'a> {
    pub fn new(
        context: &'a CallContext,
        services: &'a Services,
        shared: Arc<SubagentShared>,
    ) -> Self {
        let (asking, activities, changed) = Default::default();
        Self {
            context,
            services,
            shared,
            stop: context.cancel.child_token(),
            asking,
            activities,
            changed,
        }
    }

    /// Runs every assignment. Each report is printed as it comes, so that a crash loses only the work that was under
    /// way.
    pub async fn run(&self, assignments: &[Assignment]) -> Result<(), ToolError> {
        let room = window::room_for_output(&self.context.state).min(WHOLE_BYTES);
        let share = (room / assignments.len()).saturating_sub(FRAMING_BYTES).max(MIN_REPORT_BYTES);
        let over = CancellationToken::new();
        let work = async {
            let _ends_showing = over.drop_guard_ref();
            let one = |(number, assignment)| self.run_one(number, assignment, share);
            join_all((1..).zip(assignments).map(one)).await
        };
        let (outcomes, ()) = tokio::join!(work, self.keep_showing(&over));
        let done = outcomes.iter().filter(|outcome| **outcome == Outcome::Succeeded).count();
        if done < outcomes.len() && outcomes.len() > 1 {
            self.context.summarize(format!("{done} of {} done", outcomes.len())).await;
        }
        match done {
            _ if self.context.cancel.is_cancelled() => Err(ToolError::cancelled(
                "[Cancelled: the subagents were stopped. What they had changed stays changed.]",
            )),
            0 => Err(ToolError::new("")),
            _ => Ok(()),
        }
    }

    async fn run_one(&self, number: u32, assignment: &Assignment, share: usize) -> Outcome {
        let depth = self.services.lineage.depth();
        let place = self.stop.run_until_cancelled(self.shared.permits[depth].acquire()).await;
        let Ended { outcome, report, remarks } = match place {
            Some(_) => Child::run(self, number, assignment).await,
            None => Ended::without_report(Outcome::Skipped, String::new()),
        };
        self.show(number, None);
        if let (Outcome::Failed, Some(why)) = (outcome, remarks.first()) {
            self.context.remark(why);
        }
        let status = match outcome {
            Outcome::Succeeded => "done",
            Outcome::Cancelled => "stopped before it was done",
            Outcome::Skipped => "not started",
            _ => "failed",
        };
        let Assignment { agent, title, .. } = assignment;
        let mut text = format!("## {number}. {title} ({}): {status}\n", agent.name);
        let masker = self.context.secrets.masker();
        let report = masker.mask(report.trim());
        if !report.is_empty() {
            let shown = &report[..report.floor_char_boundary(share)];
            let _ = writeln!(text, "{shown}");
            let _ = match (self.keep(number, &report).await, report.len() - shown.len()) {
                (Some(id), 0) => writeln!(text, "[artifact://{id}]"),
                (Some(id), more) => writeln!(text, "[{more} more bytes: read artifact://{id}]"),
                (None, 0) => Ok(()),
                (None, more) => writeln!(text, "[{more} more bytes could not be kept]"),
            };
        }
        text.extend(remarks.iter().flat_map(|remark| ["[", remark, "]\n"]));
        self.context.print_verbatim(&(text + "\n"));
        outcome
    }

    async fn keep(&self, number: u32, report: &str) -> Option<Seq> {
        let state = self.context.reporter.state().await;
        let children = subagents::children(state.call(self.context.call)?);
        let id = children.iter().find(|child| child.number == number)?.report;
        let mut artifact = Artifact::new(artifact::path(&self.context.session, id));
        artifact.push(report, true);
        (artifact.finish(true) == Kept::All).then_some(id)
    }

    pub(super) fn show(&self, number: u32, activity: Option<String>) {
        let mut activities = self.activities.borrow_mut();
        let before = match activity.clone() {
            Some(activity) => activities.insert(number, activity),
            None => activities.remove(&number),
        };
        if before != activity {
            self.changed.notify_one();
        }
    }

    /// Reports what the subagents are doing, until the call is `over`. Each update is logged, so they get rarer as they
    /// add up.
    async fn keep_showing(&self, over: &CancellationToken) {
        let mut logged = 0;
        loop {
            let due = async {
                self.changed.notified().await;
                tokio::time::sleep(Duration::from_millis(100 + logged / 128)).await;
            };
            if over.run_until_cancelled(due).await.is_none() {
                return;
            }
            let line =
                |(number, activity): (&u32, &String)| subagents::progress_line(*number, activity);
            let text: String = self.activities.borrow().iter().map(line).collect();
            logged += text.len() as u64;
            self.context
                .reporter
                .report(Report::Progressed { call: self.context.call, text })
                .await;
        }
    }
}
