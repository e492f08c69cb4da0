//! The actor that runs permitted calls.

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::time::Duration;

use actix::{Actor, Context, Handler, Message, ResponseFuture};
use futures_util::FutureExt;
use futures_util::future::join;
use omp_engine::{Outcome, State};
use omp_host::Host;
use omp_tools::snapshots::{AtRisk, Recorder, Recording};
use omp_tools::tool::artifact;
use omp_tools::{AnyTool, Arguments, CallContext, Reach, Reporter, ToolError};
use tokio_util::sync::CancellationToken;

use crate::approval::Permit;

/// How long a cancelled tool has to stop by itself.
const GRACE: Duration = Duration::from_secs(6);

/// Runs each permitted call, records the files that it changes, and outlasts its panics.
#[derive(Clone)]
pub struct ExecutorActor {
    pub host: Host,
    pub recorder: Recorder,
    /// The session's own folder.
    pub session: PathBuf,
}

impl Actor for ExecutorActor {
    type Context = Context<Self>;
}

/// Asks the executor to run a call to its end.
#[derive(Message)]
#[rtype(result = "Finished")]
pub struct Run {
    pub permit: Permit,
    pub cancel: CancellationToken,
    pub reporter: Reporter,
    pub state: State,
}

/// How a call ended.
pub struct Finished {
    pub outcome: Outcome,
    /// What follows the output that was reported while the call ran.
    pub text: String,
    pub facts: omp_engine::CallFacts,
}

impl Handler<Run> for ExecutorActor {
    type Result = ResponseFuture<Finished>;

    fn handle(
        &mut self,
        Run { permit, cancel, reporter, state }: Run,
        _: &mut Context<Self>,
    ) -> Self::Result {
        let (call, tool, arguments, at_risk) = permit.redeem();
        let recorder = self.recorder.clone();
        let context =
            CallContext::new(call, &self.host, self.session.clone(), cancel, reporter, state);
        Box::pin(
            async move { execute(&*tool, arguments, &at_risk, &recorder, context, GRACE).await },
        )
    }
}

async fn execute(
    tool: &dyn AnyTool,
    arguments: Arguments,
    at_risk: &AtRisk,
    recorder: &Recorder,
    context: CallContext,
    grace: Duration,
) -> Finished {
    let over = CancellationToken::new();
    let work = async {
        let _ends_reporting = over.drop_guard_ref();
        let reach = tool.reach(&arguments);
        let names_its_files = matches!(reach, Reach::Files(_));
        let CallContext { reporter, state, call, cancel, .. } = &context;
        if let Some(recording) =
            Recording::start(recorder, reporter, state, *call, reach, at_risk).await?
        {
            context.after_changes(recording.finish());
        }
        if cancel.is_cancelled() {
            return Err(ToolError::cancelled("[Cancelled before it began.]"));
        }
        let result = run_guarded(tool, arguments, &context, grace).await;
        // A file tool finishes the recording itself, if it changes anything.
        if !names_its_files {
            context.end_changes().await;
        }
        result
    };
    let ((), result) = join(context.keep_reporting(&over), work).await;
    let error = result.err();
    let whole_output = artifact::path(&context.session, context.call);
    let (text, facts) = context.finish(error.as_ref());
    if facts.is_cut {
        artifact::sync(whole_output).await;
    }
    Finished { outcome: error.map_or(Outcome::Succeeded, |error| error.outcome), text, facts }
}

/// Runs a tool that may panic, or ignore that it was cancelled.
async fn run_guarded(
    tool: &dyn AnyTool,
    arguments: Arguments,
    context: &CallContext,
    grace: Duration,
) -> Result<(), ToolError> {
    let run = AssertUnwindSafe(async { tool.run(arguments, context).await }).catch_unwind();
    let overdue = async {
        context.cancel.cancelled().await;
        tokio::time::sleep(grace).await;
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::sync::{Arc, Mutex};

    use futures_util::future::{BoxFuture, ready};
    use omp_engine::approval::{Answer, Question};
    use omp_engine::{Display, Report, Seq};
    use omp_host::{Config, Workspace};
    use omp_tools::{CallResult, Mailbox, NestedCall, Tool};
    use serde_json::json;

    use super::*;

    struct Listener(Arc<Mutex<Vec<Report>>>);

    impl Mailbox for Listener {
        fn report(&self, report: Report) -> BoxFuture<'_, Option<Seq>> {
            self.0.lock().unwrap().push(report);
            ready(Some(0)).boxed()
        }

        fn call(&self, _: NestedCall) -> BoxFuture<'_, Option<CallResult>> {
            ready(None).boxed()
        }

        fn ask(
            &self,
            _: NestedCall,
            _: Question,
            _: CancellationToken,
        ) -> BoxFuture<'_, Option<Answer>> {
            ready(None).boxed()
        }

        fn state(&self) -> BoxFuture<'_, Option<State>> {
            ready(None).boxed()
        }
    }

    struct Steps;

    impl Tool for Steps {
        const NAME: &'static str = "steps";
        type Args = Vec<String>;

        async fn run(&self, steps: Vec<String>, context: &CallContext) -> Result<(), ToolError> {
            for step in steps {
                match step.as_str() {
                    "diff" => context.display(diff()).await,
                    "panic" => panic!("out of bounds"),
                    "flood" => return Err(ToolError::new("no ".repeat(1 << 20))),
                    "ignore cancellation" => {
                        context.cancel.cancel();
                        std::future::pending().await
                    }
                    text => context.print(text).await,
                }
            }
            Ok(())
        }
    }

    fn diff() -> Display {
        Display::Diff { path: "a".into(), hunks: "+b".into() }
    }

    async fn run(steps: &[&str]) -> (Vec<Report>, Finished) {
        let folder = tempfile::tempdir().unwrap();
        let variables = BTreeMap::from([("HOME".into(), folder.path().into())]);
        let host =
            Host::new(Config::with_defaults(Workspace::locate(folder.path(), variables).unwrap()));
        let reports = Arc::default();
        let recorder = Arc::new(Listener(Arc::clone(&reports)));
        let reporter = Reporter::new(recorder, tokio::sync::watch::channel(0).1, Arc::default());
        let (session, cancel) = (folder.path().to_owned(), CancellationToken::new());
        let context = CallContext::new(1, &host, session, cancel, reporter, State::default());
        let finished = execute(
            &Steps,
            json!(steps),
            &AtRisk::default(),
            &Recorder::new(host.config, false),
            context,
            Duration::from_millis(1),
        )
        .await;
        (reports.lock().unwrap().clone(), finished)
    }

    #[actix::test]
    async fn a_quick_call_says_everything_as_it_finishes() {
        let (reports, finished) = run(&["one ", "two"]).await;
        assert_eq!((reports, finished.text.as_str()), (vec![], "one two"));
    }

    #[actix::test]
    async fn a_display_keeps_its_place_in_the_text() {
        let (reports, finished) = run(&["before", "diff", "after"]).await;
        let before = Report::Printed { call: 1, text: "before".into() };
        assert_eq!(reports, [before, Report::Displayed { call: 1, display: diff() }]);
        assert_eq!(finished.text, "after");
    }

    #[actix::test]
    async fn a_panic_fails_the_call_and_keeps_its_output() {
        let (_, finished) = run(&["so far", "panic"]).await;
        assert_eq!(finished.outcome, Outcome::Failed);
        assert!(finished.text.starts_with("so far\nThe `steps` tool crashed"));
        assert!(finished.text.contains("out of bounds"));
    }

    #[actix::test]
    async fn an_error_is_bounded_like_any_output() {
        let (_, finished) = run(&["flood"]).await;
        assert!(finished.text.len() < 50_000 && finished.text.contains("artifact://1"));
        assert!(finished.facts.is_cut);
    }

    #[actix::test]
    async fn a_tool_that_ignores_cancellation_is_abandoned() {
        let (_, finished) = run(&["ignore cancellation"]).await;
        assert_eq!(finished.outcome, Outcome::Cancelled);
    }
}
