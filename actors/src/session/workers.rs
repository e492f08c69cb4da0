//! Each effect as a job for the actor whose work it is. A job's end comes back as a report, even if the actor panicked.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use omp_engine::rules::{Effect, Policy};
use omp_engine::{CallId, Failure, FailureKind, Model, Outcome, Report, Seq, State, UserError};
use omp_store::SessionFolder;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::prepare::prepare;
use crate::approval::{Gate, Permit, Review, Verdict};
use crate::memory::{Memory, News};
use crate::model::{ModelActor, Stream};
use crate::programs::{HookedCall, Watchers};
use crate::supervised::{PANICKED, contained};
use crate::tools::{Executor, Finished, Run, ToolError, Toolbox};
use crate::{Environment, Reporter, Supervised};

pub struct Workers {
    environment: Arc<Environment>,
    toolbox: Arc<Toolbox>,
    reporter: Reporter,
    pub model: Supervised<ModelActor>,
    pub memory: Arc<Memory>,
    pub gate: Supervised<Gate>,
    pub executor: Supervised<Executor>,
    /// Covers the turn's preparation, streams and waits.
    turn: CancellationToken,
    running: HashMap<CallId, CancellationToken>,
    /// Dropping one stops the hooks that its call waits for.
    reviews: HashMap<CallId, DropGuard>,
    pub watchers: Watchers,
    permits: Rc<RefCell<HashMap<CallId, Permit>>>,
    /// Unmasked, for the open calls that the model did not make, or that a hook rewrote.
    pub real_arguments: HashMap<CallId, String>,
}

impl Workers {
    pub fn new(
        environment: &Arc<Environment>,
        toolbox: Arc<Toolbox>,
        folder: &SessionFolder,
        reporter: Reporter,
    ) -> Self {
        let (tools, session) = (toolbox.clone(), folder.path().to_owned());
        Self {
            model: Supervised::new(environment, ModelActor::new),
            memory: Arc::new(Memory::new(environment, folder, reporter.clone())),
            gate: Supervised::new(environment, move |environment| {
                Gate::new(environment, tools.clone())
            }),
            executor: Supervised::new(environment, move |environment| Executor {
                environment,
                session: session.clone(),
            }),
            watchers: Watchers::new(toolbox.hooks.clone(), reporter.clone()),
            environment: environment.clone(),
            toolbox,
            reporter,
            turn: CancellationToken::new(),
            running: HashMap::new(),
            reviews: HashMap::new(),
            permits: Rc::default(),
            real_arguments: HashMap::new(),
        }
    }

    pub fn start(&mut self, effect: Effect, state: &State) {
        match effect {
            Effect::Prepare { turn } => {
                self.toolbox.suit(state.model.as_deref());
                self.prepare(turn);
                if let Some(millis) = self.environment.limits().millis {
                    let time_up = crate::awake::sleep(Duration::from_millis(millis));
                    self.spawn_for_turn(time_up.map(move |()| Some(Report::TimeUp { turn })));
                }
            }
            Effect::Stream { request, model, body } => self.stream(request, model, body),
            Effect::Wait { retry, delay_ms } => {
                self.report_after(delay_ms, Report::RetryDue { retry })
            }
            Effect::Halt => std::mem::take(&mut self.turn).cancel(),
            Effect::Conclude => {
                std::mem::take(&mut self.turn).cancel();
                self.environment.recorder.end_turn();
                self.memory.hear(News::TurnEnded);
                let environment = self.environment.clone();
                actix::spawn(async move { environment.packer.pack(&environment).await });
            }
            Effect::Retain => self.memory.hear(News::NoteSaved),
            Effect::Review(call) => self.review(call, state),
            Effect::Run(call) => self.run(call, state),
            Effect::Stop(call) => {
                self.running.get(&call).into_iter().for_each(CancellationToken::cancel)
            }
            Effect::Detach(call) => self.toolbox.jobs.detach(call),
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
        self.running.values().for_each(CancellationToken::cancel);
    }

    fn prepare(&self, turn: Seq) {
        let setup = prepare(
            self.environment.clone(),
            self.toolbox.clone(),
            self.memory.clone(),
            self.reporter.clone(),
        );
        self.spawn_for_turn(async move {
            let setup = contained(setup).await.unwrap_or_else(|| Err(UserError::new(PANICKED)));
            Some(Report::Prepared { turn, setup })
        });
    }

    fn stream(&self, request: Seq, model: Arc<Model>, body: Vec<u8>) {
        let (environment, actor) = (self.environment.clone(), self.model.address());
        let (cancel, reporter) = (self.turn.clone(), self.reporter.clone());
        let streamed = contained(async move {
            let endpoint = match environment.endpoint(&model).await {
                Ok(endpoint) => endpoint,
                Err(error) => {
                    return Some(Err(Failure::new(FailureKind::Unauthorized, error.message)));
                }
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
        let (gate, environment) = (self.gate.address(), self.environment.clone());
        let verdict = released.run_until_cancelled_owned(contained(async move {
            environment.inherit(&mut review).await;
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
                Verdict::Denial(ToolError { outcome, text }) => {
                    Report::Finished { call: id, outcome, text }
                }
            })
        });
    }

    fn run(&mut self, call: CallId, state: &State) {
        let state = state.clone();
        let (cancel, reporter) =
            (self.running.entry(call).or_default().clone(), self.reporter.clone());
        let permit = self.permits.borrow_mut().remove(&call);
        let executor = self.executor.address();
        let hooked = HookedCall::new(call, &state, &self.toolbox, &reporter);
        self.spawn(async move {
            let finished = async {
                let run = Run { permit: permit?, cancel: cancel.clone(), reporter, state };
                let mut finished = executor.send(run).await.ok()?;
                hooked?.follow(&mut finished, &cancel).await;
                Some(finished)
            };
            let Finished { outcome, text } = contained(finished)
                .await
                .flatten()
                .unwrap_or_else(|| Finished { outcome: Outcome::Failed, text: PANICKED.into() });
            Some(Report::Finished { call, outcome, text })
        });
    }

    fn report_after(&self, millis: u64, report: Report) {
        self.spawn_for_turn(
            tokio::time::sleep(Duration::from_millis(millis)).map(|()| Some(report)),
        );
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
