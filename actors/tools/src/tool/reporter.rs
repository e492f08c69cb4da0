//! A worker's line back to its session.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use omp_engine::approval::{Answer, Question};
use omp_engine::{CallId, Image, Outcome, Report, Seq, Severity, State};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// How many events the log may be behind before producers wait for it.
pub const MAX_UNWRITTEN: Seq = 64;
const MAX_WARNINGS_AT_ONCE: usize = 20;
const MAX_WARNINGS_KEPT: usize = 10_000;

/// The warnings that the user has had.
#[derive(Default)]
pub struct Warned(Mutex<HashSet<String>>);

impl Warned {
    fn is_news(&self, warning: &str) -> bool {
        let mut given = self.0.lock();
        if given.len() >= MAX_WARNINGS_KEPT {
            given.clear();
        }
        given.insert(warning.to_owned())
    }
}

/// A call that a running call makes, or asks the user about.
pub struct NestedCall {
    pub parent: CallId,
    pub name: String,
    pub arguments: String,
}

/// The messages that a session takes from its workers. Each gives `None` if the session has closed.
pub trait Mailbox: Send + Sync {
    /// Gives the session's position after the report.
    fn report(&self, report: Report) -> BoxFuture<'_, Option<Seq>>;
    /// Runs another tool, and gives its result once it has finished.
    fn call(&self, call: NestedCall) -> BoxFuture<'_, Option<CallResult>>;
    /// Asks the user about a call. Cancelling `retracted` takes the question back.
    fn ask(
        &self,
        about: NestedCall,
        question: Question,
        retracted: CancellationToken,
    ) -> BoxFuture<'_, Option<Answer>>;
    fn state(&self) -> BoxFuture<'_, Option<State>>;
}

/// How a nested call ended.
#[derive(Clone, Debug)]
pub struct CallResult {
    pub outcome: Outcome,
    pub text: String,
    pub images: Vec<Image>,
}

/// A worker's line back to its session.
#[derive(Clone)]
pub struct Reporter {
    session: Arc<dyn Mailbox>,
    /// The last event that the log holds.
    written: watch::Receiver<Seq>,
    warned: Arc<Warned>,
}

impl Reporter {
    pub fn new(
        session: Arc<dyn Mailbox>,
        written: watch::Receiver<Seq>,
        warned: Arc<Warned>,
    ) -> Self {
        Self { session, written, warned }
    }

    /// Returns once the session has the report and the log is not far behind. A closed session ignores it.
    pub async fn report(&self, report: Report) {
        if let Some(seq) = self.session.report(report).await {
            self.until_committed(seq.saturating_sub(MAX_UNWRITTEN)).await;
        }
    }

    /// Returns once the log holds the event `seq`.
    pub async fn until_committed(&self, seq: Seq) {
        let _ = self.written.clone().wait_for(|written| *written >= seq).await;
    }

    /// The session's present state, which is empty once it has closed.
    pub async fn state(&self) -> State {
        self.session.state().await.unwrap_or_default()
    }

    /// Returns once the log holds all that has happened so far.
    pub async fn until_written(&self) {
        let seq = self.state().await.seq;
        self.until_committed(seq).await;
    }

    pub async fn notice(&self, severity: Severity, text: impl Into<String>) {
        self.report(Report::Noticed { severity, text: text.into() }).await;
    }

    /// Asks the user about a call. Dropping the future takes the question back.
    pub async fn ask(
        &self,
        parent: CallId,
        name: String,
        arguments: String,
        question: Question,
    ) -> Option<Answer> {
        let retracted = CancellationToken::new();
        let _retracts = retracted.clone().drop_guard();
        self.session.ask(NestedCall { parent, name, arguments }, question, retracted).await
    }

    /// Gives the warnings that the user has not had, for faults that each turn finds again. Any beyond
    /// the limit for one time wait for the next.
    pub async fn warn_once(&self, warnings: impl IntoIterator<Item = String>) {
        let news = warnings.into_iter().filter(|warning| self.warned.is_news(warning));
        for warning in news.take(MAX_WARNINGS_AT_ONCE) {
            self.notice(Severity::Warning, warning).await;
        }
    }

    /// Runs a tool for `parent`, through the gate like any other call.
    pub async fn call(
        &self,
        parent: CallId,
        name: String,
        arguments: String,
    ) -> Option<CallResult> {
        self.session.call(NestedCall { parent, name, arguments }).await
    }
}
