//! A batch of subagents from its start to its end, for a call or for a job.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use omp_engine::jobs::JobEnd;
use omp_engine::{Outcome, window};
use omp_tools::shell::{Jobs, Live, MAX_JOB_OUTPUT_BYTES, NewJob};
use omp_tools::tool::excerpt::WHOLE_BYTES;
use omp_tools::{CallContext, ToolError};
use scopeguard::ScopeGuard;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::batch::Account;
use super::{Assignment, TaskBatch, worktree};
use crate::supervised::{PANICKED, catch_panic};

/// How long the subagents of a job that was stopped have to end by themselves.
const GRACE: Duration = Duration::from_secs(8);

/// The subagents of one `task` call, at work. They make progress only while they are followed.
pub(super) struct Running {
    batch: Rc<TaskBatch>,
    title: String,
    accounts: FuturesUnordered<LocalBoxFuture<'static, Account>>,
    total: usize,
    succeeded: usize,
    _ends_showing: DropGuard,
}

impl Running {
    pub fn start(batch: TaskBatch, assignments: Vec<Assignment>) -> Self {
        omp_host::process::raise_open_file_limit();
        let batch = Rc::new(batch);
        let total = assignments.len();
        batch.share.set(window::room_for_output(&batch.context.state).min(WHOLE_BYTES) / total);
        let titles: Vec<_> = assignments.iter().map(|it| it.title.as_str()).collect();
        let title = format!("task: {}", titles.join("; "));
        let run = |(number, assignment)| batch.clone().run_one(number, assignment).boxed_local();
        let accounts = (1..).zip(assignments).map(run).collect();
        let over = CancellationToken::new();
        actix::spawn(over.clone().run_until_cancelled_owned(batch.clone().keep_showing()));
        Self { batch, title, accounts, total, succeeded: 0, _ends_showing: over.drop_guard() }
    }

    /// Waits for the subagents, unless the user sends them to the background. Each report is printed as it comes, so
    /// that a crash loses only the work that was under way.
    pub async fn wait(mut self, jobs: &Arc<Jobs>, context: &CallContext) -> Result<(), ToolError> {
        // The executor abandons a call that does not stop in time.
        let names_worktrees = scopeguard::guard(self.batch.clone(), |batch| {
            context.print_verbatim(&abandoned_worktrees(&batch));
        });
        let print = |account: Account| {
            if let Some(why) = account.failure {
                context.remark(why);
            }
            context.print_verbatim(&account.text);
        };
        tokio::select! {
            biased;
            () = self.follow(&context.cancel, print) => {}
            () = jobs.detached(context.call) => {
                ScopeGuard::into_inner(names_worktrees);
                return self.leave(true, jobs, context).await;
            }
        }
        if self.succeeded < self.total && self.total > 1 {
            context.summarize(self.tally()).await;
        }
        match self.succeeded {
            _ if context.cancel.is_cancelled() => Err(ToolError::cancelled(
                "[Cancelled: the subagents were stopped. What they had changed stays changed.]",
            )),
            0 => Err(ToolError::new("")),
            _ => Ok(()),
        }
    }

    /// Lets the subagents go on as a job, whose output is their reports.
    pub async fn leave(
        self,
        is_detached: bool,
        jobs: &Arc<Jobs>,
        context: &CallContext,
    ) -> Result<(), ToolError> {
        self.batch.share.set(self.batch.share.get().min(MAX_JOB_OUTPUT_BYTES / self.total));
        let job =
            NewJob { title: self.title.clone(), is_detached, news_bytes: MAX_JOB_OUTPUT_BYTES };
        jobs.adopt(job, context, async move |job: &Live| self.watch(job).await).await
    }

    async fn watch(mut self, job: &Live) -> JobEnd {
        let print = |account: Account| job.print_verbatim(&account.text);
        let overdue = async {
            job.stop.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        let has_panicked = tokio::select! {
            followed = catch_panic(self.follow(&job.stop, print)) => followed.is_none(),
            () = overdue => false,
        };
        job.print_verbatim(&abandoned_worktrees(&self.batch));
        JobEnd::Finished { status: if has_panicked { PANICKED.into() } else { self.tally() } }
    }

    /// Hands on each subagent's account until all have ended. Dropped halfway, it loses nothing.
    async fn follow(&mut self, cancel: &CancellationToken, print: impl Fn(Account)) {
        loop {
            tokio::select! {
                biased;
                () = cancel.cancelled(), if !self.batch.stop.is_cancelled() => self.batch.stop.cancel(),
                account = self.accounts.next() => {
                    let Some(account) = account else { return };
                    self.succeeded += usize::from(account.outcome == Outcome::Succeeded);
                    print(account);
                }
            }
        }
    }

    fn tally(&self) -> String {
        format!("{} of {} done", self.succeeded, self.total)
    }
}

/// A line for each worktree whose work was never handed over.
fn abandoned_worktrees(batch: &TaskBatch) -> String {
    let roots = batch.open_worktrees.borrow();
    roots.iter().map(|root| format!("[{}]\n", worktree::abandoned(root))).collect()
}
