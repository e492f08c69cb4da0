//! The actor that runs permitted calls.

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Context, Handler, Message, ResponseFuture};
use futures_util::FutureExt;
use futures_util::future::join;
use omp_engine::Outcome;
use omp_engine::files::Seen;
use tokio_util::sync::CancellationToken;

use super::{AnyTool, Arguments, CallContext, ToolError};
use crate::approval::Permit;
use crate::{Environment, Reporter};

/// How long a cancelled tool has to stop by itself.
const GRACE: Duration = Duration::from_secs(6);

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
    /// `State::seen`.
    pub seen: Arc<Seen>,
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
        Run { permit, cancel, reporter, seen }: Run,
        _: &mut Context<Self>,
    ) -> Self::Result {
        let (call, tool, arguments) = permit.redeem();
        let (environment, session) = (self.environment.clone(), self.session.clone());
        let context = CallContext::new(call, environment, session, cancel, reporter, seen);
        Box::pin(async move {
            let over = CancellationToken::new();
            let work = async {
                let _ends_reporting = over.drop_guard_ref();
                contained(&*tool, arguments, &context).await
            };
            let ((), result) = join(context.keep_reporting(&over), work).await;
            let error = result.err();
            let text = context.finish(error.as_ref());
            Finished { outcome: error.map_or(Outcome::Succeeded, |error| error.outcome), text }
        })
    }
}

/// Runs a tool that may panic, or ignore that it was cancelled.
async fn contained(
    tool: &dyn AnyTool,
    arguments: Arguments,
    context: &CallContext,
) -> Result<(), ToolError> {
    let run = AssertUnwindSafe(async { tool.run(arguments, context).await }).catch_unwind();
    let overdue = async {
        context.cancel.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        biased;
        () = overdue => Err(ToolError::cancelled("[Cancelled. The tool did not stop in time, and was abandoned.]")),
        result = run => result.unwrap_or_else(|panic| {
            let cause = panic.downcast_ref::<String>().map(String::as_str);
            let cause = cause.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
            Err(ToolError::new(format!(
                "The `{}` tool crashed, which is a bug in omp: {cause}. Check what it changed before going on.",
                tool.name()
            )))
        }),
    }
}
