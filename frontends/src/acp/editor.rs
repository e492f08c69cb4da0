//! The connection. The SDK's handlers must be `Send` and sessions are not, so the handlers only pass messages on.

use std::io;
use std::sync::Arc;

use agent_client_protocol::v1::{ConnectionTo, Responder, schema as acp};
use agent_client_protocol::{
    Agent, Client, Error, ErrorCode, JsonRpcRequest, Lines, on_receive_notification,
    on_receive_request,
};
use futures_util::{TryStreamExt, sink};
use omp_engine::{ErrorKind, UserError};
use serde::Serialize;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, watch};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

const MAX_LINE_BYTES: usize = 128 << 20;
/// With this many updates unwritten, sessions stop reading their feeds, and catch up from the log later.
const MAX_UNWRITTEN: usize = 256;

/// A message from the editor.
pub enum Incoming {
    Request(Box<acp::ClientRequest>, Reply),
    Cancel(acp::SessionId),
}

/// The means to answer one of the editor's requests.
pub struct Reply(Box<Responder>);

impl Reply {
    pub fn send<T: Serialize>(self, result: Result<T, UserError>) {
        let refusal = |error: UserError| {
            let is_usage = error.kind == ErrorKind::Usage;
            let code = if is_usage { ErrorCode::INVALID_PARAMS } else { ErrorCode::INTERNAL_ERROR };
            Error::new(code, error.with_hint())
        };
        let _ = self.0.respond_with_result(result.map(|answer| json!(answer)).map_err(refusal));
    }

    /// Refuses with the code at which an editor offers to sign in.
    pub fn require_login(self, error: &UserError) {
        let _ = self.0.respond_with_error(Error::new(ErrorCode::AUTH_REQUIRED, error.with_hint()));
    }

    pub fn unsupported(self) {
        let _ = self.0.respond_with_error(Error::method_not_found());
    }
}

/// The sending side of the connection. What is sent to an editor that has gone is dropped.
pub struct Editor {
    connection: ConnectionTo<Client>,
    unwritten: Arc<watch::Sender<usize>>,
}

impl Editor {
    pub fn update(&self, session: &acp::SessionId, update: acp::SessionUpdate) {
        let notification = acp::SessionNotification::new(session.clone(), update);
        if self.connection.send_notification(notification).is_ok() {
            self.unwritten.send_modify(|count| *count += 1);
        }
    }

    pub fn ask<R: JsonRpcRequest>(
        &self,
        request: R,
    ) -> impl Future<Output = Result<R::Response, Error>> + use<R> {
        self.connection.send_request(request).block_task()
    }

    /// Waits until the editor has read enough of its updates to be sent more.
    pub async fn caught_up(&self) {
        let _ = self.unwritten.subscribe().wait_for(|count| *count < MAX_UNWRITTEN).await;
    }

    /// Waits until the editor has closed the connection.
    pub async fn gone(&self) {
        self.connection.incoming_closed().await;
    }
}

/// Runs `serve` on a connection over stdin and stdout.
pub async fn connect(
    serve: impl AsyncFnOnce(Editor, mpsc::Receiver<Incoming>),
) -> Result<(), UserError> {
    let unwritten = Arc::new(watch::Sender::new(0_usize));
    let output = (tokio::io::stdout(), unwritten.clone());
    let output = sink::unfold(output, async |(mut stdout, unwritten), line: String| {
        stdout.write_all((omp_engine::json_lines::escape(line) + "\n").as_bytes()).await?;
        stdout.flush().await?;
        unwritten.send_modify(|count| *count = count.saturating_sub(1));
        Ok::<_, io::Error>((stdout, unwritten))
    });
    let input =
        FramedRead::new(tokio::io::stdin(), LinesCodec::new_with_max_length(MAX_LINE_BYTES))
            .map_err(|error| match error {
                LinesCodecError::Io(error) => error,
                LinesCodecError::MaxLineLengthExceeded => io::Error::other(format!(
                    "a line is over the limit of {} MiB",
                    MAX_LINE_BYTES >> 20
                )),
            })
            .try_filter(|line| std::future::ready(!line.trim().is_empty()));

    let (requests, incoming) = mpsc::channel(16);
    let cancellations = requests.clone();
    let served = Agent
        .v1()
        .on_receive_request(
            async move |request: acp::ClientRequest, responder: Responder, _| {
                let _ = requests
                    .send(Incoming::Request(Box::new(request), Reply(responder.into())))
                    .await;
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |cancel: acp::CancelNotification, _| {
                let _ = cancellations.send(Incoming::Cancel(cancel.session_id)).await;
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_with(Lines::new(Box::pin(output), input), async |connection| {
            serve(Editor { connection, unwritten }, incoming).await;
            Ok(())
        });
    served.await.map_err(|error| UserError::new(format!("the editor's connection failed: {error}")))
}
