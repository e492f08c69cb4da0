//! What a server says or asks of its own accord.

// The protocol has deprecated roots, but servers such as the one for files still depend on them.
#![allow(deprecated)]

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use omp_engine::output::one_line;
use parking_lot::Mutex;
use rmcp::model::{
    ClientCapabilities, ClientConfig, Implementation, ListRootsResult, ProgressNotificationParam,
    ProgressToken, ProtocolVersion, Root,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::{Map, Value, json};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::Fault;

/// What a server says unasked, and what its requests have shown of the connection.
#[derive(Default)]
pub struct Inbox {
    pub changed: Notify,
    pub progress: Mutex<HashMap<ProgressToken, watch::Sender<String>>>,
    pub broken: CancellationToken,
    pub why_broken: OnceLock<Fault>,
    roots: ListRootsResult,
}

impl Inbox {
    pub fn new(root: Option<&Path>) -> Self {
        let uri = root.and_then(|root| reqwest::Url::from_file_path(root).ok());
        Self {
            roots: ListRootsResult::new(uri.into_iter().map(Root::new).collect()),
            ..Self::default()
        }
    }

    pub fn break_off(&self, fault: Fault) {
        let _ = self.why_broken.set(fault);
        self.broken.cancel();
    }

    /// The answers to a stateless server's `inputRequests`, which it sends in place of a result.
    pub fn answers(&self, requests: &Value) -> Result<Map<String, Value>, Fault> {
        let answer = |(key, request): (&String, &Value)| match &request["method"] {
            method if method == "roots/list" => Ok((key.clone(), json!(self.roots))),
            method => {
                Err(Fault::Refused(format!("it asks for {method}, which omp does not offer")))
            }
        };
        requests.as_object().into_iter().flatten().map(answer).collect()
    }
}

/// omp declares no capability but roots, so a server can ask neither the model nor the user for anything.
#[derive(Clone)]
pub struct Listener(pub Arc<Inbox>);

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let omp = Implementation::new("omp", env!("CARGO_PKG_VERSION"));
        let mut capabilities = ClientCapabilities::default();
        capabilities.roots = (!self.0.roots.roots.is_empty()).then(Default::default);
        ClientConfig::new(capabilities, omp)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn list_roots(
        &self,
        _: RequestContext<RoleClient>,
    ) -> Result<ListRootsResult, ErrorData> {
        Ok(self.0.roots.clone())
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
