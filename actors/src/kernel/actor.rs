//! The actor, which keeps each language's interpreter and knows what became of its variables.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use actix::{Actor, Context, Handler, Message, ResponseFuture};
use futures_util::future::join_all;
use omp_engine::cells::{Cell, Circumstances, Ending, Language, Loss};
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

use super::cell::{self, CellEvent};
use super::interpreter::{Interpreter, Resting};
use super::settings::{KERNEL_MODE, KernelMode};
use crate::Environment;

pub struct Kernel {
    environment: Arc<Environment>,
    /// Cells of one language take turns, in the order in which they came.
    slots: BTreeMap<Language, Rc<Mutex<Slot>>>,
}

impl Kernel {
    pub fn new(environment: Arc<Environment>) -> Self {
        Self { environment, slots: BTreeMap::new() }
    }
}

impl Actor for Kernel {
    type Context = Context<Self>;
}

/// Answered when the cell is over. Keeping time is the sender's business.
#[derive(Message)]
#[rtype(result = "Ending")]
pub struct RunCell {
    pub cell: Cell,
    pub circumstances: Circumstances,
    pub interrupt: CancellationToken,
    pub events: mpsc::Sender<CellEvent>,
}

impl Handler<RunCell> for Kernel {
    type Result = ResponseFuture<Ending>;

    fn handle(&mut self, job: RunCell, _: &mut Context<Self>) -> Self::Result {
        let first = || {
            let mut slot = Slot::default();
            if job.circumstances.languages_used.contains(&job.cell.language) {
                slot.lose(Loss::Resumed);
            }
            Rc::new(Mutex::new(slot))
        };
        let slot = self.slots.entry(job.cell.language).or_insert_with(first).clone();
        let environment = self.environment.clone();
        Box::pin(async move {
            match job.interrupt.run_until_cancelled(slot.lock()).await {
                Some(mut slot) => slot.run(&job, &environment).await,
                None => Ending::NotStarted,
            }
        })
    }
}

/// Lets each interpreter flush its files and exit.
#[derive(Message)]
#[rtype(result = "()")]
pub struct ShutDown;

impl Handler<ShutDown> for Kernel {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: ShutDown, _: &mut Context<Self>) -> Self::Result {
        let slots = std::mem::take(&mut self.slots).into_values();
        let resting = slots.filter_map(|slot| slot.try_lock().ok()?.resting.take());
        let ends = join_all(resting.map(|resting| async {
            if let Some((interpreter, _)) = resting.wake().await {
                interpreter.shut_down().await;
            }
        }));
        Box::pin(async { drop(ends.await) })
    }
}

#[derive(Default)]
struct Slot {
    resting: Option<Resting>,
    /// The last loss, until a cell has told of it.
    untold: Option<Loss>,
    /// The same, until a cell that the model sees has. It does not see all of the user's.
    untold_to_model: Option<Loss>,
}

impl Slot {
    async fn run(&mut self, job: &RunCell, environment: &Environment) -> Ending {
        let RunCell { cell, circumstances, interrupt, events } = job;
        let kept = self.wake(job).await;
        let untold = self.untold.take();
        let loss = if circumstances.model_hears { self.untold_to_model.take() } else { untold };
        if let Some(loss) = loss {
            let _ = events.send(CellEvent::Lost(loss)).await;
        }
        let start = interrupt.run_until_cancelled(Interpreter::start(cell.language, environment));
        let mut interpreter = match kept {
            Some(interpreter) => interpreter,
            None => match start.await {
                Some(Ok((interpreter, _))) => interpreter,
                Some(Err(error)) => return Ending::Unavailable(error),
                None => return Ending::NotStarted,
            },
        };
        let ending = cell::run(&mut interpreter, &cell.code, interrupt, events).await;
        let is_single_use = cell.language == Language::Python
            && environment.setting(&KERNEL_MODE) == KernelMode::PerCall;
        match ending.loss() {
            Some(loss) => self.lose(loss),
            None if is_single_use => {
                interpreter.shut_down().await;
                self.lose(Loss::PerCall);
            }
            None => self.resting = Some(interpreter.rest()),
        }
        ending
    }

    /// The interpreter of the last cell, if this one can have it.
    async fn wake(&mut self, job: &RunCell) -> Option<Interpreter> {
        let (mut interpreter, exit) = self.resting.take()?.wake().await?;
        if exit.is_none() && !job.cell.reset {
            return Some(interpreter);
        }
        let _ = job.events.send(CellEvent::Earlier(interpreter.backlog.take())).await;
        interpreter.shut_down().await;
        self.lose(exit.map_or(Loss::Reset, |exit| Loss::Died(exit.to_string())));
        None
    }

    fn lose(&mut self, loss: Loss) {
        (self.untold, self.untold_to_model) = (Some(loss.clone()), Some(loss));
    }
}
