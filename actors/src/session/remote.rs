//! A session that another process owns, through its socket.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use omp_engine::request::{Request, RequestKind};
use omp_engine::rpc::{self, Control, Input, PROTOCOL_VERSION, Ready};
use omp_engine::state::FOLD_VERSION;
use omp_engine::{Command, Record, State, UserError};
use omp_store::SessionFolder;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::socket;

/// How long to wait for the owner, which answers at once unless it is suspended.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause between attempts to connect. An owner takes the lock, reads the log, and only then binds the socket.
const RETRY_AFTER: Duration = Duration::from_millis(20);
const READ_BYTES: usize = 256 << 10;
const MAX_UNREAD_BATCHES: usize = 64;

/// The id of a line that was sent, and who waits for its response.
type Responder = (u64, oneshot::Sender<Result<Value, UserError>>);

/// What a client has once it has attached to a live session.
pub struct Attached {
    pub state: State,
    /// What follows `state`. It ends when the owner closes the session, and with an error if the owner is lost.
    pub records: mpsc::Receiver<Result<Arc<[Record]>, UserError>>,
    pub remote: Remote,
}

/// Sends requests to a session in another process. Dropping it leaves the session, which goes on.
pub struct Remote {
    id: String,
    output: Mutex<OwnedWriteHalf>,
    waiting: mpsc::UnboundedSender<Responder>,
    _reading: DropGuard,
}

impl Remote {
    /// Connects to the owner of the session in this folder.
    pub async fn attach(folder: &SessionFolder) -> Result<Attached, UserError> {
        let id = folder.id().to_owned();
        let (input, output) = connect(folder).await?.into_split();
        let mut input = BufReader::with_capacity(READ_BYTES, input);
        let mut line = Vec::new();
        let read = timeout(ANSWER_TIMEOUT, input.read_until(b'\n', &mut line)).await;
        read.map_err(|_| silent(&id))?.map_err(|_| lost(&id))?;
        let state = match serde_json::from_slice(&line) {
            Ok(Ready { protocol: PROTOCOL_VERSION, fold: FOLD_VERSION, state }) => state,
            _ if !line.ends_with(b"\n") => return Err(lost(&id)),
            _ => match serde_json::from_slice(&line) {
                Ok(Control::Closed { error: Some(error) }) => return Err(error),
                _ => return Err(other_version(&id)),
            },
        };

        let (batches, records) = mpsc::channel(MAX_UNREAD_BATCHES);
        let (waiting, answers) = mpsc::unbounded_channel();
        let (reading, session) = (CancellationToken::new(), id.clone());
        tokio::spawn(reading.clone().run_until_cancelled_owned(async move {
            if let Err(error) = read_lines(&session, input, &batches, answers).await {
                let _ = batches.send(Err(error)).await;
            }
        }));
        let output = Mutex::new(output);
        Ok(Attached {
            state,
            records,
            remote: Self { id, output, waiting, _reading: reading.drop_guard() },
        })
    }

    /// Sends a command that has no result.
    pub async fn send(&self, command: Command) -> Result<(), UserError> {
        self.request(command.into()).await.map(drop)
    }

    /// Returns the `result` of the request's response.
    pub async fn request(&self, request: Request) -> Result<Value, UserError> {
        // These wait for servers or for many files, so their time says nothing about the owner.
        let may_take_long = match &request {
            Request::Submit(submit) => submit.message.text.starts_with('/'),
            Request::Undo(_) | Request::Revert(_) => true,
            request => request.kind() != RequestKind::Command,
        };
        let id = fastrand::u64(..);
        let mut line = serde_json::to_vec(&Input { id: id.into(), request })
            .map_err(|error| UserError::new(format!("cannot encode the command: {error}")))?;
        line.push(b'\n');
        rpc::check_length(&line)?;
        let (answer, answered) = oneshot::channel();
        let exchange = async {
            self.waiting.send((id, answer)).ok()?;
            self.output.lock().await.write_all(&line).await.ok()?;
            answered.await.ok()
        };
        let limit = if may_take_long { Duration::MAX } else { ANSWER_TIMEOUT };
        let result = timeout(limit, exchange).await.map_err(|_| silent(&self.id))?;
        result.ok_or_else(|| lost(&self.id))?
    }
}

async fn connect(folder: &SessionFolder) -> Result<tokio::net::UnixStream, UserError> {
    let id = folder.id();
    let deadline = Instant::now() + ANSWER_TIMEOUT;
    loop {
        let error = match socket::connect(folder).await {
            Ok(stream) => return Ok(stream),
            Err(error) => error,
        };
        if !folder.is_live() {
            return Err(UserError::new(format!("session {id} is not live"))
                .hint(format!("`omp --resume {id}` goes on with it")));
        }
        let is_early = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused);
        if !is_early || Instant::now() > deadline {
            return Err(UserError::new(format!("cannot reach the owner of session {id}: {error}"))
                .hint(format!("`omp replay {id} --follow` watches it through the log")));
        }
        sleep(RETRY_AFTER).await;
    }
}

async fn read_lines(
    id: &str,
    mut input: BufReader<OwnedReadHalf>,
    batches: &mpsc::Sender<Result<Arc<[Record]>, UserError>>,
    mut answers: mpsc::UnboundedReceiver<Responder>,
) -> Result<(), UserError> {
    let (mut line, mut batch) = (Vec::new(), Vec::new());
    let mut waiting = HashMap::new();
    loop {
        line.clear();
        if input.read_until(b'\n', &mut line).await.is_err() || !line.ends_with(b"\n") {
            return Err(lost(id));
        }
        let control = serde_json::from_slice(&line).map(|record| batch.push(record)).err();
        let pauses = control.is_some() || !input.buffer().contains(&b'\n');
        if pauses && !batch.is_empty() {
            let _ = batches.send(Ok(batch.drain(..).collect())).await;
        }
        match control.map(|_| serde_json::from_slice(&line)) {
            None => {}
            Some(Ok(Control::Response { id, result, error, .. })) => {
                waiting.extend(std::iter::from_fn(|| answers.try_recv().ok()));
                if let Some(answer) = id.as_u64().and_then(|id| waiting.remove(&id)) {
                    let _ = answer.send(error.map_or(Ok(result), Err));
                }
            }
            Some(Ok(Control::Closed { error })) => return error.map_or(Ok(()), Err),
            Some(Ok(Control::Ready(_)) | Err(_)) => return Err(other_version(id)),
        }
    }
}

fn lost(id: &str) -> UserError {
    UserError::new(format!("the omp that owned session {id} has gone"))
        .hint(format!("its log is whole: `omp --resume {id}` goes on with it"))
}

fn silent(id: &str) -> UserError {
    UserError::new(format!("the omp that owns session {id} does not answer"))
        .hint("if it is suspended, bring it back with `fg`")
}

fn other_version(id: &str) -> UserError {
    UserError::new(format!("another version of omp owns session {id}"))
        .hint("attach with that version, or close the session there and resume it here")
}
