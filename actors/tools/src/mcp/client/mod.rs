//! The protocol, on the official SDK. JSON goes in and out, so that none of the SDK's types leave this module.

mod authority;
mod connection;
mod fault;
mod listener;
pub mod oauth;
mod program;
mod sse;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use connection::Connection;
pub use fault::Fault;
use listener::Inbox;
use rmcp::model::{
    CancelledNotificationParam, ClientRequest, CustomRequest, ProgressToken, RequestId,
    SubscriptionFilter,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{Catalogue, Prompt, Tool};

/// Progress renews a call's timeout, up to this many times its length.
const MAX_TIMEOUTS: u32 = 120;
const MAX_PAGES: usize = 1000;
const MAX_LISTED_MIB: usize = 32;
/// How often one request is sent, when the server limits its rate or asks for input.
const MAX_ROUNDS: u32 = 10;
/// How long one request waits out a server's rate limit, in all.
const MAX_RATE_WAIT: Duration = Duration::from_secs(20);

/// A handle for sending requests over a connection.
#[derive(Clone)]
pub struct Client {
    peer: Peer<RoleClient>,
    inbox: Arc<Inbox>,
    timeout: Option<Duration>,
    call_timeout: Option<Duration>,
}

/// The entries of a paged list.
#[derive(Default)]
struct Listing {
    entries: Vec<Value>,
    is_cut: bool,
}

impl Client {
    pub fn is_open(&self) -> bool {
        !self.inbox.broken.is_cancelled() && !self.peer.is_transport_closed()
    }

    /// Returns when the server says that its tools or prompts have changed.
    pub async fn changed(&self) {
        self.inbox.changed.notified().await;
    }

    /// Follows a stateless server's changes, which it tells only to those who ask. It never returns.
    async fn subscribe(&self) {
        let is_stateless =
            self.peer.peer_info().is_some_and(|it| !it.protocol_version.has_initialize());
        let wanted =
            SubscriptionFilter::builder().tools_list_changed().prompts_list_changed().build();
        if is_stateless && let Ok(mut changes) = self.peer.listen(wanted).await {
            while let Ok(Some(_)) = changes.next().await {
                self.inbox.changed.notify_one();
            }
        }
        std::future::pending().await
    }

    pub async fn catalogue(&self) -> Result<Catalogue, Fault> {
        let info = json!(self.peer.peer_info().as_deref());
        let has = |capability: &str| !info["capabilities"][capability].is_null();
        let list = async |kind: &str| {
            if has(kind) {
                self.list(&format!("{kind}/list"), kind).await
            } else {
                Ok(Listing::default())
            }
        };
        let (tools, prompts) = tokio::join!(list("tools"), list("prompts"));
        // A server's tools are of use without its prompts.
        let (tools, prompts) = (tools?, prompts.unwrap_or_default().entries);
        Ok(Catalogue {
            instructions: info["instructions"].as_str().unwrap_or_default().into(),
            tools: Tool::all_of(&tools.entries),
            is_cut: tools.is_cut,
            prompts: prompts.iter().filter_map(|entry| Prompt::deserialize(entry).ok()).collect(),
            has_resources: has("resources"),
        })
    }

    /// The server's resources, with its templates, which many servers lack.
    pub async fn resources(&self) -> Result<Vec<Value>, Fault> {
        let resources = self.list("resources/list", "resources").await?;
        let templates = self.list("resources/templates/list", "resourceTemplates").await;
        Ok([resources.entries, templates.unwrap_or_default().entries].concat())
    }

    /// A list that goes round in a circle ends where it closes. One that only goes on is cut, and its start is kept.
    async fn list(&self, method: &str, field: &str) -> Result<Listing, Fault> {
        let (mut entries, mut cursors, mut pages) = (Vec::new(), HashSet::new(), HashSet::new());
        let (mut parameters, mut bytes, began) = (json!({}), 0, Instant::now());
        while cursors.len() < MAX_PAGES
            && bytes <= MAX_LISTED_MIB << 20
            && self.timeout.is_none_or(|limit| began.elapsed() < limit / 2)
        {
            let mut page = self.request(method, parameters, None).await?;
            let Some(Value::Array(listed)) = page.get_mut(field) else {
                return Err(Fault::Unusable(format!("its answer to `{method}` is no list")));
            };
            let text = json!(listed).to_string();
            let is_new = listed.is_empty() || pages.insert(blake3::hash(text.as_bytes()));
            entries.extend(listed.drain(..).filter(|_| is_new));
            let cursor = page["nextCursor"].as_str().unwrap_or_default();
            if !is_new || cursor.is_empty() || !cursors.insert(cursor.to_owned()) {
                return Ok(Listing { entries, is_cut: false });
            }
            bytes += text.len() + cursor.len();
            parameters = json!({"cursor": cursor});
        }
        Ok(Listing { entries, is_cut: true })
    }

    /// Sends a request, and waits for its result. Dropping the future tells the server to stop.
    pub async fn request(
        &self,
        method: &str,
        mut parameters: Value,
        progress: Option<watch::Sender<String>>,
    ) -> Result<Value, Fault> {
        let mut waited = Duration::ZERO;
        for round in 0..MAX_ROUNDS {
            let wait = match self.exchange(method, parameters.clone(), progress.clone()).await {
                Ok(result) if result["resultType"] == "input_required" => {
                    let answers = self.inbox.answers(&result["inputRequests"])?;
                    let state = result.get("requestState").cloned();
                    let more = [("inputResponses", Some(answers.into())), ("requestState", state)];
                    if let Some(fields) = parameters.as_object_mut() {
                        fields.remove("requestState");
                        fields.extend(
                            more.into_iter().filter_map(|(name, it)| Some((name.into(), it?))),
                        );
                    }
                    Duration::from_millis(50) * round
                }
                Err(Fault::RateLimited(asked)) => {
                    let wait = asked.unwrap_or(Duration::from_secs(1 << round));
                    waited = waited.saturating_add(wait);
                    if waited > MAX_RATE_WAIT || round + 1 == MAX_ROUNDS {
                        return Err(Fault::RateLimited(asked));
                    }
                    wait
                }
                result => return result,
            };
            tokio::time::sleep(wait).await;
        }
        Err(Fault::Refused(format!("it still asks for more input after {MAX_ROUNDS} rounds")))
    }

    async fn exchange(
        &self,
        method: &str,
        parameters: Value,
        progress: Option<watch::Sender<String>>,
    ) -> Result<Value, Fault> {
        let limit = if method == "tools/call" { self.call_timeout } else { self.timeout };
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(parameters)));
        let options = PeerRequestOptions::no_options();
        let Ok(handle) = self.peer.send_request_with_option(request, options).await else {
            return Err(self.note(Fault::Undelivered("the connection has closed".into())));
        };
        let token = handle.progress_token.clone();
        let progress = progress.unwrap_or_default();
        let news = progress.subscribe();
        self.inbox.progress.lock().insert(token.clone(), progress);
        let mut pending = Pending { client: self, token, unanswered: Some(handle.id.clone()) };
        let result = tokio::select! {
            biased;
            result = handle.await_response() => result.map_err(Fault::from),
            () = self.inbox.broken.cancelled() => Err(Fault::closed()),
            limit = Self::overdue(limit, news) => return Err(self.note(Fault::TimedOut(limit))),
        };
        pending.unanswered = None;
        result.map(|result| json!(result)).map_err(|fault| self.note(fault))
    }

    /// Ends when a request has taken too long, with the limit that it passed. Its `progress` renews the time.
    async fn overdue(limit: Option<Duration>, mut progress: watch::Receiver<String>) -> Duration {
        let Some(limit) = limit else { return std::future::pending().await };
        let total = limit.saturating_mul(MAX_TIMEOUTS);
        let silence = async {
            while let Ok(Ok(())) = omp_host::awake::timeout(limit, progress.changed()).await {}
        };
        omp_host::awake::timeout(total, silence).await.map_or(total, |()| limit)
    }

    fn note(&self, fault: Fault) -> Fault {
        if fault.ends_connection() {
            self.inbox.break_off(fault.clone());
        }
        fault
    }
}

struct Pending<'a> {
    client: &'a Client,
    token: ProgressToken,
    unanswered: Option<RequestId>,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.client.inbox.progress.lock().remove(&self.token);
        if let Some(id) = self.unanswered.take() {
            let peer = self.client.peer.clone();
            let notice = CancelledNotificationParam::new(Some(id), None);
            tokio::spawn(async move { peer.notify_cancelled(notice).await });
        }
    }
}
