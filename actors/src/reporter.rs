//! A worker's line back to its session.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use actix::{Message, Recipient};
use omp_engine::approval::{Answer, Question};
use omp_engine::{CallId, Image, Outcome, Report, Seq, Severity, State};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::Environment;

/// How many events the log may be behind before producers wait for it.
const MOST_UNWRITTEN: Seq = 64;
const MOST_WARNINGS_AT_ONCE: usize = 20;
const MOST_WARNINGS_KEPT: usize = 10_000;

/// The warnings that the user has had.
#[derive(Default)]
pub(crate) struct Warned(Mutex<HashSet<String>>);

impl Warned {
    fn is_news(&self, warning: &str) -> bool {
        let mut given = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if given.len() >= MOST_WARNINGS_KEPT {
            given.clear();
        }
        given.insert(warning.to_owned())
    }
}

/// Answered with the session's position after the report.
#[derive(Message)]
#[rtype(result = "Seq")]
pub struct Reported(pub Report);

/// A running call wants another tool run. Answered when that call has finished, or with `None` if it never began.
#[derive(Message)]
#[rtype(result = "Option<CallResult>")]
pub struct RunCall {
    pub parent: CallId,
    pub name: String,
    pub arguments: String,
}

/// A running call has a question for the user, about a call of this name and these arguments. Answered with `None` if
/// the question is dropped first.
#[derive(Message)]
#[rtype(result = "Option<Answer>")]
pub struct Pose {
    pub about: RunCall,
    pub question: Question,
    pub retracted: CancellationToken,
}

/// Answered with the session's state, for a worker that needs a fact from the log.
#[derive(Message)]
#[rtype(result = "State")]
pub struct Inspect;

#[derive(Clone, Debug)]
pub struct CallResult {
    pub outcome: Outcome,
    pub text: String,
    pub images: Vec<Image>,
}

#[derive(Clone)]
pub struct Reporter {
    reports: Recipient<Reported>,
    calls: Recipient<RunCall>,
    states: Recipient<Inspect>,
    questions: Option<Recipient<Pose>>,
    written: watch::Receiver<Seq>,
}

impl Reporter {
    pub fn new(
        reports: Recipient<Reported>,
        calls: Recipient<RunCall>,
        states: Recipient<Inspect>,
        written: watch::Receiver<Seq>,
    ) -> Self {
        Self { reports, calls, states, questions: None, written }
    }

    /// Without this, no question gets an answer.
    #[must_use]
    pub fn asking(self, questions: Recipient<Pose>) -> Self {
        Self { questions: Some(questions), ..self }
    }

    /// Returns once the session has the report and the log is not far behind. A closed session ignores it.
    pub async fn report(&self, report: Report) {
        if let Ok(seq) = self.reports.send(Reported(report)).await {
            self.until_committed(seq.saturating_sub(MOST_UNWRITTEN)).await;
        }
    }

    pub async fn until_committed(&self, seq: Seq) {
        let _ = self.written.clone().wait_for(|written| *written >= seq).await;
    }

    /// A closed session's is empty.
    pub async fn state(&self) -> State {
        self.states.send(Inspect).await.unwrap_or_default()
    }

    /// Returns once the log holds all that has happened so far.
    pub async fn until_written(&self) {
        let seq = self.state().await.seq;
        self.until_committed(seq).await;
    }

    pub async fn notice(&self, severity: Severity, text: impl Into<String>) {
        self.report(Report::Noticed { severity, text: text.into() }).await;
    }

    /// Dropping the future takes the question back.
    pub async fn pose(
        &self,
        parent: CallId,
        name: String,
        arguments: String,
        question: Question,
    ) -> Option<Answer> {
        let (about, retracted) = (RunCall { parent, name, arguments }, CancellationToken::new());
        let _retracts = retracted.clone().drop_guard();
        self.questions.as_ref()?.send(Pose { about, question, retracted }).await.ok().flatten()
    }

    /// For faults that each turn would find again. Of a flood, the rest wait for the next time.
    pub async fn warn_once(
        &self,
        environment: &Environment,
        warnings: impl IntoIterator<Item = String>,
    ) {
        let news = warnings.into_iter().filter(|warning| environment.warned.is_news(warning));
        for warning in news.take(MOST_WARNINGS_AT_ONCE) {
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
        self.calls.send(RunCall { parent, name, arguments }).await.ok().flatten()
    }
}
