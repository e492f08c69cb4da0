//! A session that another process owns, through its socket or the socket pair of its starter.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use omp_engine::request::{Leave, Request, RequestKind, Returns, Stop};
use omp_engine::rpc::{self, Control, Detached, Input, PROTOCOL_VERSION, Ready};
use omp_engine::state::FOLD_VERSION;
use omp_engine::{Command, Record, State, UserError};
use omp_store::SessionFolder;
use serde::Serialize;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::owner::{self, Launch};
use super::{Opening, Services, socket};

/// How long to wait for the owner, which answers at once unless it is suspended.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// How long an owner may take to stop its work, run its last hooks and upload its memories.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);
/// The pause between attempts to connect. An owner takes the lock, reads the log, and only then binds the socket.
const RETRY_AFTER: Duration = Duration::from_millis(20);
const READ_BYTES: usize = 256 << 10;
const MAX_UNREAD_BATCHES: usize = 64;

type Batch = Result<Arc<[Record]>, UserError>;
/// The id of a line that was sent, and who waits for its response.
type Responder = (u64, oneshot::Sender<Result<Value, UserError>>);

/// What a client has once it has attached to a live session.
pub struct Attached {
    pub state: State,
    /// What follows `state`. It ends when the owner closes the session, and with an error if the owner is lost.
    pub records: mpsc::Receiver<Batch>,
    pub remote: Remote,
}

/// A connection whose owner has yet to speak. Requests can be sent already.
pub struct Connecting {
    /// The state that `records` follow. It is closed if the connection fails, and then `records` has the error.
    pub state: oneshot::Receiver<State>,
    pub records: mpsc::Receiver<Batch>,
    pub remote: Remote,
}

impl Connecting {
    /// Waits for the owner's first line.
    pub async fn attached(self) -> Result<Attached, UserError> {
        let Self { state, records, remote } = self;
        match state.await {
            Ok(state) => Ok(Attached { state, records, remote }),
            Err(_) => Err(remote.failure().await),
        }
    }
}

/// What a client knows as it leaves.
#[derive(Debug, Default)]
pub struct Parting {
    /// The session is still live.
    pub goes_on: bool,
    /// What went wrong as it closed.
    pub warnings: Vec<String>,
}

/// What the owner has said about itself so far.
#[derive(Default)]
struct Heard {
    id: String,
    detached: Option<Detached>,
    /// How the connection ended: with the owner's last warnings, or with an error.
    end: Option<Result<Vec<String>, UserError>>,
}

/// Sends requests to a session in another process, in the order of the calls. Dropping it leaves the session.
pub struct Remote {
    lines: mpsc::UnboundedSender<Vec<u8>>,
    waiting: mpsc::UnboundedSender<Responder>,
    heard: watch::Receiver<Heard>,
    _reading: DropGuard,
}

impl Remote {
    /// Connects to the owner of the session in this folder.
    pub async fn attach(folder: &SessionFolder) -> Result<Attached, UserError> {
        let connecting = Self::over(connect(folder).await?, folder.id(), || {});
        timeout(ANSWER_TIMEOUT, connecting.attached()).await.map_err(|_| silent(folder.id()))?
    }

    /// Opens a session in a new detached owner, with the folder, variables and flags of `services`. The process starts
    /// when the caller next waits, so a terminal's first frame comes before it.
    pub fn start(services: &Services, opening: &Opening) -> Result<Connecting, UserError> {
        let pair = || {
            let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
            ours.set_nonblocking(true)?;
            std::io::Result::Ok((UnixStream::from_std(ours)?, theirs))
        };
        let (ours, theirs) = pair().map_err(|error| {
            UserError::new(format!("cannot connect to the session's process: {error}"))
        })?;
        let launch = encode(&Launch::new(services, opening))?;
        let variables = services.host.workspace.variables.clone();
        let connecting = Self::over(ours, "", move || owner::spawn(theirs, variables));
        let _ = connecting.remote.lines.send(launch);
        Ok(connecting)
    }

    /// Stops the session's turn and waits for its owner to close it. False if the owner keeps it open.
    ///
    /// It reads no state and no event, so it works with an owner of another version.
    pub async fn stop(folder: &SessionFolder) -> Result<bool, UserError> {
        let id = folder.id();
        let (input, mut output) = connect(folder).await?.into_split();
        let line = encode(&Request::from(Stop {}))?;
        let exchange = async {
            // An owner that refuses the connection has said why.
            let _ = output.write_all(&line).await;
            let mut lines = BufReader::new(input).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                match serde_json::from_str(&line) {
                    Ok(Control::Response { result: Value::Bool(false), .. }) => return Ok(false),
                    Ok(Control::Response { error: Some(error), .. }) => {
                        if error.kind == omp_engine::ErrorKind::Usage {
                            let error = UserError::new(format!("an older omp owns session {id}"));
                            return Err(error.hint("quit that omp in its own terminal"));
                        }
                    }
                    Ok(Control::Closed { error: Some(error), .. }) => return Err(error),
                    Ok(_) | Err(_) => {}
                }
            }
            Ok(true)
        };
        timeout(STOP_TIMEOUT, exchange).await.map_err(|_| silent(id))?
    }

    fn over(stream: UnixStream, id: &str, begin: impl FnOnce() + Send + 'static) -> Connecting {
        let (input, output) = stream.into_split();
        let (lines, unwritten) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            begin();
            write_lines(unwritten, output).await;
        });

        let (first, state) = oneshot::channel();
        let (batches, records) = mpsc::channel(MAX_UNREAD_BATCHES);
        let (waiting, answers) = mpsc::unbounded_channel();
        let (hear, heard) = watch::channel(Heard { id: id.to_owned(), ..Heard::default() });
        let reading = CancellationToken::new();
        tokio::spawn(reading.clone().run_until_cancelled_owned(async move {
            let mut input = BufReader::with_capacity(READ_BYTES, input);
            let read = async {
                let Ready { state, detached, .. } = read_ready(&mut input, &hear).await?;
                let id = state.id.clone();
                hear.send_replace(Heard { id: id.clone(), detached, end: None });
                let _ = first.send(state);
                read_lines(&id, input, &batches, answers).await
            };
            let end = read.await;
            hear.send_modify(|heard| heard.end = Some(end.clone()));
            if let Err(error) = end {
                let _ = batches.send(Err(error)).await;
            }
        }));
        let remote = Self { lines, waiting, heard, _reading: reading.drop_guard() };
        Connecting { state, records, remote }
    }

    /// The session's id. That of a session which this client starts is empty until the owner has spoken.
    pub fn id(&self) -> String {
        self.heard.borrow().id.clone()
    }

    /// What the owner said of itself, if it is detached.
    pub fn detached(&self) -> Option<Detached> {
        self.heard.borrow().detached.clone()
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
        let line = encode(&Input { id: id.into(), request })?;
        let (answer, answered) = oneshot::channel();
        let _ = self.waiting.send((id, answer));
        let _ = self.lines.send(line);
        let limit = if may_take_long || !self.has_attended_owner() {
            Duration::MAX
        } else {
            ANSWER_TIMEOUT
        };
        match timeout(limit, answered).await {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => Err(self.failure().await),
            Err(_) => Err(silent(&self.id())),
        }
    }

    /// Tells a detached owner that this client is leaving and, if that closes the session, waits for it to. With `stop`,
    /// the turn is cancelled. The caller must go on reading the records meanwhile.
    pub async fn leave(&self, stop: bool) -> Result<Parting, UserError> {
        let has_ended = self.heard.borrow().end.is_some();
        if !has_ended {
            let stays = self.has_attended_owner()
                || self.request(Leave { stop }.into()).await.and_then(Leave::read) == Ok(false);
            if stays {
                return Ok(Parting { goes_on: true, warnings: Vec::new() });
            }
        }
        Ok(Parting { goes_on: false, warnings: self.end().await? })
    }

    /// Whether the owner is a frontend's own process, which outlasts its clients and can be suspended with Ctrl+Z.
    fn has_attended_owner(&self) -> bool {
        let heard = self.heard.borrow();
        !heard.id.is_empty() && heard.detached.is_none()
    }

    /// Waits for the connection to end, and says why it answers no more.
    async fn failure(&self) -> UserError {
        self.end().await.err().unwrap_or_else(|| {
            let id = self.id();
            UserError::new(format!("session {id} has closed"))
                .hint(format!("`omp --resume {id}` goes on with it"))
        })
    }

    async fn end(&self) -> Result<Vec<String>, UserError> {
        let mut heard = self.heard.clone();
        let end =
            heard.wait_for(|heard| heard.end.is_some()).await.ok().and_then(|it| it.end.clone());
        end.unwrap_or_else(|| Err(lost(&self.id())))
    }
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>, UserError> {
    let mut line = serde_json::to_vec(value)
        .map_err(|error| UserError::new(format!("cannot encode the command: {error}")))?;
    line.push(b'\n');
    rpc::check_length(&line).map(|()| line)
}

async fn connect(folder: &SessionFolder) -> Result<UnixStream, UserError> {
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

/// A write that fails is not reported, since the reading side finds out why.
async fn write_lines(mut lines: mpsc::UnboundedReceiver<Vec<u8>>, mut output: OwnedWriteHalf) {
    while let Some(line) = lines.recv().await
        && output.write_all(&line).await.is_ok()
    {}
}

/// Reads the first line. A client and an owner work together if they agree on the protocol and the fold.
async fn read_ready(
    input: &mut BufReader<OwnedReadHalf>,
    heard: &watch::Sender<Heard>,
) -> Result<Ready, UserError> {
    let id = heard.borrow().id.clone();
    let mut line = Vec::new();
    if input.read_until(b'\n', &mut line).await.is_err() || !line.ends_with(b"\n") {
        return Err(lost(&id));
    }
    if let Ok(ready @ Ready { protocol: PROTOCOL_VERSION, fold: FOLD_VERSION, .. }) =
        serde_json::from_slice(&line)
    {
        return Ok(ready);
    }
    match serde_json::from_slice(&line) {
        Ok(Control::Closed { error: Some(error), .. }) => Err(error),
        _ => Err(other_version(&id)),
    }
}

/// Reads until the connection ends, and returns the owner's last warnings.
async fn read_lines(
    id: &str,
    mut input: BufReader<OwnedReadHalf>,
    batches: &mpsc::Sender<Batch>,
    mut answers: mpsc::UnboundedReceiver<Responder>,
) -> Result<Vec<String>, UserError> {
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
            Some(Ok(Control::Closed { error, warnings })) => {
                return error.map_or(Ok(warnings), Err);
            }
            Some(Ok(Control::Ready(_)) | Err(_)) => return Err(other_version(id)),
        }
    }
}

/// In these errors, `id` is empty while a new owner has not spoken.
fn lost(id: &str) -> UserError {
    if id.is_empty() {
        return UserError::new("the session's process ended as it started")
            .hint("`omp -p` runs without one, and shows what goes wrong");
    }
    UserError::new(format!("the omp that owned session {id} has gone"))
        .hint(format!("its log is whole: `omp --resume {id}` goes on with it"))
}

fn silent(id: &str) -> UserError {
    UserError::new(format!("the omp that owns session {id} does not answer"))
        .hint("if it is suspended, bring it back with `fg`")
}

fn other_version(id: &str) -> UserError {
    if id.is_empty() {
        return owner::replaced();
    }
    UserError::new(format!("another version of omp owns session {id}")).hint(format!(
        "let it finish, or end it with `omp stop {id}`; then this version can resume it"
    ))
}
