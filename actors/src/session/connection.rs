//! The RPC protocol over a pair of byte streams: stdin and stdout, or a client of the session's socket.
//!
//! Invariant: a client that does not read holds up its own connection and nothing else.

use std::io;
use std::pin::pin;

use futures_util::{StreamExt, stream};
use omp_engine::request::{Request, RequestKind, Submit};
use omp_engine::rpc::{self, Control, MAX_LINE_BYTES};
use omp_engine::{Command, ErrorKind, Seq, State, UserError};
use serde::Serialize;
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::handle::Handle;

/// Queries and tasks that a client may have under way before its next lines wait.
const MAX_CONCURRENT: usize = 64;
/// Lines that are read while a command is under way, so that a `cancel` among them can end its wait.
const MAX_READ_AHEAD: usize = 16;
/// Responses that a client may leave unread before its commands wait too.
const MAX_UNREAD_RESPONSES: usize = 1024;

/// A line from the client.
struct Line {
    id: Value,
    request: Result<Request, UserError>,
    /// Set off as soon as a later line is a `cancel`.
    cancelled: CancellationToken,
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
}

/// Serves one client until the session closes or, once the input has ended, until the work that it started is done. The
/// inner error is the one that the client was told.
pub async fn serve(
    session: Handle,
    transport: Transport,
    input: impl AsyncBufRead,
    output: impl AsyncWrite,
) -> io::Result<Result<(), UserError>> {
    let mut output = pin!(output);
    let (responses, answered) = mpsc::channel(MAX_UNREAD_RESPONSES);
    let listening = async {
        handle_input(&session, transport, input, responses).await;
        std::future::pending().await
    };
    let ending = match session.follow().await {
        Ok(feed) => tokio::select! {
            ending = write_output(feed, answered, &mut output) => ending?,
            never = listening => never,
        },
        Err(error) => Err(error),
    };
    write(&mut output, [Control::Closed { error: ending.clone().err() }]).await?;
    Ok(ending)
}

async fn handle_input(
    session: &Handle,
    transport: Transport,
    input: impl AsyncBufRead,
    to: mpsc::Sender<ClientInput>,
) {
    let respond = async |Line { id, request, cancelled }: Line| {
        let result = match request {
            Ok(Request::Command(Command::Prompt { message, delivery }))
                if transport == Transport::Stdio =>
            {
                let submit = Submit::new(message, delivery).into();
                session.request(submit, &cancelled).await.map(|_| Value::Null)
            }
            Ok(request) => session.request(request, &cancelled).await,
            Err(error) => Err(error),
        };
        let _ = to.send(ClientInput::Response(Control::response(id, result))).await;
    };
    let (sender, lines) = mpsc::channel::<Line>(MAX_READ_AHEAD);
    // Commands are done here, one at a time. The rest is passed on, so that a slow query holds up no `cancel`.
    let concurrent = stream::unfold(lines, async |mut lines| {
        while let Some(line) = lines.recv().await {
            if line.request.as_ref().is_ok_and(|request| request.kind() != RequestKind::Command) {
                return Some((line, lines));
            }
            respond(line).await;
        }
        None
    });
    let responding = concurrent.for_each_concurrent(MAX_CONCURRENT, &respond);
    tokio::join!(read_lines(input, sender), responding);
    if let Ok(state) = session.state().await {
        let _ = to.send(ClientInput::End(state.seq)).await;
    }
}

async fn read_lines(input: impl AsyncBufRead, lines: mpsc::Sender<Line>) {
    let mut input = pin!(input);
    let mut cancelled = CancellationToken::new();
    while let Ok(Some(line)) = read_line(&mut input).await {
        let Some((id, request)) = rpc::parse(&line) else { continue };
        if matches!(request, Ok(Request::Command(Command::Cancel))) {
            std::mem::take(&mut cancelled).cancel();
        }
        let _ = lines.send(Line { id, request, cancelled: cancelled.clone() }).await;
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
    mut answered: mpsc::Receiver<ClientInput>,
    output: &mut (impl AsyncWrite + Unpin),
) -> io::Result<Result<(), UserError>> {
    write(output, [Control::ready(feed.state().clone())]).await?;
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
                ClientInput::Response(response) => write(output, [response]).await?,
                ClientInput::End(seq) => input_ended_at = Some(seq),
            },
            records = feed.next() => match records {
                Ok(Some(records)) => write(output, records).await?,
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

/// Writes values as lines. A state or a backlog can be megabytes, so they are encoded off the actors' thread.
async fn write<T: Serialize>(
    output: &mut (impl AsyncWrite + Unpin),
    values: impl AsRef<[T]> + Send + 'static,
) -> io::Result<()> {
    let encode = move || {
        let mut lines = Vec::new();
        for value in values.as_ref() {
            serde_json::to_writer(&mut lines, value)?;
            lines.push(b'\n');
        }
        io::Result::Ok(lines)
    };
    output.write_all(&tokio::task::spawn_blocking(encode).await??).await?;
    output.flush().await
}
