//! What one session asks the server before a turn. A slow answer is not waited for: it is told at a later turn.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, Shared};
use omp_engine::memory::blocks::{self, Fact, MentalModel};
use omp_engine::{State, memory};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Server, models};
use crate::memory::failures::FailureReporter;
use crate::memory::settings::*;

/// Mental models are worth less of a wait than the facts are: this share of it.
const MODELS_SHARE: f64 = 0.3;

/// A request that goes on by itself. `None` is a failure.
type BackgroundRequest<T> = Shared<LocalBoxFuture<'static, Option<T>>>;

/// Fetches facts and mental models for one session's turns.
pub struct Recaller {
    failures: Rc<FailureReporter>,
    stop: CancellationToken,
    facts: RefCell<Option<BackgroundRequest<Vec<Fact>>>>,
    models: RefCell<Option<BackgroundRequest<Vec<MentalModel>>>>,
    models_asked_at: Cell<Option<Instant>>,
}

impl Recaller {
    pub fn new(failures: Rc<FailureReporter>, stop: CancellationToken) -> Self {
        let (facts, models, models_asked_at) = Default::default();
        Self { failures, stop, facts, models, models_asked_at }
    }

    /// What the model is to be told, and whether no recall is owed any more.
    pub async fn recall(&self, state: &State) -> (String, bool) {
        let server = Server::new(self.failures.scope.clone());
        let wait = if self.failures.is_slow.get() { 0 } else { server.setting(&WAIT) };
        let (models, facts) =
            tokio::join!(self.models(&server, state, wait), self.facts(&server, state, wait));
        let told = [
            blocks::mental_models(state, &models, server.setting(&MODELS_CHARACTERS)),
            blocks::facts(
                state,
                facts.as_deref().unwrap_or_default(),
                server.setting(&RECALL_TOKENS),
            ),
        ];
        (blocks::hindsight(state, told), facts.is_some())
    }

    /// The facts for this turn, or `None` while they are still owed.
    async fn facts(&self, server: &Server, state: &State, wait: u64) -> Option<Vec<Fact>> {
        if state.memory.recalled || !server.setting(&AUTO_RECALL) {
            return Some(Vec::new());
        }
        let earlier = self.facts.take().filter(|request| request.peek() != Some(&None));
        let request = match earlier {
            Some(request) => request,
            None => {
                let max = usize::try_from(server.setting(&RECALL_QUERY)).unwrap_or(0);
                let query = memory::query(state, server.setting(&RECALL_TURNS), max)?;
                let (server, failures) = (server.clone(), self.failures.clone());
                self.start(async move {
                    let facts = server.recall(&query).await;
                    match &facts {
                        Ok(_) => failures.recovered(),
                        Err(fault) => failures.failed(fault.error.clone()).await,
                    }
                    facts.ok()
                })
            }
        };
        self.facts.replace(Some(request.clone()));
        // It stays set if Esc ends the wait.
        let was_slow = self.failures.is_slow.replace(true);
        let Ok(facts) = timeout(Duration::from_millis(wait), request).await else {
            if !was_slow {
                self.failures.failed(server.silence(wait, &WAIT)).await;
            }
            return None;
        };
        self.failures.is_slow.set(false);
        self.facts.take();
        facts
    }

    async fn models(&self, server: &Server, state: &State, wait: u64) -> Vec<MentalModel> {
        if !server.setting(&MODELS) {
            return Vec::new();
        }
        let is_first = state.memory.prompt.is_none();
        let interval = Duration::from_millis(server.setting(&MODELS_INTERVAL));
        let is_stale = self.models_asked_at.get().is_none_or(|at| at.elapsed() >= interval);
        let fetched = self.models.borrow_mut().take_if(|request| request.peek().is_some());
        let fetched = fetched.and_then(|request| request.peek().cloned());
        if (is_first || is_stale || fetched == Some(None)) && self.models.borrow().is_none() {
            self.models_asked_at.set(Some(Instant::now()));
            let (server, stop) = (server.clone(), self.stop.clone());
            self.models.replace(Some(self.start(async move {
                let models = models::list(&server).await.ok()?;
                if server.setting(&MODELS_SEED) {
                    let known = models.clone();
                    let seeded = async move { models::seed(&server, &known).await };
                    actix::spawn(stop.run_until_cancelled_owned(seeded));
                }
                Some(models)
            })));
        }
        let asked = self.models.borrow().clone().filter(|_| is_first);
        let fresh = match asked {
            Some(request) => {
                timeout(Duration::from_millis(wait).mul_f64(MODELS_SHARE), request).await.ok()
            }
            None => None,
        };
        fresh.or(fetched).flatten().unwrap_or_default()
    }

    fn start<T: Clone + 'static>(
        &self,
        work: impl Future<Output = Option<T>> + 'static,
    ) -> BackgroundRequest<T> {
        let work = self.stop.clone().run_until_cancelled_owned(work).map(Option::flatten);
        let request = work.boxed_local().shared();
        actix::spawn(request.clone());
        request
    }
}
