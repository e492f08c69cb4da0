//! The HTTP+SSE transport of 2024, which the SDK has dropped: answers come on one stream, whose first event names the
//! address for requests.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, future};
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::streamable_http_client::StreamableHttpClient;

use super::Fault;
use super::fault::{HttpError, of_http};

/// A stream that names no address within this time is of some other kind.
const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(10);

/// A connection over HTTP+SSE. It borrows the SDK's HTTP client, with its limits and its refreshing of tokens.
pub struct Sse<C> {
    http: C,
    endpoint: Arc<str>,
    headers: HashMap<HeaderName, HeaderValue>,
    messages: BoxStream<'static, ServerJsonRpcMessage>,
}

impl<C: StreamableHttpClient<Error = reqwest::Error>> Sse<C> {
    /// Gives `None` if the server does not speak this transport.
    pub async fn open(
        http: C,
        url: &Url,
        headers: HashMap<HeaderName, HeaderValue>,
    ) -> Result<Option<Self>, Fault> {
        let mut events =
            match http.get_stream(url.as_str().into(), None, None, None, headers.clone()).await {
                Ok(events) => events,
                Err(error) => {
                    return match of_http(&error) {
                        fault @ (Fault::NeedsLogin | Fault::RateLimited(_)) => Err(fault),
                        _ => Ok(None),
                    };
                }
            };
        let named = async {
            loop {
                let event = events.next().await?.ok()?;
                if event.event.as_deref() == Some("endpoint") {
                    return url.join(event.data?.trim()).ok();
                }
            }
        };
        let Ok(Some(endpoint)) = tokio::time::timeout(ENDPOINT_TIMEOUT, named).await else {
            return Ok(None);
        };
        if endpoint.origin() != url.origin() {
            let reason = "it wants requests at another origin, which would get its credentials";
            return Err(Fault::Unusable(reason.into()));
        }
        let messages =
            events.take_while(|event| future::ready(event.is_ok())).filter_map(|event| {
                let data = event.ok().and_then(|event| event.data);
                future::ready(data.and_then(|data| serde_json::from_str(&data).ok()))
            });
        Ok(Some(Self {
            http,
            endpoint: endpoint.as_str().into(),
            headers,
            messages: messages.boxed(),
        }))
    }
}

impl<C: StreamableHttpClient<Error = reqwest::Error> + Sync> Transport<RoleClient> for Sse<C> {
    type Error = HttpError;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), HttpError>> + Send + 'static {
        let (http, endpoint, headers) =
            (self.http.clone(), self.endpoint.clone(), self.headers.clone());
        async move {
            match http.post_message(endpoint, message, None, None, headers).await {
                // Only the status counts.
                Ok(_) | Err(HttpError::UnexpectedContentType(_)) => Ok(()),
                Err(error) => Err(error),
            }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.messages.next().await
    }

    async fn close(&mut self) -> Result<(), HttpError> {
        Ok(())
    }
}
