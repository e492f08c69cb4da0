//! The loop of a session: an input becomes events, the events go to the log, and then their effects begin.
//!
//! Invariant: it holds no rules and never blocks. The disk is the writer thread's.

use super::mailbox::{AskUser, Inspect, Reported, RunCall, SessionMailbox};
use omp_tools::NestedCall;
use omp_tools::shell::Jobs;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use actix::{
    Actor, ActorContext, AsyncContext, Context, Handler, Message, MessageResult, ResponseFuture,
    SpawnHandle,
};
use omp_engine::approval::Answer;
use omp_engine::mask::Fingerprint;
use omp_engine::rules::{self, Effect};
use omp_engine::state::Call;
use omp_engine::undo::{self, Changes, Snapshot};
use omp_engine::{CallId, Command, Event, Record, Report, Seq, Severity, State, UserError};
use omp_host::now;
use omp_host::project::Project;
use omp_host::secrets::FINGERPRINTS;
use omp_store::{LiveFile, Lock};
use omp_tools::files::Intent;
use omp_tools::{CallResult, MAX_UNWRITTEN, Reporter, Toolbox};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::Feed;
use super::handle::Handle;
use super::journal::{Committed, Journal};
use super::socket::Socket;
use super::workers::Workers;

/// Events that no effect waits for linger this long, so that those of a quick step share one write.
const LINGER: Duration = Duration::from_millis(2);
/// The pieces of a reply linger longer, since every write wakes the writer and each client, and a screen is drawn less
/// often than this anyway.
const REPLY_LINGER: Duration = Duration::from_millis(20);
/// So many events linger no longer, or their producer would have to wait for the log.
const MAX_LINGERING: usize = MAX_UNWRITTEN as usize / 2;

/// The actor that owns a session's state and log, and starts the effects of each event.
pub struct SessionActor {
    handle: Handle,
    state: State,
    journal: Journal,
    pub(super) workers: Workers,
    /// Each with the position that must be on disk first. None overtakes another, so a stop follows its start.
    held: VecDeque<(Seq, Effect)>,
    /// Running calls that wait for the end of a call of their own.
    waiting: HashMap<CallId, oneshot::Sender<Call>>,
    /// When the events that linger are to be written, and the timer for that.
    lingering: Option<(Instant, SpawnHandle)>,
    /// Bound once the session's folder is locked. A session that cannot bind one runs without.
    socket: Option<std::io::Result<Socket>>,
    /// Lists the session among the live ones, once its folder is locked.
    live_file: Option<LiveFile>,
    /// What the session's folder holds of the secrets that have been met.
    fingerprints: Vec<Fingerprint>,
}

impl SessionActor {
    pub fn new(
        handle: &Handle,
        toolbox: Arc<Toolbox>,
        jobs: Arc<Jobs>,
        lock: Option<Lock>,
        state: State,
    ) -> Self {
        let Handle { address, services, folder, .. } = handle;
        let journal =
            Journal::new(folder.clone(), lock, state.seq, address.downgrade().recipient());
        let fingerprints: Vec<_> = folder.read_cache(FINGERPRINTS).unwrap_or_default();
        services.host.secrets.recall(&fingerprints, state.seen.keys().map(Into::into));
        let mailbox = Arc::new(SessionMailbox(address.clone()));
        let reporter = Reporter::new(mailbox, journal.written(), services.warned.clone());
        let workers = Workers::new(services, toolbox, jobs, folder, reporter);

        Self {
            handle: handle.clone(),
            state,
            journal,
            workers,
            held: VecDeque::new(),
            waiting: HashMap::new(),
            lingering: None,
            socket: None,
            live_file: None,
            fingerprints,
        }
    }

    /// Records the events that open the session, and returns them.
    pub fn open(&mut self, warning: Option<String>, context: &mut Context<Self>) -> Arc<[Record]> {
        let Handle { services, folder, .. } = &self.handle;
        let workspace = &services.host.workspace;
        if !services.lineage.is_subagent() {
            services.host.config.open_safeguards(self.state.safeguards);
        }
        let cwd = workspace.cwd.to_string_lossy();
        let added = workspace.added.iter().map(|it| it.to_string_lossy().into()).collect();
        let mut events =
            rules::open(&self.state, folder.id(), &cwd, Project::of(&workspace.root).id(), added);
        Intent::explain(&mut events, folder.path(), &self.state, workspace);
        super::subagents::name_abandoned_worktrees(&mut events, &self.state, workspace);
        events.extend(warning.map(|text| Event::Noticed { severity: Severity::Warning, text }));
        self.record(events, context);
        self.journal.unwritten().into()
    }

    fn record(&mut self, mut events: Vec<Event>, context: &mut Context<Self>) {
        if self.journal.failure().is_some() {
            return;
        }
        let is_reply = events.iter().all(|event| matches!(event, Event::PartExtended { .. }));
        self.mask(&mut events, is_reply);
        let services = &self.handle.services;
        let logged = self.state.safeguards;
        let progress = rules::advance(&mut self.state, events, now(), &**services);
        if self.state.safeguards != logged && !services.lineage.is_subagent() {
            services.host.config.adopt_safeguards(self.state.safeguards);
        }
        let starts_undo = |record: &Record| matches!(record.event, Event::RestoreStarted { .. });
        let sync = progress.effects.iter().any(Effect::needs_sync)
            || progress.records.iter().any(starts_undo);
        let due = |effect: &Effect| if effect.needs_sync() { self.state.seq } else { 0 };
        self.held.extend(progress.effects.into_iter().map(|effect| (due(&effect), effect)));
        self.workers.watchers.show(&progress.records, &self.state);
        if progress.records.iter().any(|record| matches!(record.event, Event::TurnEnded { .. })) {
            self.handle.presence.turn_ended();
        }
        let only_streams = progress.records.iter().all(|record| {
            matches!(record.event, Event::PartExtended { .. } | Event::CallPrinted { .. })
        });
        let holds_up_a_call = progress.records.iter().any(|record| record.event.guards_files());
        self.journal.add(progress.records, sync.then_some(&self.state));
        if holds_up_a_call || self.journal.unwritten().len() >= MAX_LINGERING {
            self.journal.write(None);
        } else if !sync {
            self.write_within(if is_reply { REPLY_LINGER } else { LINGER }, context);
        }
        if self.socket.is_none() && self.journal.is_locked() {
            let bound = Socket::serve(self.handle.clone());
            self.socket = Some(bound.inspect_err(|error| tracing::warn!(%error, "no socket")));
            if !self.handle.services.lineage.is_subagent() {
                self.live_file = self.handle.folder.live_file();
            }
        }
        // One small write with no sync, made here so that no list is behind an event that a client has seen.
        if let Some(live_file) = self.live_file.as_mut().filter(|_| !only_streams) {
            live_file.update(&self.state);
        }
        // Opening the session, or a change of settings, may have put others in force than the log has.
        let safeguards = self.handle.services.host.config.safeguards();
        if safeguards != self.state.safeguards {
            self.record(vec![Event::SafeguardsSet { safeguards }], context);
        }
        self.release();
    }

    fn write_within(&mut self, linger: Duration, context: &mut Context<Self>) {
        let due = Instant::now() + linger;
        if let Some((_, later)) = self.lingering.take_if(|(at, _)| *at > due) {
            context.cancel_future(later);
        }
        self.lingering.get_or_insert_with(|| {
            let timer = context.run_later(linger, |session, _| {
                session.lingering = None;
                session.journal.write(None);
            });
            (due, timer)
        });
    }

    /// Masks the secrets in events. A call still runs with its real arguments, which only the log goes without.
    fn mask(&mut self, events: &mut [Event], is_reply: bool) {
        let secrets = &self.handle.services.host.secrets;
        let masker = if is_reply { secrets.masker_for_reply() } else { secrets.masker() };
        for (seq, event) in (self.state.seq + 1..).zip(&mut *events) {
            self.workers.real_arguments.extend(match &*event {
                Event::CallIssued { arguments, .. } => Some((seq, arguments.clone())),
                Event::CallRewritten { call, arguments, .. } => Some((*call, arguments.clone())),
                _ => None,
            });
            masker.mask_event(event);
        }
        let ends_work = |event: &Event| {
            matches!(
                event,
                Event::CallFinished { .. } | Event::JobEnded { .. } | Event::TurnEnded { .. }
            )
        };
        if events.iter().any(ends_work) && masker.fingerprints() != self.fingerprints {
            self.fingerprints = masker.fingerprints();
            self.handle.folder.write_cache(FINGERPRINTS, &self.fingerprints);
        }
    }

    /// Starts the effects whose events are on disk.
    fn release(&mut self) {
        if self.journal.failure().is_some() {
            self.held.clear();
            self.waiting.clear();
            return self.workers.stop_all();
        }
        let written = *self.journal.written().borrow();
        while let Some((_, effect)) = self.held.pop_front_if(|(due, _)| *due <= written) {
            if let Effect::Release(call) = effect {
                self.hand_over_result(call);
            }
            self.workers.start(effect, &self.state);
        }
    }

    fn hand_over_result(&mut self, id: CallId) {
        if let Some(caller) = self.waiting.remove(&id)
            && let Some(call) = self.state.call(id)
        {
            let _ = caller.send(call.clone());
        }
    }

    /// Accepts a report that opens a call. If it comes too late, the receiver gets nothing.
    fn open_call(
        &mut self,
        report: Report,
        context: &mut Context<Self>,
    ) -> oneshot::Receiver<Call> {
        let (caller, finished) = oneshot::channel();
        let events = rules::accept(&self.state, report, &*self.handle.services);
        if !events.is_empty() && self.check_log().is_ok() {
            self.waiting.insert(self.state.seq + 1, caller);
            self.record(events, context);
        }
        finished
    }

    fn check_log(&self) -> Result<(), UserError> {
        self.journal.failure().cloned().map_or(Ok(()), Err)
    }
}

impl Actor for SessionActor {
    type Context = Context<Self>;
}

/// Has the rules decide on a command, and records the events that follow.
#[derive(Message)]
#[rtype(result = "Result<(), UserError>")]
pub struct Decide(pub Command);

impl Handler<Decide> for SessionActor {
    type Result = Result<(), UserError>;

    fn handle(&mut self, Decide(command): Decide, context: &mut Context<Self>) -> Self::Result {
        if let Command::SetUntil { command } = &command
            && self.handle.services.host.secrets.masker().mask(command) != *command
        {
            return Err(UserError::usage("the check holds a secret, which the log cannot keep")
                .hint("put the command in a script, or the secret in a variable"));
        }
        let events = rules::decide(&self.state, command, &*self.handle.services)?;
        self.record(events, context);
        self.check_log()
    }
}

/// Records that an undo is about to change files. It is answered once that is on disk.
#[derive(Message)]
#[rtype(result = "Result<(), UserError>")]
pub struct BeginRestore {
    /// The changes that the undo was planned from.
    pub planned: Changes,
    pub before: Snapshot,
}

impl Handler<BeginRestore> for SessionActor {
    type Result = ResponseFuture<Result<(), UserError>>;

    fn handle(&mut self, begin: BeginRestore, context: &mut Context<Self>) -> Self::Result {
        let event = undo::begin_restore(&self.state, &begin.planned, begin.before);
        let recorded = event.map(|event| self.record(vec![event], context));
        let seq = self.state.seq;
        let mut written = self.journal.written();
        let session = self.handle.clone();
        Box::pin(async move {
            recorded?;
            let _ = written.wait_for(|written| *written >= seq).await;
            // The wait also ends when the log fails, and then the session cannot be followed.
            session.follow().await.map(drop)
        })
    }
}

/// Records that the undo that began with this snapshot has changed nothing.
#[derive(Message)]
#[rtype(result = "()")]
pub struct AbandonRestore(pub Snapshot);

impl Handler<AbandonRestore> for SessionActor {
    type Result = ();

    fn handle(&mut self, AbandonRestore(before): AbandonRestore, context: &mut Context<Self>) {
        self.record(vec![Event::RestoreAbandoned { before }], context);
    }
}

impl Handler<Reported> for SessionActor {
    type Result = Seq;

    fn handle(&mut self, Reported(report): Reported, context: &mut Context<Self>) -> Seq {
        self.record(rules::accept(&self.state, report, &*self.handle.services), context);
        self.state.seq
    }
}

impl Handler<RunCall> for SessionActor {
    type Result = ResponseFuture<Option<CallResult>>;

    fn handle(&mut self, RunCall(call): RunCall, context: &mut Context<Self>) -> Self::Result {
        let NestedCall { parent, name, arguments } = call;
        let finished = self.open_call(Report::Called { parent, name, arguments }, context);
        Box::pin(async {
            let call = finished.await.ok()?;
            let images = call.images().cloned().collect();
            Some(CallResult { outcome: call.outcome()?, text: call.output, images })
        })
    }
}

impl Handler<AskUser> for SessionActor {
    type Result = ResponseFuture<Option<Answer>>;

    fn handle(&mut self, ask: AskUser, context: &mut Context<Self>) -> Self::Result {
        let AskUser { about: NestedCall { parent, name, arguments }, question, retracted } = ask;
        let call = self.state.seq + 1;
        let session = context.address();
        let asked = Report::AskedUser { parent, name, arguments, question: Some(question) };
        let finished = self.open_call(asked, context);
        Box::pin(async move {
            let Some(finished) = retracted.run_until_cancelled(finished).await else {
                session.do_send(Reported(Report::Retracted { call }));
                return None;
            };
            finished.ok()?.answer
        })
    }
}

impl Handler<Inspect> for SessionActor {
    type Result = MessageResult<Inspect>;

    fn handle(&mut self, _: Inspect, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.state.clone())
    }
}

/// Waits for the hooks that watch the log to catch up. The answer says whether any had run.
#[derive(Message)]
#[rtype(result = "bool")]
pub struct FinishHooks;

impl Handler<FinishHooks> for SessionActor {
    type Result = ResponseFuture<bool>;

    fn handle(&mut self, _: FinishHooks, _: &mut Context<Self>) -> Self::Result {
        Box::pin(self.workers.watchers.finish())
    }
}

impl Handler<Committed> for SessionActor {
    type Result = ();

    fn handle(&mut self, Committed(result): Committed, _: &mut Context<Self>) {
        self.journal.committed(result);
        // Only now: nothing happens that the log could still forget.
        self.release();
    }
}

/// Asks for a feed that starts at the present state.
#[derive(Message)]
#[rtype(result = "Result<Feed, UserError>")]
pub struct Follow;

impl Handler<Follow> for SessionActor {
    type Result = Result<Feed, UserError>;

    fn handle(&mut self, _: Follow, _: &mut Context<Self>) -> Self::Result {
        self.check_log()?;
        Ok(Feed::new(self.state.clone(), self.handle.folder.clone(), self.journal.subscribe()))
    }
}

/// Stops the actor and closes the log. It also returns the task that tells the socket's clients.
#[derive(Message)]
#[rtype(result = "(Result<(), UserError>, Option<JoinHandle<()>>)")]
pub struct Close;

impl Handler<Close> for SessionActor {
    type Result = MessageResult<Close>;

    fn handle(&mut self, _: Close, context: &mut Context<Self>) -> Self::Result {
        self.workers.stop_all();
        context.stop();
        if let Some(live_file) = self.live_file.take()
            && self.handle.presence.is_unseen.load(Ordering::Relaxed)
        {
            live_file.keep();
        }
        let clients_told = self.socket.take().and_then(Result::ok).map(Socket::close);
        MessageResult((self.journal.close(std::mem::take(&mut self.state)), clients_told))
    }
}
