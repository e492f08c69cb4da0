//! The actor, which keeps each language's interpreter and knows what became of its variables.

use std::collections::BTreeMap;
use std::rc::Rc;

use actix::{Actor, Context, Handler, Message, ResponseFuture};
use futures_util::future::join_all;
use omp_engine::approval::Sandbox;
use omp_engine::cells::{Cell, Ending, Language, Loss};
use omp_host::Host;
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

use super::cell::{self, CellEvent};
use super::context::CellContext;
use super::interpreter::{IdleInterpreter, Interpreter, Probe};
use super::settings::is_single_use;
use crate::supervised::catch_panic;

/// What is said in the place of an interpreter's exit status, after a panic.
pub const BY_A_PANIC: &str = "through a bug in omp";

/// Runs a session's cells, on one interpreter for each language.
pub struct KernelActor {
    host: Host,
    /// Cells of one language take turns, in the order in which they came.
    kernels: BTreeMap<Language, Rc<Mutex<LanguageKernel>>>,
}

impl KernelActor {
    pub fn new(host: Host) -> Self {
        Self { host, kernels: BTreeMap::new() }
    }
}

impl Actor for KernelActor {
    type Context = Context<Self>;
}

/// Asks for a cell to be run, and is answered when that is over. The sender keeps the time.
#[derive(Message)]
#[rtype(result = "Ending")]
pub struct RunCell {
    pub cell: Cell,
    pub context: CellContext,
    pub interrupt: CancellationToken,
    pub events: mpsc::Sender<CellEvent>,
}

impl Handler<RunCell> for KernelActor {
    type Result = ResponseFuture<Ending>;

    fn handle(&mut self, job: RunCell, _: &mut Context<Self>) -> Self::Result {
        let first = || {
            let mut kernel = LanguageKernel::default();
            if job.context.languages_used.contains(&job.cell.language) {
                kernel.lose(Loss::Resumed);
            }
            Rc::new(Mutex::new(kernel))
        };
        let kernel = self.kernels.entry(job.cell.language).or_insert_with(first).clone();
        let host = self.host.clone();
        Box::pin(async move {
            let Some(mut kernel) = job.interrupt.run_until_cancelled(kernel.lock()).await else {
                return Ending::NotStarted;
            };
            catch_panic(kernel.run(&job, &host)).await.unwrap_or_else(|| {
                kernel.lose(Loss::Died(BY_A_PANIC.into()));
                Ending::Died(BY_A_PANIC.into())
            })
        })
    }
}

/// Lets each interpreter flush its files and exit.
#[derive(Message)]
#[rtype(result = "()")]
pub struct ShutDown;

impl Handler<ShutDown> for KernelActor {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: ShutDown, _: &mut Context<Self>) -> Self::Result {
        let kernels = std::mem::take(&mut self.kernels).into_values();
        let idle = kernels.filter_map(|kernel| kernel.try_lock().ok()?.idle.take());
        let ends = join_all(idle.map(|idle| async {
            if let Some((interpreter, _)) = idle.wake().await {
                interpreter.shut_down().await;
            }
        }));
        Box::pin(async { drop(ends.await) })
    }
}

/// One language's interpreter between cells, and the losses of its variables that are yet to be told.
#[derive(Default)]
struct LanguageKernel {
    idle: Option<IdleInterpreter>,
    /// The sandbox of the last cell. A process keeps the one that it was started in.
    sandbox: Sandbox,
    /// The last loss, until a cell has told of it.
    unreported: Option<Loss>,
    /// The same, until a cell that the model sees has. It does not see all of the user's.
    unreported_to_model: Option<Loss>,
}

impl LanguageKernel {
    async fn run(&mut self, job: &RunCell, host: &Host) -> Ending {
        let RunCell { cell, context, interrupt, events } = job;
        let kept = self.wake(job, host.config.safeguards().sandbox).await;
        let unreported = self.unreported.take();
        let loss = if context.model_hears { self.unreported_to_model.take() } else { unreported };
        if let Some(loss) = loss {
            let _ = events.send(CellEvent::Lost(loss)).await;
        }
        let start = interrupt.run_until_cancelled(Interpreter::start(cell.language, &host.config));
        let mut interpreter = match kept {
            Some(interpreter) => interpreter,
            None => match start.await {
                Some(Ok((interpreter, Probe { program, passed_over, .. }))) => {
                    for reason in passed_over {
                        let program = program.clone();
                        let _ = events.send(CellEvent::PassedOver { reason, program }).await;
                    }
                    interpreter
                }
                Some(Err(error)) => return Ending::Unavailable(error),
                None => return Ending::NotStarted,
            },
        };
        let ending = cell::run(&mut interpreter, &cell.code, interrupt, events).await;
        match ending.loss() {
            Some(loss) => self.lose(loss),
            None if is_single_use(cell.language, &host.config) => {
                interpreter.shut_down().await;
                self.lose(Loss::PerCall);
            }
            None => self.idle = Some(interpreter.rest()),
        }
        ending
    }

    /// The interpreter of the last cell, if this one can have it.
    async fn wake(&mut self, job: &RunCell, sandbox: Sandbox) -> Option<Interpreter> {
        let started_in = std::mem::replace(&mut self.sandbox, sandbox);
        let (mut interpreter, exit) = self.idle.take()?.wake().await?;
        let loss = match exit {
            Some(exit) => Loss::Died(exit.to_string()),
            None if job.cell.reset => Loss::Reset,
            None if started_in != sandbox => Loss::SandboxChanged,
            None => return Some(interpreter),
        };
        let _ = job.events.send(CellEvent::Earlier(interpreter.backlog.take())).await;
        interpreter.shut_down().await;
        self.lose(loss);
        None
    }

    fn lose(&mut self, loss: Loss) {
        self.unreported = Some(loss.clone());
        self.unreported_to_model = Some(loss);
    }
}

#[cfg(test)]
mod tests {
    use omp_test_support::Scenario;

    use super::*;
    use crate::supervised::Supervised;
    use omp_host::{Config, Workspace};

    #[actix::test]
    async fn after_a_panic_the_next_cell_has_a_new_kernel_and_is_told_so() {
        let omp = Scenario::new("omp", []);
        let workspace = Workspace::locate(&omp.project, omp.variables.clone()).unwrap();
        let host = Host::new(Config::with_defaults(workspace));
        let kernel = Supervised::new(move || KernelActor::new(host.clone()));
        let language = Language::Python;
        let (events, mut event) = mpsc::channel(16);
        let (title, code) = (None, "1".into());
        let cell = Cell { language, title, code, timeout_ms: 0, reset: false, syntax: "py" };
        let job = || RunCell {
            cell: cell.clone(),
            context: CellContext { model_hears: true, languages_used: [language].into() },
            interrupt: CancellationToken::new(),
            events: events.clone(),
        };

        drop(kernel.doom());
        assert!(kernel.address().send(job()).await.is_err());
        assert_eq!(kernel.address().send(job()).await.unwrap(), Ending::Succeeded);
        assert!(matches!(event.try_recv(), Ok(CellEvent::Lost(_))));
    }
}
