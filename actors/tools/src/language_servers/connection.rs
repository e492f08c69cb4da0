//! JSON-RPC with one server, over its stdin and stdout.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use omp_engine::output::one_line;
use omp_host::process::{Child, Command, Pipes, Receiver, Sender};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::path_of;
use super::protocol::Diagnostic;

const MAX_MESSAGE_BYTES: usize = 64 << 20;
const MAX_HEADER_BYTES: u64 = 1024;
const MAX_STDERR_BYTES: usize = 1500;
const QUEUED_MESSAGES: usize = 64;
/// The server has dropped a request because the files changed under it, and wants it again.
const ASK_AGAIN: [i64; 2] = [-32801, -32802];

/// What the server has said so far.
#[derive(Default)]
pub struct Notifications {
    /// The answer to the one request that is awaited, by that request's id.
    answer: (u64, Option<Value>),
    /// By file, with the version of the text that they are about.
    pub published: HashMap<PathBuf, (Option<i64>, Vec<Diagnostic>)>,
    /// The server says which version its lists are about, for the files that are open.
    pub gives_versions: bool,
    /// The server has been asked to run its compiler, which has yet to start.
    pub owes_check: bool,
    /// How often rust-analyzer has begun to load the project, which cancels a run of the compiler.
    pub loads: u64,
    /// Why the server's answers cannot be relied on, in its own words.
    pub trouble: Option<String>,
    /// The server has said, since it started, that it takes requests for diagnostics.
    pub pulls: bool,
    /// The tokens of work under way, such as indexing.
    pub working: HashSet<String>,
    stderr: Vec<u8>,
    /// Why nothing more will be heard.
    ended: Option<String>,
}

/// A server's process, and the tasks that write to it and read from it.
pub struct Connection {
    name: String,
    child: Child,
    outbox: mpsc::Sender<Value>,
    pub notifications: watch::Sender<Notifications>,
    _tasks: JoinSet<()>,
}

impl Connection {
    /// Starts a server. `settings` answers the server's requests for its configuration.
    pub fn open(name: &str, command: Command, settings: Value) -> io::Result<Self> {
        let (child, Pipes { stdin, stdout, stderr }) = command.spawn_piped()?;
        let (outbox, queued) = mpsc::channel(QUEUED_MESSAGES);
        let notifications = watch::Sender::default();
        let mut tasks = JoinSet::new();
        tasks.spawn(write_messages(queued, stdin));
        tasks.spawn(keep_stderr_tail(stderr, notifications.clone()));
        tasks.spawn(listen(stdout, notifications.clone(), outbox.clone(), settings));
        Ok(Self { name: name.into(), child, outbox, notifications, _tasks: tasks })
    }

    pub fn is_running(&self) -> bool {
        self.notifications.borrow().ended.is_none()
    }

    pub async fn notify(&self, method: &str, params: Value) -> Result<(), String> {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params})).await
    }

    pub async fn request(&mut self, method: &str, params: Value) -> Result<Value, String> {
        loop {
            let id = self.notifications.borrow().answer.0 + 1;
            self.notifications.send_modify(|notifications| notifications.answer = (id, None));
            self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
                .await?;
            let mut answer = self.until(|notifications| notifications.answer.1.clone()).await?;
            match &answer["error"] {
                Value::Null => return Ok(answer["result"].take()),
                error if ASK_AGAIN.iter().any(|code| error["code"] == *code) => {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                error => {
                    let message = error["message"].as_str().unwrap_or("an error");
                    return Err(format!("{} answered: {message}", self.name));
                }
            }
        }
    }

    /// Ends the server as the protocol has it. The caller bounds the wait.
    pub async fn shut_down(&mut self) -> Result<(), String> {
        self.request("shutdown", Value::Null).await?;
        self.notify("exit", Value::Null).await?;
        self.child.wait().await.map(drop).map_err(|error| error.to_string())
    }

    /// Waits until `found` gives something, or the server stops.
    pub async fn until<T>(&self, found: impl Fn(&Notifications) -> Option<T>) -> Result<T, String> {
        let mut changes = self.notifications.subscribe();
        let notifications = changes
            .wait_for(|notifications| {
                found(notifications).is_some() || notifications.ended.is_some()
            })
            .await;
        match notifications.ok().and_then(|notifications| found(&notifications)) {
            Some(found) => Ok(found),
            None => Err(self.exit_report().await),
        }
    }

    async fn send(&self, mut message: Value) -> Result<(), String> {
        if let Some(fields) = message.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        match self.outbox.send(message).await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.exit_report().await),
        }
    }

    async fn exit_report(&self) -> String {
        let exit = tokio::time::timeout(Duration::from_secs(1), self.child.wait()).await;
        // What it wrote last may still be in the pipe.
        tokio::time::sleep(Duration::from_millis(20)).await;
        let notifications = self.notifications.borrow();
        let how = match exit {
            Ok(Ok(exit)) => exit.to_string(),
            _ => notifications.ended.clone().unwrap_or_else(|| "it closed its input".into()),
        };
        let stderr = String::from_utf8_lossy(&notifications.stderr);
        let text = format!(
            "The language server {} stopped ({how}). The next call starts it again.\n{stderr}",
            self.name
        );
        text.trim_end().into()
    }
}

async fn write_messages(mut queued: mpsc::Receiver<Value>, mut input: Sender) {
    while let Some(message) = queued.recv().await {
        let body = message.to_string();
        let framed = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        if input.write_all(framed.as_bytes()).await.is_err() {
            return;
        }
    }
}

async fn keep_stderr_tail(mut errors: Receiver, notifications: watch::Sender<Notifications>) {
    let mut bytes = [0; 4096];
    while let Ok(count @ 1..) = errors.read(&mut bytes).await {
        notifications.send_modify(|Notifications { stderr, .. }| {
            stderr.extend(&bytes[..count]);
            stderr.drain(..stderr.len().saturating_sub(MAX_STDERR_BYTES));
        });
    }
}

async fn listen(
    output: Receiver,
    notifications: watch::Sender<Notifications>,
    outbox: mpsc::Sender<Value>,
    settings: Value,
) {
    let mut output = BufReader::new(output);
    let error = loop {
        let message = match read_message(&mut output).await {
            Ok(message) => message,
            Err(error) => break error,
        };
        if let Some(id) = message.get("id").filter(|_| message["method"].is_string()) {
            let result = result_for(&message, &settings);
            let _ = outbox.send(json!({"jsonrpc": "2.0", "id": id, "result": result})).await;
        }
        notifications.send_modify(|notifications| notifications.note(message));
    };
    notifications.send_modify(|notifications| notifications.ended = Some(error.to_string()));
}

async fn read_message(output: &mut BufReader<Receiver>) -> io::Result<Value> {
    let mut length = None;
    let length = loop {
        let mut line = String::new();
        if (&mut *output).take(MAX_HEADER_BYTES).read_line(&mut line).await? == 0 {
            return Err(io::Error::other("it closed its output"));
        }
        match (line.to_lowercase().strip_prefix("content-length:"), length) {
            (Some(stated), _) => length = stated.trim().parse().ok(),
            (None, Some(length)) if line.trim().is_empty() => break length,
            _ => {}
        }
    };
    if length > MAX_MESSAGE_BYTES {
        let limit = MAX_MESSAGE_BYTES >> 20;
        return Err(io::Error::other(format!("it sent a message of over {limit} MiB")));
    }
    let mut body = vec![0; length];
    output.read_exact(&mut body).await?;
    Ok(Value::Object(serde_json::from_slice(&body)?))
}

/// A server waits for the answers to its own requests. It may not edit files.
fn result_for(request: &Value, settings: &Value) -> Value {
    let section = |item: &Value| {
        let keys = item["section"].as_str().into_iter().flat_map(|section| section.split('.'));
        keys.fold(settings, |within, key| &within[key]).clone()
    };
    match request["method"].as_str() {
        Some("workspace/configuration") => {
            request["params"]["items"].as_array().into_iter().flatten().map(section).collect()
        }
        Some("workspace/applyEdit") => json!({"applied": false}),
        _ => Value::Null,
    }
}

impl Notifications {
    /// Notes rust-analyzer's loading, which it reports in a way of its own.
    pub fn set_loading(&mut self, is_loading: bool) {
        if is_loading {
            self.loads += 1;
            self.owes_check = false;
        }
        self.set_working("loading".into(), is_loading);
    }

    fn note(&mut self, message: Value) {
        let params = &message["params"];
        match message["method"].as_str() {
            None if message["id"] == self.answer.0 => self.answer.1 = Some(message),
            Some("textDocument/publishDiagnostics") => {
                self.gives_versions |= params["version"].is_i64();
                let found = params["uri"]
                    .as_str()
                    .and_then(path_of)
                    .zip(Vec::deserialize(&params["diagnostics"]).ok());
                self.published
                    .extend(found.map(|(path, list)| (path, (params["version"].as_i64(), list))));
            }
            Some("client/registerCapability") => {
                let mut registrations = params["registrations"].as_array().into_iter().flatten();
                self.pulls |= registrations.any(|it| it["method"] == "textDocument/diagnostic");
            }
            Some("$/progress") => {
                let is_check = params["token"].as_str().is_some_and(|it| it.contains("flycheck"));
                if is_check && params["value"]["kind"] == "begin" {
                    self.owes_check = false;
                }
                self.set_working(params["token"].to_string(), params["value"]["kind"] != "end")
            }
            Some("experimental/serverStatus") => {
                let message = params["message"].as_str().filter(|_| params["health"] != "ok");
                self.trouble = message.map(|message| one_line(message, MAX_STDERR_BYTES));
                self.set_loading(params["quiescent"] != true)
            }
            _ => {}
        }
    }

    fn set_working(&mut self, token: String, working: bool) {
        let _ = if working { self.working.insert(token) } else { self.working.remove(&token) };
    }
}
