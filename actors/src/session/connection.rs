//! The RPC protocol over a pair of byte streams: stdin and stdout, or a client of the session's socket.
//!
//! Invariant: a client that does not read holds up its own connection and nothing else.

use std::io;
use std::pin::pin;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use futures_util::{StreamExt, stream};
use omp_engine::request::{Request, RequestKind, Submit};
use omp_engine::rpc::{self, Control, Detached, MAX_LINE_BYTES};
use omp_engine::{Command, ErrorKind, Seq, State, UserError};
use serde::Serialize;
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::handle::Handle;
use super::presence::Client;

/// Queries and tasks that a client may have under way before its next lines wait.
const MAX_CONCURRENT: usize = 64;
/// Lines that are read while a command is under way, so that a `cancel` among them can end its wait.
const MAX_READ_AHEAD: usize = 16;
/// Responses that a client may leave unread before its commands wait too.
const MAX_UNREAD_RESPONSES: usize = 1024;
/// Records that are encoded on the actors' thread, as the few of a streamed reply are. Waking another costs more.
const MAX_INLINE_RECORDS: usize = 64;

/// A line from the client.
struct Line {
    id: Value,
    request: Result<Request, UserError>,
    /// Set off as soon as a later line is a `cancel`, a `leave` or a `stop`.
    cancelled: CancellationToken,
    /// Held by a prompt that may wait for an MCP server, until it is done.
    _expansion: Option<Arc<()>>,
}

enum ClientInput {
    Response(Control),
    /// The input has ended, and this event is the last that its commands made.
    End(Seq),
}

/// Where a connection comes from. Only on stdin may the text of a `prompt` name a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Stdio,
    Socket,
    /// The socket pair of the process that started a detached owner, which no other process can reach.
    Starter,
}

/// Serves one client until the session closes or, once the input has ended, until the work that it started is done. The
/// inner error is the one that the client was told. The client counts as attached from this call on.
pub fn serve(
    session: Handle,
    transport: Transport,
    input: impl AsyncBufRead,
    output: impl AsyncWrite,
) -> impl Future<Output = io::Result<Result<(), UserError>>> {
    let client = Client::of(&session.presence);
    if transport == Transport::Socket {
        session.presence.is_unseen.store(false, Ordering::Relaxed);
    }
    let detached = session.detached();
    async move {
        let mut output = pin!(output);
        let (responses, answered) = mpsc::channel(MAX_UNREAD_RESPONSES);
        let listening = async {
            handle_input(&session, client, transport, input, responses).await;
            std::future::pending().await
        };
        let ending = match session.follow().await {
            Ok(feed) => tokio::select! {
                ending = write_output(feed, detached, answered, &mut output) => ending?,
                never = listening => never,
            },
            Err(error) => Err(error),
        };
        let (error, warnings) = (ending.clone().err(), session.take_parting_warnings());
        write(&mut output, &[Control::Closed { error, warnings }]).await?;
        Ok(ending)
    }
}

async fn handle_input(
    session: &Handle,
    client: Client,
    transport: Transport,
    input: impl AsyncBufRead,
    to: mpsc::Sender<ClientInput>,
) {
    let respond = async |line: Line| {
        let Line { id, request, cancelled, _expansion } = line;
        let result = match request {
            Ok(Request::Command(Command::Prompt { message, delivery }))
                if transport == Transport::Stdio =>
            {
                let submit = Submit::new(message, delivery).into();
                session.request(submit, &cancelled).await.map(|_| Value::Null)
            }
            Ok(Request::AdoptSandbox(_)) if transport != Transport::Starter => {
                Err(UserError::new("only the terminal that started a session can lift its sandbox")
                    .hint("quit, and resume the session with `--sandbox off`"))
            }
            Ok(request) => session.request(request, &cancelled).await,
            Err(error) => Err(error),
        };
        let _ = to.send(ClientInput::Response(Control::response(id, result))).await;
    };
    let (sender, lines) = mpsc::channel::<Line>(MAX_READ_AHEAD);
    // Commands are done here, one at a time. The rest is passed on, so that a slow query holds up no `cancel`.
    // The client counts as attached until its last command is done.
    let concurrent = stream::unfold((lines, client), async |(mut lines, client)| {
        while let Some(line) = lines.recv().await {
            if line.request.as_ref().is_ok_and(|request| request.kind() != RequestKind::Command) {
                return Some((line, (lines, client)));
            }
            respond(line).await;
        }
        None
    });
    let responding = concurrent.for_each_concurrent(MAX_CONCURRENT, &respond);
    tokio::join!(read_lines(input, sender, &respond), responding);
    if let Ok(state) = session.state().await {
        let _ = to.send(ClientInput::End(state.seq)).await;
    }
}

/// Queues the lines. Only an answer that would wait behind a slash command goes to `overtake`, since the turn that
/// asked has nothing to do with that command's MCP server.
async fn read_lines(
    input: impl AsyncBufRead,
    lines: mpsc::Sender<Line>,
    overtake: impl AsyncFn(Line),
) {
    let mut input = pin!(input);
    let mut cancelled = CancellationToken::new();
    let mut expanding = Weak::new();
    while let Ok(Some(line)) = read_line(&mut input).await {
        let Some((id, request)) = rpc::parse(&line) else { continue };
        if matches!(
            request,
            Ok(Request::Command(Command::Cancel) | Request::Leave(_) | Request::Stop(_))
        ) {
            std::mem::take(&mut cancelled).cancel();
            expanding = Weak::new();
        }
        let mut expansion = None;
        if let Ok(
            Request::Submit(Submit { message, .. })
            | Request::Command(Command::Prompt { message, .. }),
        ) = &request
            && message.text.starts_with('/')
        {
            expanding = Arc::downgrade(expansion.insert(Arc::new(())));
        }
        let is_answer = matches!(request, Ok(Request::Command(Command::Answer { .. })));
        let line = Line { id, request, cancelled: cancelled.clone(), _expansion: expansion };
        if is_answer && expanding.strong_count() > 0 {
            overtake(line).await;
        } else {
            let _ = lines.send(line).await;
        }
    }
}

/// Reads one line. Of a line over the limit, it keeps only enough to show that.
async fn read_line(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    input.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line).await?;
    let mut is_cut = line.len() > MAX_LINE_BYTES && !line.ends_with(b"\n");
    let mut rest = Vec::new();
    while is_cut && input.take(1 << 20).read_until(b'\n', &mut rest).await? > 0 {
        is_cut = !rest.ends_with(b"\n");
        rest.clear();
    }
    Ok((!line.is_empty()).then_some(line))
}

async fn write_output(
    mut feed: super::Feed,
    detached: Option<Detached>,
    mut answered: mpsc::Receiver<ClientInput>,
    output: &mut (impl AsyncWrite + Unpin),
) -> io::Result<Result<(), UserError>> {
    write_large(output, [Control::ready(feed.state().clone(), detached)]).await?;
    let mut input_ended_at = None;
    loop {
        if input_ended_at.is_some_and(|seq| seq <= feed.state().seq)
            && let Some(ending) = ending_at_rest(feed.state())
        {
            return Ok(ending);
        }
        tokio::select! {
            biased;
            Some(answered) = answered.recv() => match answered {
                ClientInput::Response(response) => write(output, &[response]).await?,
                ClientInput::End(seq) => input_ended_at = Some(seq),
            },
            records = feed.next() => match records {
                Ok(Some(records)) if records.len() <= MAX_INLINE_RECORDS => write(output, &records).await?,
                Ok(Some(records)) => write_large(output, records).await?,
                ending => return Ok(ending.map(drop)),
            },
        }
    }
}

/// How the connection ends, if nothing more will happen without a command.
fn ending_at_rest(state: &State) -> Option<Result<(), UserError>> {
    match state.calls_under_way().find(|(_, call)| call.question().is_some()) {
        Some((_, call)) => {
            let message = format!("`{}` needs an approval, and the input has ended", call.name);
            Some(Err(UserError::of(ErrorKind::Unapproved, message)
                .hint("keep the input open to answer, or allow it with `--approval-mode`")))
        }
        None => state.is_idle().then_some(Ok(())),
    }
}

/// Writes values as lines.
async fn write<T: Serialize>(
    output: &mut (impl AsyncWrite + Unpin),
    values: &[T],
) -> io::Result<()> {
    output.write_all(&encode(values)?).await?;
    output.flush().await
}

/// As [`write`], for a state or a backlog. Those can be megabytes, so they are encoded off the actors' thread.
async fn write_large<T: Serialize>(
    output: &mut (impl AsyncWrite + Unpin),
    values: impl AsRef<[T]> + Send + 'static,
) -> io::Result<()> {
    let lines = tokio::task::spawn_blocking(move || encode(values.as_ref())).await??;
    output.write_all(&lines).await?;
    output.flush().await
}

fn encode<T: Serialize>(values: &[T]) -> io::Result<Vec<u8>> {
    let mut lines = Vec::new();
    for value in values {
        lines.extend_from_slice(omp_engine::json_lines::encode(value)?.as_bytes());
    }
    Ok(lines)
}
