//! The protocol, on the official SDK. JSON goes in and out, so that none of the SDK's types leave this module.

mod authority;
mod connection;
mod fault;
pub mod oauth;
mod program;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use connection::Connection;
pub use fault::Fault;
use omp_engine::output::one_line;
use parking_lot::Mutex;
use rmcp::model::{
    CancelledNotificationParam, ClientCapabilities, ClientConfig, ClientRequest, CustomRequest,
    Implementation, ProgressNotificationParam, ProgressToken, ProtocolVersion, RequestId,
};
use rmcp::service::{NotificationContext, PeerRequestOptions};
use rmcp::{ClientHandler, Peer, RoleClient};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::{Catalogue, Prompt, Tool};

/// Progress renews a call's timeout, up to this many times its length.
const MAX_TIMEOUTS: u32 = 120;
const MAX_PAGES: usize = 1000;
const MAX_LISTED_MIB: usize = 32;

/// A handle for sending requests over a connection.
#[derive(Clone)]
pub struct Client {
    peer: Peer<RoleClient>,
    inbox: Arc<Inbox>,
    timeout: Option<Duration>,
}

/// What a server says unasked, and what its requests have shown of the connection.
#[derive(Default)]
struct Inbox {
    changed: Notify,
    progress: Mutex<HashMap<ProgressToken, watch::Sender<String>>>,
    broken: CancellationToken,
    why_broken: OnceLock<Fault>,
}

impl Client {
    pub fn is_open(&self) -> bool {
        !self.inbox.broken.is_cancelled() && !self.peer.is_transport_closed()
    }

    /// Returns when the server says that its tools or prompts have changed.
    pub async fn changed(&self) {
        self.inbox.changed.notified().await;
    }

    pub async fn catalogue(&self) -> Result<Catalogue, Fault> {
        let info = json!(self.peer.peer_info().as_deref());
        let has = |capability: &str| !info["capabilities"][capability].is_null();
        let list = async |kind: &str| {
            if has(kind) { self.list(&format!("{kind}/list"), kind).await } else { Ok(Vec::new()) }
        };
        let (tools, prompts) = tokio::join!(list("tools"), list("prompts"));
        // A server's tools are of use without its prompts.
        let prompts = prompts.unwrap_or_default();
        Ok(Catalogue {
            instructions: info["instructions"].as_str().unwrap_or_default().into(),
            tools: Tool::all_of(&tools?),
            prompts: prompts.iter().filter_map(|entry| Prompt::deserialize(entry).ok()).collect(),
            has_resources: has("resources"),
        })
    }

    /// The server's resources, with its templates, which many servers lack.
    pub async fn resources(&self) -> Result<Vec<Value>, Fault> {
        let resources = self.list("resources/list", "resources").await?;
        let templates = self.list("resources/templates/list", "resourceTemplates").await;
        Ok([resources, templates.unwrap_or_default()].concat())
    }

    async fn list(&self, method: &str, field: &str) -> Result<Vec<Value>, Fault> {
        let mut all = Vec::new();
        let mut parameters = json!({});
        let mut bytes = 0;
        for _ in 0..MAX_PAGES {
            let mut page = self.request(method, parameters, None).await?;
            bytes += page.to_string().len();
            match page.get_mut(field) {
                _ if bytes > MAX_LISTED_MIB << 20 => break,
                Some(Value::Array(entries)) => all.append(entries),
                _ => return Err(Fault::Unusable(format!("its answer to `{method}` is no list"))),
            }
            match page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) {
                Some(cursor) => parameters = json!({"cursor": cursor}),
                None => return Ok(all),
            }
        }
        Err(Fault::Unusable(format!(
            "its answer to `{method}` goes on past {MAX_PAGES} pages or {MAX_LISTED_MIB} MiB"
        )))
    }

    /// Sends a request, and waits for its answer. Dropping the future tells the server to stop.
    pub async fn request(
        &self,
        method: &str,
        parameters: Value,
        progress: Option<watch::Sender<String>>,
    ) -> Result<Value, Fault> {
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
            limit = self.overdue(news) => return Err(self.note(Fault::TimedOut(limit))),
        };
        pending.unanswered = None;
        result.map(|result| json!(result)).map_err(|fault| self.note(fault))
    }

    /// Ends when a request has taken too long, with the limit that it passed. Its `progress` renews the time.
    async fn overdue(&self, mut progress: watch::Receiver<String>) -> Duration {
        let Some(limit) = self.timeout else { return std::future::pending().await };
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

impl Inbox {
    fn break_off(&self, fault: Fault) {
        let _ = self.why_broken.set(fault);
        self.broken.cancel();
    }
}

/// omp declares no capabilities, so a server can ask neither the model nor the user for anything.
struct Listener(Arc<Inbox>);

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let omp = Implementation::new("omp", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), omp)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_progress(
        &self,
        news: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        if let Some(progress) = self.0.progress.lock().get(&news.progress_token) {
            let total = news.total.map(|total| format!(" of {total}")).unwrap_or_default();
            let text = news.message.unwrap_or_else(|| format!("{}{total}", news.progress));
            progress.send_replace(one_line(&text, 200));
        }
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.changed.notify_one();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.changed.notify_one();
    }
}
