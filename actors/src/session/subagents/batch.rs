//! The subagents of one `task` call: their turns, their progress and their reports.
//!
//! Invariant: a batch borrows nothing from its call, so it can go on as a job at any moment.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use omp_engine::subagents::Activity;
use omp_engine::{CallId, Display, Outcome, Report, Seq, State};
use omp_host::{Secrets, Workspace};
use omp_tools::tool::artifact::{self, Artifact};
use omp_tools::tool::excerpt::Kept;
use omp_tools::{CallContext, Reporter};
use tokio::sync::{Mutex, Notify};
use tokio_util::sync::CancellationToken;

use super::child::{Child, Ended};
use super::{Agent, SubagentShared};
use crate::session::Services;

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

/// What subagents need of their call's [`CallContext`], which they may outlive.
pub(super) struct TaskContext {
    pub call: CallId,
    pub workspace: Arc<Workspace>,
    pub secrets: Secrets,
    pub session: PathBuf,
    pub reporter: Reporter,
    pub state: State,
}

impl TaskContext {
    pub async fn display(&self, display: Display) {
        self.reporter.report(Report::Displayed { call: self.call, display }).await;
    }
}

/// What the model is told of one subagent's end.
pub(super) struct Account {
    pub outcome: Outcome,
    pub text: String,
    /// Why it failed, if it did.
    pub failure: Option<String>,
}

/// What the subagents of one `task` call share.
pub(crate) struct TaskBatch {
    pub(super) context: TaskContext,
    pub(super) services: Arc<Services>,
    pub(super) shared: Arc<SubagentShared>,
    /// Stops them all.
    pub(super) stop: CancellationToken,
    /// The user gets one question at a time, since its answer may settle the next.
    pub(super) asking: Mutex<()>,
    /// What they have cost together.
    pub(super) dollars: Cell<f64>,
    /// The worktrees whose work has not been handed over yet.
    pub(super) open_worktrees: RefCell<BTreeSet<PathBuf>>,
    /// How many bytes of output each subagent may take.
    pub(super) share: Cell<usize>,
    activities: RefCell<BTreeMap<u32, Activity>>,
    changed: Notify,
}

impl TaskBatch {
    pub fn new(call: &CallContext, services: Arc<Services>, shared: Arc<SubagentShared>) -> Self {
        let context = TaskContext {
            call: call.call,
            workspace: call.workspace.clone(),
            secrets: call.secrets.clone(),
            session: call.session.clone(),
            reporter: call.reporter.clone(),
            state: call.state.clone(),
        };
        Self {
            context,
            services,
            shared,
            stop: CancellationToken::new(),
            asking: Mutex::default(),
            dollars: Cell::default(),
            open_worktrees: RefCell::default(),
            share: Cell::default(),
            activities: RefCell::default(),
            changed: Notify::new(),
        }
    }

    /// Runs one assignment, once there is a place for it.
    pub(super) async fn run_one(self: Rc<Self>, number: u32, assignment: Assignment) -> Account {
        let depth = self.services.lineage.depth();
        let place = self.stop.run_until_cancelled(self.shared.permits[depth].acquire()).await;
        let Ended { outcome, report, remarks } = match place {
            Some(_) => Child::run(&self, number, &assignment).await,
            None => Ended::without_report(Outcome::Skipped, String::new()),
        };
        self.show(number, None);
        let status = match outcome {
            Outcome::Succeeded => "done",
            Outcome::Cancelled => "stopped before it was done",
            Outcome::Skipped => "not started",
            _ => "failed",
        };
        let Assignment { agent, title, .. } = &assignment;
        let mut text = format!("## {number}. {title} ({}): {status}\n", agent.name);
        let masker = self.context.secrets.masker();
        let report = masker.mask(report.trim());
        if !report.is_empty() {
            let room = self.share.get().saturating_sub(FRAMING_BYTES).max(MIN_REPORT_BYTES);
            let shown = &report[..report.floor_char_boundary(room)];
            let _ = writeln!(text, "{shown}");
            let more = report.len() - shown.len();
            let _ = match (self.keep(number, &report, more > 0).await, more) {
                (Some(id), 0) => writeln!(text, "[artifact://{id}]"),
                (Some(id), more) => writeln!(text, "[{more} more bytes: read artifact://{id}]"),
                (None, 0) => Ok(()),
                (None, more) => writeln!(text, "[{more} more bytes could not be kept]"),
            };
        }
        text.extend(remarks.iter().flat_map(|remark| ["[", remark, "]\n"]));
        let failure = remarks.into_iter().next().filter(|_| outcome == Outcome::Failed);
        Account { outcome, text: text + "\n", failure }
    }

    /// Writes a report to its artifact, and returns the id of that. The log has the whole of one that is not cut.
    async fn keep(&self, number: u32, report: &str, is_cut: bool) -> Option<Seq> {
        let state = self.context.reporter.state().await;
        let children = state.subagents_of(self.context.call);
        let id = children.iter().find(|child| child.number == number)?.report;
        let path = artifact::path(&self.context.session, id);
        let mut artifact = Artifact::new(path.clone());
        artifact.push(report, true);
        let kept = artifact.finish(true);
        if is_cut {
            artifact::sync(path).await;
        }
        (kept == Kept::All).then_some(id)
    }

    pub(super) fn show(&self, number: u32, activity: Option<Activity>) {
        let mut activities = self.activities.borrow_mut();
        let before = match activity.clone() {
            Some(activity) => activities.insert(number, activity),
            None => activities.remove(&number),
        };
        if before != activity {
            self.changed.notify_one();
        }
    }

    /// Reports what the subagents are doing, until it is dropped. Each update is logged, so they get rarer as they add
    /// up.
    pub(super) async fn keep_showing(self: Rc<Self>) {
        let mut logged = 0;
        loop {
            self.changed.notified().await;
            tokio::time::sleep(Duration::from_millis(100 + logged / 4)).await;
            let activities: Vec<_> = self.activities.borrow().values().cloned().collect();
            logged += activities.len() as u64;
            let report = Report::SubagentsProgressed { call: self.context.call, activities };
            self.context.reporter.report(report).await;
        }
    }
}
