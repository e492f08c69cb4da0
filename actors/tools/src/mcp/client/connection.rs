//! Making a connection, and ending one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use omp_host::Host;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{AuthClient, StreamableHttpClientTransport as HttpTransport};
use rmcp::{RoleClient, ServiceExt};
use tokio_util::sync::DropGuard;

use super::program::Running;
use super::{Client, Fault, Inbox, Listener, oauth};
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
            let service = serve(&entry.config.transport, host, &mut program).await?;
            let connection = Self::new(service, limit);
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

    fn new(service: Service, timeout: Option<Duration>) -> Self {
        let inbox = service.service().0.clone();
        let client = Client { peer: service.peer().clone(), inbox: inbox.clone(), timeout };
        let (stop, cancel) = (inbox.broken.clone().drop_guard(), service.cancellation_token());
        let service = tokio::task::spawn_local(async move {
            let mut waiting = Box::pin(service.waiting());
            if inbox.broken.run_until_cancelled(&mut waiting).await.is_none() {
                cancel.cancel();
                let _ = tokio::time::timeout(CLOSE_TIMEOUT, waiting).await;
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
    transport: &Transport,
    host: &Host,
    running: &mut Option<Running>,
) -> Result<Service, Fault> {
    let listener = Listener(Arc::new(Inbox::default()));
    match transport {
        Transport::Stdio(program) => {
            let started = Running::start(program, host).await;
            let (program, pipes) = started.map_err(|error| Fault::Unusable(error.to_string()))?;
            *running = Some(program);
            Ok(listener.serve(pipes).await?)
        }
        Transport::Http(remote) => {
            let (url, headers) = (url_of(remote)?, headers_of(remote)?);
            let http = host.http.client(&url).map_err(|it| Fault::Unusable(it.with_hint()))?;
            let manager = if headers.contains_key(&AUTHORIZATION) {
                None
            } else {
                oauth::resume(remote, host).await?
            };
            let config =
                StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
            Ok(match manager {
                Some(manager) => {
                    let http = AuthClient::new(http, manager);
                    listener.serve(HttpTransport::with_client(http, config)).await?
                }
                None => listener.serve(HttpTransport::with_client(http, config)).await?,
            })
        }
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
