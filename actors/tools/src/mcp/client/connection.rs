//! Making a connection, and ending one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use omp_host::Host;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig,
};
use rmcp::transport::{AuthClient, IntoTransport, StreamableHttpClientTransport as HttpTransport};
use tokio_util::sync::DropGuard;

use super::fault::{wants_no_handshake, wants_sse};
use super::listener::{Inbox, Listener};
use super::program::Running;
use super::sse::Sse;
use super::{Client, Fault, oauth};
use crate::mcp::Catalogue;
use crate::mcp::config::Entry;
use crate::mcp::server_config::{Remote, Transport};

/// How long the SDK has to close a pipe, or to tell an HTTP server that the session is over.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

type Service = RunningService<RoleClient, Listener>;

/// A connection to one server. Dropping it ends the connection and kills the server.
pub struct Connection {
    client: Client,
    program: Option<Running>,
    service: tokio::task::JoinHandle<()>,
    stop: DropGuard,
}

impl Connection {
    /// Connects to a server, and asks what it offers. The entry's timeout covers all of it.
    pub async fn open(entry: &Entry, host: &Host) -> Result<(Self, Catalogue), Fault> {
        let limit = entry.timeout(&host.config);
        let mut program = None;
        let opening = async {
            let service = serve(entry, host, &mut program).await?;
            let connection = Self::new(service, limit, entry.call_timeout(&host.config));
            let catalogue = connection.client.catalogue().await?;
            Ok((connection, catalogue))
        };
        let opened = match limit {
            Some(limit) => omp_host::awake::timeout(limit, opening)
                .await
                .unwrap_or(Err(Fault::TimedOut(limit))),
            None => opening.await,
        };
        match (opened, program) {
            (Ok((connection, catalogue)), program) => {
                Ok((Self { program, ..connection }, catalogue))
            }
            (Err(fault), Some(mut program)) if fault.ends_connection() => {
                Err(fault.explained(program.exit_report().await))
            }
            (Err(fault), _) => Err(fault),
        }
    }

    fn new(service: Service, timeout: Option<Duration>, call_timeout: Option<Duration>) -> Self {
        let inbox = service.service().0.clone();
        let client =
            Client { peer: service.peer().clone(), inbox: inbox.clone(), timeout, call_timeout };
        let subscriber = client.clone();
        let (stop, cancel) = (inbox.broken.clone().drop_guard(), service.cancellation_token());
        let service = tokio::task::spawn_local(async move {
            let mut waiting = Box::pin(service.waiting());
            tokio::select! {
                _ = &mut waiting => {}
                () = inbox.broken.cancelled() => {
                    cancel.cancel();
                    let _ = tokio::time::timeout(CLOSE_TIMEOUT, waiting).await;
                }
                () = subscriber.subscribe() => {}
            }
            inbox.break_off(Fault::closed());
        });
        Self { client, program: None, service, stop }
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Returns when the connection is of no more use, with the reason.
    pub async fn ended(&mut self) -> Fault {
        let inbox = &self.client.inbox;
        tokio::select! {
            () = inbox.broken.cancelled() => {}
            Some(()) = OptionFuture::from(self.program.as_ref().map(Running::exited)) => {}
        }
        let fault = inbox.why_broken.get().cloned().unwrap_or_else(Fault::closed);
        match &mut self.program {
            Some(program) => fault.explained(program.exit_report().await),
            None => fault,
        }
    }

    pub async fn close(self) {
        drop(self.stop);
        let _ = self.service.await;
        OptionFuture::from(self.program.map(Running::end)).await;
    }
}

/// Starts the SDK's client on a transport. A program is left in `running`, so that its last words outlive a failure.
async fn serve(
    entry: &Entry,
    host: &Host,
    running: &mut Option<Running>,
) -> Result<Service, Fault> {
    let root = entry.has_roots(&host.workspace).then_some(&*host.workspace.root);
    let listener = Listener(Arc::new(Inbox::new(root)));
    match &entry.config.transport {
        Transport::Stdio(program) => {
            let start = async || {
                let started = Running::start(program, host).await;
                let (program, pipes) = started.map_err(|it| Fault::Unusable(it.to_string()))?;
                *running = Some(program);
                Ok(pipes)
            };
            Ok(greet(&listener, start).await??)
        }
        Transport::Http(remote) => {
            let (url, headers) = (url_of(remote)?, headers_of(remote)?);
            let http = host.http.client(&url).map_err(|it| Fault::Unusable(it.with_hint()))?;
            let manager = if headers.contains_key(&AUTHORIZATION) {
                None
            } else {
                oauth::resume(remote, host).await?
            };
            match manager {
                Some(manager) => {
                    serve_http(listener, AuthClient::new(http, manager), url, headers).await
                }
                None => serve_http(listener, http, url, headers).await,
            }
        }
    }
}

/// The server's answer chooses between streamable HTTP and SSE, since entries often have the wrong `type`, or none.
async fn serve_http(
    listener: Listener,
    http: impl StreamableHttpClient<Error = reqwest::Error> + Sync,
    url: Url,
    headers: HashMap<HeaderName, HeaderValue>,
) -> Result<Service, Fault> {
    let config =
        StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers.clone());
    let streamable = async || Ok(HttpTransport::with_client(http.clone(), config.clone()));
    match greet(&listener, streamable).await? {
        Err(error) if wants_sse(&error) => {
            let sse = Sse::open(http, &url, headers).await?.ok_or(error)?;
            Ok(listener.serve_with_lifecycle(sse, ClientLifecycleMode::Initialize).await?)
        }
        greeted => Ok(greeted?),
    }
}

/// Begins with the handshake, which nearly every server takes, and without one if the server refuses it. The other order
/// would wait long for each older server that ignores a method which it does not know.
async fn greet<
    T: IntoTransport<RoleClient, E, A>,
    E: std::error::Error + Send + Sync + 'static,
    A,
>(
    listener: &Listener,
    mut connect: impl AsyncFnMut() -> Result<T, Fault>,
) -> Result<Result<Service, ClientInitializeError>, Fault> {
    let handshake = ClientLifecycleMode::Initialize;
    match listener.clone().serve_with_lifecycle(connect().await?, handshake).await {
        Err(refusal) if wants_no_handshake(&refusal) => {
            let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
            let stateless = ClientLifecycleMode::Discover { preferred_versions };
            let greeted = listener.clone().serve_with_lifecycle(connect().await?, stateless).await;
            Ok(greeted.or(Err(refusal)))
        }
        greeted => Ok(greeted),
    }
}

/// An HTTP server's address, checked.
pub(super) fn url_of(remote: &Remote) -> Result<Url, Fault> {
    unset_variable("`url`", &remote.url)?;
    let url = omp_host::http::parse_url(&remote.url);
    url.ok_or_else(|| Fault::Unusable("its `url` is not an http:// or https:// address".into()))
}

fn headers_of(remote: &Remote) -> Result<HashMap<HeaderName, HeaderValue>, Fault> {
    let header = |(name, value): (&String, &String)| {
        unset_variable(&format!("header `{name}`"), value)?;
        let header = HeaderName::try_from(name.trim()).ok().zip(value.trim().try_into().ok());
        header.ok_or_else(|| {
            Fault::Unusable(format!("its header `{name}` has a character that headers cannot hold"))
        })
    };
    remote.headers.iter().map(header).collect()
}

/// Fails for a value that still holds a `${VARIABLE}`. Sent as written, it would come back as a refusal that names no
/// cause.
fn unset_variable(field: &str, value: &str) -> Result<(), Fault> {
    match value.split_once("${").and_then(|(_, rest)| rest.split_once('}')) {
        Some((name, _)) => {
            Err(Fault::Unusable(format!("its {field} needs the variable {name}, which is not set")))
        }
        None => Ok(()),
    }
}
