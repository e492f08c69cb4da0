//! One cell on a live interpreter, and stopping it.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::future::pending;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use omp_engine::cells::{Ending, Loss};
use omp_host::process::{Child, Signal};
use omp_tools::CallResult;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::channel::Channel;
use super::frames::{self, Bundle, Frame};
use super::interpreter::{Backlog, Interpreter};
use super::output_merger::RunnerEvent;

/// The time between SIGINT and SIGTERM.
const INTERRUPT_TIMEOUT: Duration = Duration::from_secs(3);
/// The time for reading what a killed interpreter printed last.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(500);

/// What a running cell tells its call.
pub enum CellEvent {
    /// The cell has none of the variables of those before it.
    Lost(Loss),
    /// What threads and children printed since the last cell.
    Earlier(String),
    /// The kernel runs on `program`, and not in the project's virtual environment.
    PassedOver {
        reason: String,
        program: std::path::PathBuf,
    },
    Output(Bytes),
    Display(Bundle),
    Status {
        op: String,
        text: String,
    },
    /// Dropping `result` fails the call.
    Call {
        name: String,
        arguments: String,
        result: oneshot::Sender<CallResult>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Force {
    None,
    Interrupted,
    Killed,
}

/// Runs one cell, and stops it by force if an interrupt does not. The interpreter is of no more use after an ending
/// that loses its variables.
pub(super) async fn run(
    Interpreter { child, channel, backlog }: &mut Interpreter,
    code: &str,
    interrupt: &CancellationToken,
    events: &mpsc::Sender<CellEvent>,
) -> Ending {
    let (started, force) = (Notify::new(), Cell::new(Force::None));
    let escalate = async {
        interrupt.cancelled().await;
        let ask = async {
            started.notified().await;
            force.set(Force::Interrupted);
            child.signal(Signal::INT);
            pending::<()>().await;
        };
        let _ = timeout(INTERRUPT_TIMEOUT, ask).await;
        force.set(Force::Killed);
        child.terminate().await;
        sleep(DRAIN_TIMEOUT).await;
    };
    channel.send(&frames::cell(code));
    let ending = tokio::select! {
        // The signal goes before the failures of the cell's calls, so the cell does not take one for a mishap and go on.
        biased;
        () = escalate => Ending::Killed,
        ending = relay(child, channel, backlog, &started, events) => ending,
    };
    match (force.get(), ending) {
        (Force::None, ending) => ending,
        (Force::Interrupted, Ending::Succeeded | Ending::Raised) => Ending::Interrupted,
        (Force::Interrupted | Force::Killed, _) => Ending::Killed,
    }
}

/// Passes the runner's events on, and its calls' results back, until the cell ends. Waits whenever `events` is full,
/// and then so does the cell.
async fn relay(
    child: &Child,
    channel: &mut Channel,
    backlog: &mut Backlog,
    started: &Notify,
    events: &mpsc::Sender<CellEvent>,
) -> Ending {
    let (mut results, mut unanswered) = (FuturesUnordered::new(), BTreeSet::new());
    let mut has_started = false;
    loop {
        let event = tokio::select! {
            event = channel.next(child) => event,
            Some((id, result)) = results.next() => {
                unanswered.remove(&id);
                channel.send(&frames::reply(id, result));
                continue;
            }
        };
        let event = match event {
            RunnerEvent::Exited(exit) => return Ending::Died(exit.to_string()),
            RunnerEvent::Frame(Frame::Started) => {
                has_started = true;
                started.notify_one();
                CellEvent::Earlier(backlog.take())
            }
            RunnerEvent::Frame(Frame::Done { failed }) => {
                for id in unanswered {
                    channel.send(&frames::reply(id, None));
                }
                return if failed { Ending::Raised } else { Ending::Succeeded };
            }
            event if !has_started => {
                backlog.keep(event, channel);
                continue;
            }
            RunnerEvent::Output(bytes) => CellEvent::Output(bytes),
            RunnerEvent::Frame(Frame::Display { bundle }) => CellEvent::Display(bundle),
            RunnerEvent::Frame(Frame::Status { op, text }) => CellEvent::Status { op, text },
            RunnerEvent::Frame(Frame::Call { id, name, arguments }) => {
                let (result, answer) = oneshot::channel();
                unanswered.insert(id);
                results.push(async move { (id, answer.await.ok()) });
                CellEvent::Call { name, arguments, result }
            }
            RunnerEvent::Frame(Frame::Ready { .. }) => continue,
        };
        let _ = events.send(event).await;
    }
}
