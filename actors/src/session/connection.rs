//! The RPC protocol over a pair of byte streams: stdin and stdout, or a client of the session's socket.
//!
//! Invariant: a client that does not read holds up its own connection and nothing else.

use std::io;
use std::pin::pin;
use std::sync::Arc;

use super::Services;
use actix::Addr;
use omp_engine::rpc::{self, Control, MAX_LINE_BYTES};
use omp_engine::{Command, ErrorKind, Seq, State, UserError};
use serde::Serialize;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use super::actor::{Follow, SessionActor};
use super::{gone, submit};

/// Responses that a client may leave unread before its commands wait too.
const UNREAD_RESPONSES: usize = 1024;

enum ClientInput {
    Response(Control),
    /// The input has ended, and this event is the last that its commands made.
    End(Seq),
}

/// Returns when the session closes or, once the input has ended, when the work that it set going has. The inner
/// error is the one that the client was told. With `defining`, a prompt that names one of its commands is expanded; a
/// client of the socket has done that itself.
pub async fn serve(
    session: Addr<SessionActor>,
    defining: Option<Arc<Services>>,
    input: impl AsyncBufRead,
    output: impl AsyncWrite,
) -> io::Result<Result<(), UserError>> {
    let mut output = pin!(output);
    let (responses, heard) = mpsc::channel(UNREAD_RESPONSES);
    let listening = async {
        listen(&session, defining, input, responses).await;
        std::future::pending().await
    };
    let ending = match session.send(Follow).await.map_err(gone).flatten() {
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
    session: &Addr<SessionActor>,
    defining: Option<Arc<Services>>,
    input: impl AsyncBufRead,
    to: mpsc::Sender<ClientInput>,
) {
    let mut input = pin!(input);
    while let Ok(Some(line)) = read_line(&mut input).await {
        let Some((id, command)) = rpc::parse(&line) else { continue };
        let obey = async {
            let mut command = command?;
            if let (Command::Prompt { message, .. }, Some(services)) = (&mut command, &defining) {
                *message = services.expand(std::mem::take(message)).await?;
            }
            submit(session, command).await
        };
        let result = obey.await;
        let _ = to.send(ClientInput::Response(Control::response(id, result))).await;
    }
    if let Ok(Ok(feed)) = session.send(Follow).await {
        let _ = to.send(ClientInput::End(feed.state().seq)).await;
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
