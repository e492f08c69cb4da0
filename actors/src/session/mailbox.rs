//! The messages that workers send to the session actor.

use actix::{Addr, Message};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use omp_engine::approval::{Answer, Question};
use omp_engine::{Report, Seq, State};
use omp_tools::{CallResult, Mailbox, NestedCall};
use tokio_util::sync::CancellationToken;

use super::actor::SessionActor;

/// A worker's report. Answered with the session's position after it.
#[derive(Message)]
#[rtype(result = "Seq")]
pub struct Reported(pub Report);

/// A running call wants another tool run. Answered when that call has finished, or with `None` if it never began.
#[derive(Message)]
#[rtype(result = "Option<CallResult>")]
pub struct RunCall(pub NestedCall);

/// A running call has a question for the user. Answered with `None` if the question is dropped first.
#[derive(Message)]
#[rtype(result = "Option<Answer>")]
pub struct AskUser {
    pub about: NestedCall,
    pub question: Question,
    pub retracted: CancellationToken,
}

/// Asks for the session's state, for a worker that needs a fact from the log.
#[derive(Message)]
#[rtype(result = "State")]
pub struct Inspect;

/// The session actor as tools see it, since they know nothing of actors.
pub struct SessionMailbox(pub Addr<SessionActor>);

impl Mailbox for SessionMailbox {
    fn report(&self, report: Report) -> BoxFuture<'_, Option<Seq>> {
        self.0.send(Reported(report)).map(Result::ok).boxed()
    }

    fn call(&self, call: NestedCall) -> BoxFuture<'_, Option<CallResult>> {
        self.0.send(RunCall(call)).map(Result::unwrap_or_default).boxed()
    }

    fn ask(
        &self,
        about: NestedCall,
        question: Question,
        retracted: CancellationToken,
    ) -> BoxFuture<'_, Option<Answer>> {
        self.0.send(AskUser { about, question, retracted }).map(Result::unwrap_or_default).boxed()
    }

    fn state(&self) -> BoxFuture<'_, Option<State>> {
        self.0.send(Inspect).map(Result::ok).boxed()
    }
}
