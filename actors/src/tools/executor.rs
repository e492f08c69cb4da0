//! The actor that runs permitted calls.

use std::path::PathBuf;
use std::sync::Arc;

use actix::{Actor, Context, Handler, Message, ResponseFuture};
use omp_engine::Outcome;
use tokio_util::sync::CancellationToken;

use super::{CallContext, ToolError};
use crate::approval::Permit;
use crate::{Environment, Reporter};

pub struct Executor {
    pub environment: Arc<Environment>,
    /// The session's own folder.
    pub session: PathBuf,
}

impl Actor for Executor {
    type Context = Context<Self>;
}

#[derive(Message)]
#[rtype(result = "Finished")]
pub struct Run {
    pub permit: Permit,
    pub cancel: CancellationToken,
    pub reporter: Reporter,
}

pub struct Finished {
    pub outcome: Outcome,
    /// What follows the output that was reported while the call ran.
    pub text: String,
}

impl Handler<Run> for Executor {
    type Result = ResponseFuture<Finished>;

    fn handle(
        &mut self,
        Run { permit, cancel, reporter }: Run,
        _: &mut Context<Self>,
    ) -> Self::Result {
        let (call, tool, arguments) = permit.redeem();
        let (environment, session) = (self.environment.clone(), self.session.clone());
        Box::pin(async move {
            let context = CallContext { call, environment, session, cancel, reporter };
            match tool.run(arguments, &context).await {
                Ok(()) => Finished { outcome: Outcome::Succeeded, text: String::new() },
                Err(ToolError { outcome, text }) => Finished { outcome, text },
            }
        })
    }
}
