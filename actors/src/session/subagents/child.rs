//! One subagent from start to end. Its parent is its frontend: commands in, events out.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{Fuse, FusedFuture};
use omp_engine::approval::{Answer, Detail, Question};
use omp_engine::mask::Masker;
use omp_engine::output::counted;
use omp_engine::rules::Policy;
use omp_engine::state::{Call, CallStatus, Phase, SideCost, Spent};
use omp_engine::subagents::{Activity, Parent};
use omp_engine::{
    CallId, Command, Display, ErrorKind, Event, Message, Model, Outcome, Report, Severity, State,
    ToolKind, TurnEnd, Usage, UserError,
};

use super::worktree::{HandOver, Worktree};
use super::{Assignment, Subagent, TaskBatch};
use crate::approval::standing;
use crate::session::{Feed, Opening, Session};

const MAX_ACTIVITY_BYTES: usize = 80;
const WHILE_PLANNING: &str = "\n\nThe user has plan mode on, so every call that could change something is \
                              refused. Read, search and report.";

/// How a subagent ended, and what it reported.
pub(super) struct Ended {
    pub outcome: Outcome,
    /// Its last words.
    pub report: String,
    /// What omp adds to them.
    pub remarks: Vec<String>,
}

impl Ended {
    pub fn without_report(outcome: Outcome, remark: String) -> Self {
        let remarks = Some(remark).filter(|remark| !remark.is_empty()).into_iter().collect();
        Self { outcome, report: String::new(), remarks }
    }

    fn failed(error: UserError) -> Self {
        let was_stopped = error.kind == ErrorKind::Interrupted;
        Self::without_report(
            if was_stopped { Outcome::Cancelled } else { Outcome::Failed },
            error.with_hint(),
        )
    }

    fn of(state: &State) -> Self {
        let report = state.last_reply().filter(|reply| !reply.is_summary).map(|reply| reply.text());
        let report = report.unwrap_or_default();
        let ended = match &state.last_end {
            Some(TurnEnd::Failed { error }) => Self::failed(error.clone()),
            Some(TurnEnd::Done) if report.trim().is_empty() => {
                Self::without_report(Outcome::Succeeded, "It gave no report.".into())
            }
            Some(TurnEnd::Done) => Self::without_report(Outcome::Succeeded, String::new()),
            _ => Self::without_report(Outcome::Cancelled, String::new()),
        };
        Self { report, ..ended }
    }
}

/// A running subagent, as its parent follows it.
pub(super) struct Child<'a> {
    batch: &'a TaskBatch,
    number: u32,
    assignment: &'a Assignment,
    session: Session,
    calls: u64,
    /// The model of its last request, and what has been counted of the reply.
    reply: (Option<Arc<Model>>, Usage),
    /// The files that it has changed with a file tool.
    written: Vec<PathBuf>,
    is_closed: bool,
}

impl<'a> Child<'a> {
    pub async fn run(batch: &'a TaskBatch, number: u32, assignment: &'a Assignment) -> Ended {
        let context = &batch.context;
        let mut worktree = None;
        if assignment.isolated {
            match Worktree::create(&context.workspace, &context.state.id, context.call, number)
                .await
            {
                Ok(created) => worktree = Some(created),
                Err(error) => return Ended::failed(error),
            }
        }
        batch.open_worktrees.borrow_mut().extend(worktree.as_ref().map(|it| it.root.clone()));
        let (mut ended, written) = match Self::open(batch, number, assignment, worktree.as_ref()) {
            Ok(mut child) => (child.work().await, std::mem::take(&mut child.written)),
            Err(error) => (Ended::failed(error), Vec::new()),
        };
        let Some(worktree) = &worktree else { return ended };
        let file = context.session.join("patches").join(format!("{}-{number}.patch", context.call));
        let HandOver { patch, kept } = worktree.hand_over(&file, written).await;
        batch.open_worktrees.borrow_mut().remove(&worktree.root);
        if let Some(kept) = &kept {
            let text = format!("Subagent {number} ({}) has ended. {kept}", assignment.title);
            context.reporter.notice(Severity::Warning, text).await;
        } else if patch.is_none() {
            ended.remarks.push("It changed no file in its worktree.".into());
        }
        ended.remarks.extend(patch.into_iter().chain(kept));
        ended
    }

    fn open(
        batch: &'a TaskBatch,
        number: u32,
        assignment: &'a Assignment,
        worktree: Option<&Worktree>,
    ) -> Result<Self, UserError> {
        let parent = &batch.services;
        let subagent = Subagent {
            agent: assignment.agent.clone(),
            parent: batch.context.reporter.clone(),
            call: batch.context.call,
            shared: batch.shared.clone(),
        };
        let checkout = worktree.map(|worktree| {
            parent.host.workspace.in_checkout(worktree.root.clone(), worktree.cwd.clone())
        });
        let is_saved = batch.context.workspace.store().folder(&batch.context.state.id).path()
            == batch.context.session;
        let opening = if is_saved { Opening::New } else { Opening::Unsaved };
        let session = Session::open(Arc::new(parent.for_subagent(subagent, checkout)), opening)?;
        let reply = Default::default();
        Ok(Self {
            batch,
            number,
            assignment,
            session,
            calls: 0,
            reply,
            written: Vec::new(),
            is_closed: false,
        })
    }

    async fn work(&mut self) -> Ended {
        let (context, number) = (&self.batch.context, self.number);
        let Assignment { agent, title, .. } = self.assignment;
        let session = self.session.folder().id().into();
        let agent = agent.name.clone();
        let title = title.clone();
        context.display(Display::SubagentStarted { number, session, agent, title }).await;
        let followed = async {
            let mut feed = self.start().await?;
            self.follow(&mut feed).await?;
            Ok((Ended::of(feed.state()), feed.state().spent))
        };
        let (mut ended, spent) =
            followed.await.unwrap_or_else(|error| (Ended::failed(error), Spent::default()));
        ended.remarks.extend(self.session.close().await.err().map(|error| error.with_hint()));
        self.is_closed = true;
        let mut summary = counted(self.calls, "call", "calls");
        if spent.dollars >= 0.005 {
            summary += &format!(", ${:.2}", spent.dollars);
        }
        context.display(Display::SubagentEnded { number, outcome: ended.outcome, summary }).await;
        ended
    }

    async fn start(&self) -> Result<Feed, UserError> {
        let (context, session) = (&self.batch.context, &self.session);
        let Assignment { agent, title, text, .. } = self.assignment;
        let (id, call) = (context.state.id.clone(), context.call);
        session.adopt(Parent { session: id, call, agent: agent.name.clone() }).await;
        // Discovery may wait for a server.
        self.batch.stop.run_until_cancelled(self.choose_model()).await.transpose()?;
        session.send(Command::Rename { title: title.clone() }).await?;
        if !self.batch.stop.is_cancelled() {
            let planning = if context.state.planning.is_on() { WHILE_PLANNING } else { "" };
            let message = Message::from_user(format!("{text}{planning}"));
            // The feed comes first, or it could miss a reply that must be paid for.
            let feed = session.follow().await?;
            session.send(Command::Prompt { message, delivery: Default::default() }).await?;
            return Ok(feed);
        }
        Err(UserError::of(ErrorKind::Interrupted, "it was stopped before it began"))
    }

    /// The agent's own model, else the `task` role's, else the parent's.
    async fn choose_model(&self) -> Result<(), UserError> {
        let (context, agent) = (&self.batch.context, &self.assignment.agent);
        let services = &self.batch.services;
        let mut wanted = services.host.providers.has_role("task").then_some("@task");
        if let Some(own) = &agent.model {
            match services.host.providers.choose_model(Some(own)).await {
                Ok(_) => wanted = Some(own),
                // A file that was written for another program may name a model that is not set up here.
                Err(error) => {
                    let text =
                        format!("the agent `{}` goes without its own model: {error}", agent.name);
                    context.reporter.notice(Severity::Warning, text).await;
                }
            }
        }
        let name = match (wanted, &context.state.model) {
            (None, Some(parents)) => parents.name(),
            _ => services.host.providers.choose_model(wanted).await?.name(),
        };
        self.session.send(Command::SetModel { name }).await?;
        let named = wanted.and_then(|_| services.host.providers.thinking_level_of(wanted));
        let level = agent.thinking.or(named).unwrap_or(context.state.thinking);
        self.session.send(Command::SetThinking { level }).await
    }

    async fn follow(&mut self, feed: &mut Feed) -> Result<(), UserError> {
        let (batch, mut is_stopped) = (self.batch, false);
        let masker = batch.context.secrets.masker();
        // The question that the parent has, and the call that asks it.
        let mut relayed = None;
        let mut answer = std::pin::pin!(Fuse::terminated());
        while feed.state().turns == 0 || !feed.state().is_idle() {
            let state = feed.state();
            let doing = doing(state, &masker);
            batch.show(
                self.number,
                Some(Activity { number: self.number, calls: self.calls, doing }),
            );
            let asking =
                state.calls_under_way().find_map(|(id, call)| Some((id, call, call.question()?)));
            let question = asking.map(|(id, _, question)| (id, question.clone()));
            if relayed != question {
                let relay = |(id, call, question): (CallId, &Call, &Question)| {
                    relay(batch, id, call.clone(), self.labelled(question)).fuse()
                };
                answer.set(asking.map_or_else(Fuse::terminated, relay));
                relayed = question;
            }
            tokio::select! {
                records = feed.next() => {
                    let records = records?.ok_or_else(|| UserError::new("its session closed"))?;
                    for record in records.iter() {
                        self.pass_up(&record.event, feed.state()).await;
                    }
                }
                answered = &mut answer, if !answer.is_terminated() => {
                    // Somebody who is attached to the subagent may have been quicker.
                    let _ = self.session.send(answered.unwrap_or(Command::Cancel)).await;
                }
                () = batch.stop.cancelled(), if !is_stopped => {
                    is_stopped = true;
                    self.session.send(Command::Cancel).await?;
                }
            }
        }
        Ok(())
    }

    fn labelled(&self, question: &Question) -> Question {
        let (mut question, Assignment { agent, title, .. }) = (question.clone(), self.assignment);
        let text = format!("{}. {title} ({})", self.number, agent.name);
        question.details.insert(0, Detail::Text { label: "Subagent".into(), text });
        question
    }

    /// What the parent must know: each cost, and each approval that nobody could give.
    async fn pass_up(&mut self, event: &Event, state: &State) {
        let context = &self.batch.context;
        match event {
            Event::CallStarted { .. } => self.calls += 1,
            Event::FileSeen { call, path, .. }
                if self.assignment.isolated
                    && state
                        .call(*call)
                        .is_none_or(|call| call.profile().kind != ToolKind::Read) =>
            {
                self.written.push(path.into());
            }
            // What passes in a worktree says nothing of the parent's files.
            Event::CheckRan { check, .. } if !self.assignment.isolated => {
                let checked = Report::Checked { call: context.call, check: check.clone() };
                context.reporter.report(checked).await;
            }
            // Not at the failure, by when a fallback may have taken the model's place.
            Event::RequestStarted { .. } => self.reply = (state.model.clone(), Usage::default()),
            Event::UsageReported { usage } => self.reply.1 = *usage,
            Event::ReplyEnded { usage, .. } => self.charge_reply(usage, &state.id).await,
            Event::ReplyFailed { .. } => self.charge_reply(&self.reply.1, &state.id).await,
            Event::CostAdded { cost } => {
                let session = cost.session.as_ref().unwrap_or(&state.id);
                self.charge(cost.model.clone(), cost.spent, session).await;
            }
            Event::CallFinished { call, outcome: Outcome::Unapproved, .. } => {
                let Some(Call { name, arguments, .. }) = state.call(*call).cloned() else { return };
                let posed =
                    Report::AskedUser { parent: context.call, name, arguments, question: None };
                context.reporter.report(posed).await;
            }
            _ => {}
        }
    }

    async fn charge_reply(&self, usage: &Usage, session: &str) {
        if let Some(model) = self.reply.0.as_ref().filter(|_| *usage != Usage::default()) {
            self.charge(model.name(), Spent::on(usage, model.prices), session).await;
        }
    }

    /// Adds a subagent's cost to its parent's turn. The turn's limit covers its subagents together, and holds
    /// for those of one call between turns too.
    async fn charge(&self, model: String, spent: Spent, session: &str) {
        let context = &self.batch.context;
        let cost =
            SideCost { purpose: "subagent".into(), model, spent, session: Some(session.into()) };
        context.reporter.report(Report::Spent(cost)).await;
        self.batch.dollars.set(self.batch.dollars.get() + spent.dollars);
        if let Some(max) = self.batch.services.limits().dollars
            && (self.batch.dollars.get() >= max
                || context
                    .reporter
                    .state()
                    .await
                    .turn
                    .is_some_and(|turn| turn.spent.dollars >= max))
        {
            self.batch.stop.cancel();
        }
    }
}

/// A `task` call that was abandoned leaves no subagent at work.
impl Drop for Child<'_> {
    fn drop(&mut self) {
        if !self.is_closed {
            let session = self.session.clone();
            actix::spawn(async move { session.close().await });
        }
    }
}

/// Puts a subagent's question to the parent's user. `None` if the parent is stopping.
async fn relay(batch: &TaskBatch, id: CallId, call: Call, question: Question) -> Option<Command> {
    let (context, _alone) = (&batch.context, batch.asking.lock().await);
    let mut allowed = context.reporter.state().await.standing_rules;
    allowed.extend(standing::rules(&context.workspace).unwrap_or_default());
    let answer = match &question.rule {
        Some(rule) if allowed.contains(rule) => Answer::Once,
        _ => context.reporter.ask(context.call, call.name, call.arguments, question).await?,
    };
    Some(Command::Answer { call: id, answer })
}

/// A few words on what a subagent is doing.
fn doing(state: &State, masker: &Masker) -> String {
    let started = state.calls_under_way().filter(|(_, call)| call.status != CallStatus::Streaming);
    match (started.map(|(_, call)| call).next(), state.turn.as_ref().map(|it| it.phase)) {
        (Some(call), _) if call.question().is_some() => "waits for your answer".into(),
        (Some(call), _) => {
            let subject = call.profile().subject(&call.parsed_arguments(), &state.cwd).into_text();
            // Masked before it is cut, since half of a secret would not be known for one.
            let line = masker.mask(subject.trim().lines().next().unwrap_or_default());
            let doing = format!("{} {line}", call.name).replace('\n', " ");
            doing[..doing.floor_char_boundary(MAX_ACTIVITY_BYTES)].trim_end().to_owned()
        }
        (None, Some(Phase::Retrying { attempt, of, .. })) => format!("retry {attempt} of {of}"),
        (None, _) => "thinking".into(),
    }
}
