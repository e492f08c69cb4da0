//! Each effect as a job for the actor whose work it is. A job's end comes back as a report, even if the actor panicked.

use super::hooked_call::HookedCall;
use omp_tools::settings::EDIT_MODE;
use omp_tools::shell::Jobs;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::Services;
use futures_util::FutureExt;
use omp_engine::rules::{Effect, Policy};
use omp_engine::{CallId, Failure, FailureKind, Model, Outcome, Report, Seq, State, UserError};
use omp_store::SessionFolder;
use omp_tools::hooks::Watchers;
use omp_tools::{Reporter, ToolError, Toolbox};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::prepare::prepare;
use super::title::find_title;
use crate::approval::{ApprovalActor, Permit, Review, Verdict};
use crate::executor::{ExecutorActor, Finished, Run};
use crate::memory::{Memory, News};
use crate::model::{ModelActor, Stream, refresh_cache};
use crate::supervised::{PANICKED, Supervised, catch_panic};

/// The actors that carry out a session's effects, and the work that they have under way.
pub struct Workers {
    services: Arc<Services>,
    toolbox: Arc<Toolbox>,
    jobs: Arc<Jobs>,
    reporter: Reporter,
    pub model: Supervised<ModelActor>,
    pub memory: Arc<Memory>,
    pub gate: Supervised<ApprovalActor>,
    pub executor: Supervised<ExecutorActor>,
    /// Covers the turn's preparation, streams and waits.
    turn: CancellationToken,
    running: HashMap<CallId, CancellationToken>,
    /// Dropping one stops the hooks that its call waits for.
    reviews: HashMap<CallId, DropGuard>,
    /// Dropping it stops the wait for the cache to lapse.
    cache_watch: Option<DropGuard>,
    pub watchers: Watchers,
    /// The next request is followed by one for a title.
    wants_title: bool,
    permits: Rc<RefCell<HashMap<CallId, Permit>>>,
    /// Unmasked, for the open calls that the model did not make, or that a hook rewrote.
    pub real_arguments: HashMap<CallId, String>,
}

impl Workers {
    pub fn new(
        services: &Arc<Services>,
        toolbox: Arc<Toolbox>,
        jobs: Arc<Jobs>,
        folder: &SessionFolder,
        reporter: Reporter,
    ) -> Self {
        let host = &services.host;
        let model = Supervised::stateless(ModelActor { providers: host.providers.clone() });
        let gate = Supervised::stateless(ApprovalActor {
            config: host.config.clone(),
            secrets: host.secrets.clone(),
            toolbox: toolbox.clone(),
            is_interactive: services.options.interactive,
        });
        let executor = Supervised::stateless(ExecutorActor {
            host: host.clone(),
            recorder: services.recorder.clone(),
            session: folder.path().to_owned(),
        });
        let topmost = services.lineage.topmost_call().map(|(reporter, _)| reporter);
        Self {
            model,
            gate,
            executor,
            memory: Memory::new(services.memories.clone(), topmost, folder, reporter.clone())
                .into(),
            jobs,
            watchers: Watchers::new(toolbox.hooks.clone(), reporter.clone()),
            wants_title: services.options.titles && !services.lineage.is_subagent(),
            services: services.clone(),
            toolbox,
            reporter,
            turn: CancellationToken::new(),
            running: HashMap::new(),
            reviews: HashMap::new(),
            cache_watch: None,
            permits: Rc::default(),
            real_arguments: HashMap::new(),
        }
    }

    /// Starts an effect. Its end comes back to the session as a report.
    pub fn start(&mut self, effect: Effect, state: &State) {
        match effect {
            Effect::Prepare { turn } => {
                let edit_mode = self.services.host.config.get(&EDIT_MODE);
                self.toolbox.prefer_patches(edit_mode.patches(state.model.as_deref()));
                self.prepare(turn, state.requests == 0);
                if let Some(millis) = self.services.limits().millis {
                    let time_up = omp_host::awake::sleep(Duration::from_millis(millis));
                    self.spawn_for_turn(time_up.map(move |()| Some(Report::TimeUp { turn })));
                }
            }
            Effect::Stream { request, model, body } => {
                self.stream(request, model, body);
                if std::mem::take(&mut self.wants_title) {
                    let providers = self.services.host.providers.clone();
                    actix::spawn(find_title(state.clone(), providers, self.reporter.clone()));
                }
            }
            Effect::Wait { retry, delay_ms } => {
                let due = tokio::time::sleep(Duration::from_millis(delay_ms));
                self.spawn_for_turn(due.map(move |()| Some(Report::RetryDue { retry })));
            }
            Effect::CheckPrompt { turn } => {
                let (hooks, reporter) = (self.toolbox.hooks.clone(), self.reporter.clone());
                self.spawn_for_turn(async move {
                    Some(match catch_panic(hooks.check_prompt(&reporter)).await {
                        Some(Ok(())) => Report::PromptChecked { turn },
                        Some(Err(error)) => Report::Halted(error),
                        None => Report::PromptBlocked(UserError::new(PANICKED)),
                    })
                });
            }
            Effect::CheckAnswer { check } => {
                let (hooks, reporter) = (self.toolbox.hooks.clone(), self.reporter.clone());
                self.spawn_for_turn(async move {
                    let veto = catch_panic(hooks.check_answer(&reporter)).await.flatten();
                    Some(Report::AnswerChecked { check, veto })
                });
            }
            Effect::WatchCache { used_at, delay_ms } => {
                let replaced = CancellationToken::new();
                self.cache_watch = Some(replaced.clone().drop_guard());
                let due = tokio::time::sleep(Duration::from_millis(delay_ms));
                let lapsing = move |()| Report::CacheLapsing { used_at, now: omp_host::now() };
                self.spawn(replaced.run_until_cancelled_owned(due.map(lapsing)));
            }
            Effect::RefreshCache { model, body } => {
                self.spawn(refresh_cache(self.services.host.providers.clone(), model, body));
            }
            Effect::Halt => std::mem::take(&mut self.turn).cancel(),
            Effect::Conclude => {
                std::mem::take(&mut self.turn).cancel();
                actix::spawn(self.services.recorder.end_turn());
                self.memory.hear(News::TurnEnded);
            }
            Effect::Retain => self.memory.hear(News::NoteSaved),
            Effect::Review(call) => self.review(call, state),
            Effect::Run(call) => self.run(call, state),
            Effect::Stop(call) => {
                if let Some(running) = self.running.get(&call) {
                    running.cancel();
                }
            }
            Effect::Detach(call) => self.jobs.detach(call),
            Effect::Release(call) => {
                self.running.remove(&call);
                self.reviews.remove(&call);
                self.real_arguments.remove(&call);
                self.permits.borrow_mut().retain(|call, _| state.open_calls.contains(call));
            }
        }
    }

    pub fn stop_all(&mut self) {
        self.turn.cancel();
        self.reviews.clear();
        self.cache_watch = None;
        self.running.values().for_each(CancellationToken::cancel);
    }

    fn prepare(&self, turn: Seq, is_first: bool) {
        let setup = prepare(
            self.services.clone(),
            self.toolbox.clone(),
            self.memory.clone(),
            self.reporter.clone(),
            is_first,
        );
        self.spawn_for_turn(async move {
            let setup = catch_panic(setup).await.unwrap_or_else(|| Err(UserError::new(PANICKED)));
            Some(Report::Prepared { turn, setup })
        });
    }

    fn stream(&self, request: Seq, model: Arc<Model>, body: Vec<u8>) {
        let services = self.services.clone();
        let actor = self.model.address();
        let (cancel, reporter) = (self.turn.clone(), self.reporter.clone());
        let streamed = catch_panic(async move {
            let endpoint = match services.host.providers.endpoint(&model).await {
                Ok(endpoint) => endpoint,
                Err(failure) => return Some(Err(failure)),
            };
            actor.send(Stream { request, model, endpoint, body, cancel, reporter }).await.ok()
        });
        self.spawn_for_turn(async move {
            let panicked = || Err(Failure::new(FailureKind::Rejected, PANICKED));
            let failure = streamed.await.flatten().unwrap_or_else(panicked).err()?;
            Some(Report::RequestFailed { request, failure, jitter: fastrand::f64() })
        });
    }

    fn review(&mut self, id: CallId, state: &State) {
        let Some(mut review) = Review::of(state, id) else { return };
        if let Some(arguments) = self.real_arguments.get(&id) {
            review.arguments.clone_from(arguments);
        }
        let Some(call) = HookedCall::new(id, state, &self.toolbox, &self.reporter) else { return };
        let released = CancellationToken::new();
        self.reviews.insert(id, released.clone().drop_guard());
        let gate = self.gate.address();
        let services = self.services.clone();
        let verdict = released.run_until_cancelled_owned(catch_panic(async move {
            services.lineage.inherit(&mut review).await;
            call.review(review, gate).await
        }));
        let permits = self.permits.clone();
        self.spawn(async move {
            let panicked = || Verdict::Denial(ToolError::new(PANICKED));
            Some(match verdict.await?.flatten().unwrap_or_else(panicked) {
                Verdict::Permit(permit, grant) => {
                    permits.borrow_mut().insert(id, permit);
                    Report::Approved { call: id, grant }
                }
                Verdict::Question(question) => Report::Questioned { call: id, question },
                Verdict::Denial(ToolError { outcome, text, facts }) => {
                    Report::Finished { call: id, outcome, text, facts: *facts }
                }
            })
        });
    }

    fn run(&mut self, call: CallId, state: &State) {
        let state = state.clone();
        let cancel = self.running.entry(call).or_default().clone();
        let reporter = self.reporter.clone();
        let permit = self.permits.borrow_mut().remove(&call);
        let executor = self.executor.address();
        let recorder = self.services.recorder.clone();
        let hooked = HookedCall::new(call, &state, &self.toolbox, &reporter);
        self.spawn(async move {
            let finished = async {
                let run = Run { permit: permit?, cancel: cancel.clone(), reporter, state };
                let mut finished = executor.send(run).await.ok()?;
                hooked?.follow(&mut finished, &recorder, &cancel).await;
                Some(finished)
            };
            let Finished { outcome, text, facts } =
                catch_panic(finished).await.flatten().unwrap_or_else(|| Finished {
                    outcome: Outcome::Failed,
                    text: PANICKED.into(),
                    facts: Default::default(),
                });
            Some(Report::Finished { call, outcome, text, facts })
        });
    }

    fn spawn_for_turn(&self, job: impl Future<Output = Option<Report>> + 'static) {
        self.spawn(self.turn.clone().run_until_cancelled_owned(job).map(Option::flatten));
    }

    fn spawn(&self, job: impl Future<Output = Option<Report>> + 'static) {
        let reporter = self.reporter.clone();
        actix::spawn(async move {
            if let Some(report) = job.await {
                reporter.report(report).await;
            }
        });
    }
}

impl Drop for Workers {
    /// Even if the session itself panics, nothing goes on that no log would hear of.
    fn drop(&mut self) {
        self.stop_all();
    }
}
