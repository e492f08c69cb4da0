//! The actor that sends a request to a model and streams the reply back.
//!
//! Invariant: one message is one attempt. Whether to try again is the engine's decision, and is logged.

use std::sync::Arc;

use actix::{Actor, Context, Handler, Message, ResponseFuture};
use omp_engine::{Failure, FailureKind, Model, Report, Seq};
use omp_host::Providers;
use omp_host::providers::{Endpoint, refresh};
use omp_tools::Reporter;
use tokio_util::sync::CancellationToken;

use super::Exchange;
use crate::supervised::PANICKED;

/// Asks for one request to be sent. The reply comes as [`Report::Streamed`], the last of which ends in
/// `Delta::Finished`. A cancelled job is `Ok`.
#[derive(Message)]
#[rtype(result = "Result<(), Failure>")]
pub struct Stream {
    pub request: Seq,
    pub model: Arc<Model>,
    pub endpoint: Endpoint,
    pub body: Vec<u8>,
    pub cancel: CancellationToken,
    pub reporter: Reporter,
}

/// Streams the reply to each request that it is sent.
#[derive(Clone)]
pub struct ModelActor {
    pub providers: Providers,
}

impl Actor for ModelActor {
    type Context = Context<Self>;
}

impl Handler<Stream> for ModelActor {
    type Result = ResponseFuture<Result<(), Failure>>;

    fn handle(&mut self, job: Stream, _: &mut Context<Self>) -> Self::Result {
        let work =
            job.cancel.clone().run_until_cancelled_owned(stream(self.providers.clone(), job));
        // The connection's task hands over one chunk at a time. Between two of the runtime's own tasks that costs no
        // system call, as it would on the actors' local set.
        let task = tokio::spawn(work);
        Box::pin(async move {
            let outcome = task.await.map_err(|_| Failure::new(FailureKind::Rejected, PANICKED))?;
            outcome.unwrap_or(Ok(()))
        })
    }
}

async fn stream(providers: Providers, job: Stream) -> Result<(), Failure> {
    let base_url = job.endpoint.base_url.clone();
    let mut exchange = Exchange::open(&providers, &job.model, job.endpoint, job.body).await?;
    refresh::in_background(&providers, &job.model.provider, &base_url);
    while let Some(deltas) = exchange.next().await? {
        job.reporter.report(Report::Streamed { request: job.request, deltas }).await;
    }
    Ok(())
}
