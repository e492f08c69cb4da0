//! Hindsight's HTTP API, for one bank. Nothing here tries again: the log keeps what a failure leaves undone.

use std::time::{Duration, Instant};

use omp_engine::UserError;
use omp_engine::memory::Bank;
use omp_engine::memory::blocks::Fact;
use omp_engine::output::one_line;
use omp_host::http;
use omp_host::settings::Setting;
use omp_replay::memory::Item;
use reqwest::{Method, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::memory::Scope;
use crate::memory::settings::*;

const MAX_REPLY_BYTES: usize = 32 << 20;
const MAX_DETAIL_CHARACTERS: usize = 300;
/// Older servers refuse a query of over 500 tokens, which a short text in some scripts has. No token is under a byte.
const SAFE_QUERY_BYTES: usize = 500;
/// A proxy or the hosted service may refuse a much larger request. One item is never split.
const BATCH_BYTES: usize = 1 << 20;
const BATCH_ITEMS: usize = 100;

/// A client for one bank of a Hindsight server.
#[derive(Clone)]
pub struct Server {
    pub scope: Scope,
    pub bank: Bank,
}

/// A retain that the server has queued.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    pub bank: String,
    pub id: String,
}

/// What has become of a queued retain.
pub enum OperationStatus {
    Working,
    Stored,
    /// The server does not know of it, as after the loss of its database.
    Forgotten,
    Failed(UserError),
}

/// A request that failed.
#[derive(Clone, Debug)]
pub struct Fault {
    /// Absent when no answer came.
    pub status: Option<StatusCode>,
    /// Hindsight itself has said that the bank, or something in it, does not exist.
    pub is_absence: bool,
    pub error: UserError,
}

impl Fault {
    /// Whether it was this request that the server would not take, so that another may pass.
    pub fn is_about_content(&self) -> bool {
        self.status.is_some_and(|status| matches!(status.as_u16(), 400 | 413 | 422))
    }
}

impl From<UserError> for Fault {
    fn from(error: UserError) -> Self {
        Self { status: None, is_absence: false, error }
    }
}

impl From<Fault> for UserError {
    fn from(fault: Fault) -> Self {
        fault.error
    }
}

/// Turns an absence into `None`. A bank does not exist until something is written to it.
pub fn unless_absent<T>(result: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match result {
        Err(Fault { is_absence: true, .. }) => Ok(None),
        result => result.map(Some),
    }
}

/// Whether the body of a 404 is Hindsight's, as in `Bank 'x' not found`. A wrong path gives a bare `Not Found`, and
/// another server may be on the port, which is Jupyter's too.
fn names_what_is_absent(body: &[u8]) -> bool {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    json["detail"].as_str().is_some_and(|detail| detail.to_lowercase().contains(" not found"))
}

impl Server {
    pub fn new(scope: Scope) -> Self {
        Self { bank: scope.bank(), scope }
    }

    pub fn setting<T: DeserializeOwned>(&self, setting: &Setting<T>) -> T {
        self.scope.setting(setting)
    }

    /// The server's address, without a path or a password.
    pub fn address(&self) -> String {
        self.url(&[]).map_or("an invalid address".into(), |url| url.origin().ascii_serialization())
    }

    pub async fn recall(&self, query: &str) -> Result<Vec<Fact>, Fault> {
        #[derive(Deserialize)]
        struct Reply {
            results: Vec<Fact>,
        }
        let mut body = self.search(query);
        body["max_tokens"] = self.setting(&RECALL_TOKENS).into();
        if let types @ [_, ..] = self.setting(&RECALL_TYPES).as_slice() {
            body["types"] = types.into();
        }
        let mut reply = self.post::<Reply>(&["memories", "recall"], &body, &RECALL_TIMEOUT).await;
        let query = body["query"].as_str().unwrap_or_default();
        if query.len() > SAFE_QUERY_BYTES && reply.as_ref().is_err_and(Fault::is_about_content) {
            // The prompt comes last.
            let start = query.ceil_char_boundary(query.len() - SAFE_QUERY_BYTES);
            body["query"] = query[start..].into();
            reply = self.post(&["memories", "recall"], &body, &RECALL_TIMEOUT).await;
        }
        Ok(unless_absent(reply)?.map(|reply| reply.results).unwrap_or_default())
    }

    pub async fn reflect(&self, query: &str) -> Result<String, Fault> {
        self.set_missions().await;
        let reply: Value = self.post(&["reflect"], &self.search(query), &REFLECT_TIMEOUT).await?;
        Ok(reply["text"].as_str().unwrap_or_default().to_owned())
    }

    fn search(&self, query: &str) -> Value {
        let query = self.scope.mask(query);
        let mut body = json!({"query": query, "budget": self.setting(&RECALL_BUDGET)});
        if let Some(tag) = &self.bank.tag {
            body["tags"] = json!([tag]);
            body["tags_match"] = "any".into();
        }
        body
    }

    /// The first items, as many as make one request.
    pub fn batch_of(items: &[Item]) -> &[Item] {
        let mut bytes = 0;
        let fits = |item: &&Item| {
            bytes += item.content.len();
            bytes <= BATCH_BYTES
        };
        let count = items.iter().take(BATCH_ITEMS).take_while(fits).count();
        &items[..count.max(1).min(items.len())]
    }

    pub async fn retain(&self, items: &[Item]) -> Result<Vec<Operation>, Fault> {
        #[derive(Deserialize)]
        struct Reply {
            success: bool,
            operation_id: Option<String>,
            operation_ids: Option<Vec<String>>,
        }
        let body = json!({"items": items, "async": true, "operation_id": uuid::Uuid::now_v7().to_string()});
        let reply: Reply = self.post(&["memories"], &body, &RETAIN_TIMEOUT).await?;
        if !reply.success {
            return Err(UserError::new("Hindsight did not accept what was sent").into());
        }
        let ids = reply.operation_ids.unwrap_or(reply.operation_id.into_iter().collect());
        Ok(ids.into_iter().map(|id| Operation { bank: self.bank.id.clone(), id }).collect())
    }

    pub async fn status_of(&self, operation: &Operation) -> Result<OperationStatus, Fault> {
        let bank = Bank { id: operation.bank.clone(), tag: None };
        let server = Self { bank, scope: self.scope.clone() };
        let reply: Value = unless_absent(server.get(&["operations", &operation.id], &[]).await)?
            .unwrap_or_default();
        Ok(match reply["status"].as_str() {
            Some("completed") => OperationStatus::Stored,
            Some("not_found") | None => OperationStatus::Forgotten,
            Some(status @ ("failed" | "cancelled")) => {
                let why = self.fit_to_show(reply["error_message"].as_str().unwrap_or(status));
                let error =
                    UserError::new(format!("Hindsight could not store what was sent: {why}"));
                OperationStatus::Failed(error.hint("look at the server's log"))
            }
            Some(_) => OperationStatus::Working,
        })
    }

    /// Gives the bank its missions, once. After a failure the next retain or reflection tries again.
    pub async fn set_missions(&self) {
        let missions = [("reflect_mission", BANK_MISSION), ("retain_mission", RETAIN_MISSION)]
            .map(|(name, setting)| (name, self.setting(&setting)));
        let body: Value =
            missions.into_iter().filter(|(_, text)| !text.trim().is_empty()).collect();
        let banks_with_missions = || self.scope.memories.banks_with_missions.lock();
        let briefing = format!("{} {body}", self.bank.id);
        if body == json!({}) || banks_with_missions().contains(&briefing) {
            return;
        }
        if self.request::<Value>(Method::PUT, &[], &[], Some(&body), &REQUEST_TIMEOUT).await.is_ok()
        {
            banks_with_missions().push(briefing);
        }
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<T, Fault> {
        self.request(Method::GET, path, query, None, &REQUEST_TIMEOUT).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &Value,
        deadline: &Setting<u64>,
    ) -> Result<T, Fault> {
        self.request(Method::POST, path, &[], Some(body), deadline).await
    }

    pub async fn request<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<&Value>,
        deadline: &Setting<u64>,
    ) -> Result<T, Fault> {
        let mut url = self.url(path)?;
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let mut request = self.scope.host.http.client(&url)?.request(method.clone(), url.clone());
        if let token = self.setting(&API_TOKEN).trim()
            && !token.is_empty()
        {
            request = request.bearer_auth(token);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        let (began, millis) = (Instant::now(), self.setting(deadline));
        let exchange = async {
            let response = request.send().await?;
            // A body past the limit is cut, and then fails to parse.
            Ok((response.status(), http::read_body(response, MAX_REPLY_BYTES).await?))
        };
        let outcome = omp_host::awake::timeout(Duration::from_millis(millis), exchange).await;
        let status = outcome.iter().flatten().map(|(status, _)| status.as_u16()).next();
        tracing::debug!(%method, path = url.path(), status, took = ?began.elapsed(), "Hindsight");
        let (status, bytes) =
            outcome.map_err(|_| self.silence(millis, deadline))?.map_err(|error| {
                let cause = http::cause(error);
                UserError::new(format!("cannot reach Hindsight at {}: {cause}", self.address()))
                    .hint(format!("start it, or correct `{}`", API_URL.key))
            })?;
        if !status.is_success() {
            let is_absence = status == StatusCode::NOT_FOUND && names_what_is_absent(&bytes);
            let error = self.refusal(status, &bytes);
            return Err(Fault { status: Some(status), is_absence, error });
        }
        serde_json::from_slice(&bytes).map_err(|_| {
            let message =
                format!("the server at {} does not answer as Hindsight does", self.address());
            UserError::new(message).hint(format!("check `{}`", API_URL.key)).into()
        })
    }

    /// The error for a server that did not answer in time.
    pub fn silence(&self, millis: u64, deadline: &Setting<u64>) -> UserError {
        let seconds = millis as f64 / 1000.0;
        UserError::new(format!("Hindsight at {} did not answer within {seconds} s", self.address()))
            .hint(format!("check it, or raise `{}`", deadline.key))
    }

    fn url(&self, path: &[&str]) -> Result<Url, UserError> {
        let invalid = || {
            UserError::new(format!("`{}` is not a web address", API_URL.key))
                .hint("write it as `http://localhost:8888`")
        };
        let mut url = http::parse_url(self.setting(&API_URL).trim()).ok_or_else(invalid)?;
        let mut steps = url.path_segments_mut().map_err(|()| invalid())?;
        steps.pop_if_empty().extend(["v1", "default", "banks", &self.bank.id]).extend(path);
        drop(steps);
        Ok(url)
    }

    fn refusal(&self, status: StatusCode, body: &[u8]) -> UserError {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let detail = match (&json["detail"], &json["message"]) {
            // Each entry also repeats the input, which may be a whole transcript.
            (Value::Array(faults), _) => {
                let named =
                    faults.iter().map(|fault| format!("{} at {}", fault["msg"], fault["loc"]));
                named.collect::<Vec<_>>().join(", ")
            }
            (Value::String(text), _) | (_, Value::String(text)) => text.clone(),
            _ => String::from_utf8_lossy(body).into_owned(),
        };
        let hint = match status.as_u16() {
            401 | 403 => format!("check `{}`, or HINDSIGHT_API_TOKEN", API_TOKEN.key),
            300..=399 | 404 | 405 => format!("check `{}`", API_URL.key),
            _ => "look at the server's log".to_owned(),
        };
        let message =
            format!("Hindsight answered {}: {}", status.as_u16(), self.fit_to_show(&detail));
        UserError::new(message).hint(hint)
    }

    fn fit_to_show(&self, text: &str) -> String {
        one_line(&self.scope.mask(text), MAX_DETAIL_CHARACTERS)
    }
}
