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

use super::handle::Handle;

/// Queries and tasks that a client may have under way before its next lines wait.
const MAX_CONCURRENT: usize = 64;
/// Responses that a client may leave unread before its commands wait too.
const UNREAD_RESPONSES: usize = 1024;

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

/// Returns when the session closes or, once the input has ended, when the work that it set going has. The inner
/// error is the one that the client was told.
pub async fn serve(
    session: Handle,
    transport: Transport,
    input: impl AsyncBufRead,
    output: impl AsyncWrite,
) -> io::Result<Result<(), UserError>> {
    let mut output = pin!(output);
    let (responses, heard) = mpsc::channel(UNREAD_RESPONSES);
    let listening = async {
        listen(&session, transport, input, responses).await;
        std::future::pending().await
    };
    let ending = match session.follow().await {
        Ok(feed) => tokio::select! {
            ending = tell(feed, heard, &mut output) => ending?,
            never = listening => never,
        },
        Err(error) => Err(error),
    };
    write(&mut output, [Control::Closed { error: ending.clone().err() }]).await?;
    Ok(ending)
}

async fn listen(
    session: &Handle,
    transport: Transport,
    input: impl AsyncBufRead,
    to: mpsc::Sender<ClientInput>,
) {
    let respond = async |id: Value, request: Result<Request, UserError>| {
        let result = match request {
            Ok(Request::Command(Command::Prompt { message, delivery }))
                if transport == Transport::Stdio =>
            {
                session.request(Submit::new(message, delivery).into()).await.map(|_| Value::Null)
            }
            Ok(request) => session.request(request).await,
            Err(error) => Err(error),
        };
        let _ = to.send(ClientInput::Response(Control::response(id, result))).await;
    };
    // Commands are done here, one at a time. The rest is passed on, so that a slow query holds up no `cancel`.
    let concurrent = stream::unfold(Box::pin(input), async |mut input| {
        while let Ok(Some(line)) = read_line(&mut input).await {
            match rpc::parse(&line) {
                Some((id, Ok(request))) if request.kind() != RequestKind::Command => {
                    return Some(((id, request), input));
                }
                Some((id, command)) => respond(id, command).await,
                None => {}
            }
        }
        None
    });
    concurrent.for_each_concurrent(MAX_CONCURRENT, |(id, request)| respond(id, Ok(request))).await;
    if let Ok(state) = session.state().await {
        let _ = to.send(ClientInput::End(state.seq)).await;
    }
}

/// Of a line over the limit, only enough to show that is kept.
async fn read_line(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    input.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line).await?;
    let (mut is_cut, mut rest) = (line.len() > MAX_LINE_BYTES && !line.ends_with(b"\n"), vec![]);
    while is_cut && input.take(1 << 20).read_until(b'\n', &mut rest).await? > 0 {
        is_cut = !rest.ends_with(b"\n");
        rest.clear();
    }
    Ok((!line.is_empty()).then_some(line))
}

async fn tell(
    mut feed: super::Feed,
    mut heard: mpsc::Receiver<ClientInput>,
    output: &mut (impl AsyncWrite + Unpin),
) -> io::Result<Result<(), UserError>> {
    write(output, [Control::ready(feed.state().clone())]).await?;
    let mut input_ended_at = None;
    loop {
        if input_ended_at.is_some_and(|seq| seq <= feed.state().seq)
            && let Some(ending) = standstill(feed.state())
        {
            return Ok(ending);
        }
        tokio::select! {
            biased;
            Some(heard) = heard.recv() => match heard {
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

/// Whether nothing more will happen without a command.
fn standstill(state: &State) -> Option<Result<(), UserError>> {
    match state.calls_under_way().find(|(_, call)| call.question().is_some()) {
        Some((_, call)) => {
            let message = format!("`{}` needs an approval, and the input has ended", call.name);
            Some(Err(UserError::of(ErrorKind::Unapproved, message)
                .hint("keep the input open to answer, or allow it with `--approval-mode`")))
        }
        None => state.is_idle().then_some(Ok(())),
    }
}

/// A state or a backlog can be megabytes, so they are encoded off the actors' thread.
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
