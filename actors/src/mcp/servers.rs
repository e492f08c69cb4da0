//! The handle on a run's servers.

use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use omp_engine::UserError;
use omp_engine::request::McpStatus;
use omp_host::Host;
use omp_tools::mcp::client::{Client, Fault};
use omp_tools::mcp::config::{self, Entry};
use serde_json::{Map, Value};
use tokio::sync::watch;

use super::actor::{Configure, McpActor, Stop};
use super::server::{Server, ServerList, Status};
use crate::supervised::{PANICKED, Supervised};

const EXIT_REASON_TIMEOUT: Duration = Duration::from_secs(1);

/// The MCP servers of one run.
pub struct Servers {
    pub(super) host: Host,
    /// An editor's servers, as entries of `mcp.json`.
    from_editor: Map<String, Value>,
    actor: Supervised<McpActor>,
    list: ServerList,
    /// The sessions that are open. The servers stop with the last.
    sessions: AtomicUsize,
    warnings: Mutex<Warnings>,
}

#[derive(Default)]
struct Warnings {
    problems: Vec<String>,
    /// The problems, and the names of the servers that are down, of which the user has heard.
    told: BTreeSet<String>,
}

impl Servers {
    /// Makes the handle, and starts nothing.
    pub fn new(host: Host, from_editor: Map<String, Value>) -> Self {
        let list = ServerList::default();
        let actors = list.clone();
        Self {
            host: host.clone(),
            from_editor,
            actor: Supervised::new(move || McpActor::new(host.clone(), actors.clone())),
            list,
            sessions: AtomicUsize::new(0),
            warnings: Mutex::default(),
        }
    }

    /// The servers that the files and the editor name at this moment.
    pub fn configured(&self) -> config::Configured {
        config::load(&self.host.config, &self.from_editor)
    }

    /// Reads the files, starts what is new, changed or named in `restart`, and stops what is gone. It waits for none.
    pub async fn refresh(&self, restart: Vec<String>) {
        let config::Configured { mut entries, problems, .. } = self.configured();
        entries.retain(|entry| entry.config.enabled);
        self.warnings.lock().problems = problems;
        self.run_only(entries, restart).await;
    }

    /// Runs these servers, and stops all others.
    pub async fn run_only(&self, entries: Vec<Entry>, restart: Vec<String>) {
        if (!entries.is_empty() || self.actor.running().is_some())
            && self.actor.address().send(Configure { entries, restart }).await.is_err()
        {
            // The servers have stopped with their actor, so nothing may wait for one.
            self.list.send_replace(Vec::new());
            let mut warnings = self.warnings.lock();
            warnings.problems.push(format!("The MCP servers were not started: {PANICKED}"));
        }
    }

    pub fn all(&self) -> Vec<Server> {
        self.list.borrow().clone()
    }

    /// Returns when no server that is `awaited` is at its first attempt, which its timeout bounds.
    pub async fn started(&self, awaited: impl Fn(&Server) -> bool) {
        let is_ready = |server: &Server| server.status != Status::Starting || !awaited(server);
        let _ = self.list.subscribe().wait_for(|servers| servers.iter().all(is_ready)).await;
    }

    /// Starts the named server again, or all of them, and waits for the first attempts.
    pub async fn reconnect(&self, name: Option<String>) -> Result<(), UserError> {
        let mut restart: Vec<_> = self.all().iter().map(|it| it.name().to_owned()).collect();
        if let Some(name) = &name {
            if !restart.contains(name) {
                return Err(UserError::usage(format!("there is no MCP server `{name}`"))
                    .hint("`/mcp` lists them"));
            }
            restart = vec![name.clone()];
        }
        self.refresh(restart).await;
        self.started(|server| name.as_ref().is_none_or(|name| name == server.name())).await;
        Ok(())
    }

    /// The servers that run, and then those that are configured but do not.
    pub fn status(&self) -> McpStatus {
        let config::Configured { entries, untrusted, problems, .. } = self.configured();
        let mut servers: Vec<_> =
            self.all().iter().map(|server| (server.name().to_owned(), server.summary())).collect();
        let disabled = entries.into_iter().filter(|entry| !entry.config.enabled);
        servers.extend(disabled.map(|entry| (entry.name, "disabled".into())));
        let untrusted = untrusted.into_iter();
        servers.extend(untrusted.map(|it| (it.name, "not started until `omp trust`".into())));
        McpStatus { servers, problems }
    }

    /// What has gone wrong since this was last asked. A server that stays down is named once.
    pub fn take_warnings(&self) -> Vec<String> {
        let mut warnings = self.warnings.lock();
        let down = self.all().into_iter().filter_map(|server| match &server.status {
            Status::Down(_) => Some((server.name().to_owned(), unavailable(&server))),
            Status::Starting | Status::Connected => None,
        });
        let problems = warnings.problems.iter().map(|text| (text.clone(), text.clone()));
        let now: Vec<_> = problems.chain(down).collect();
        let told =
            std::mem::replace(&mut warnings.told, now.iter().map(|(key, _)| key.clone()).collect());
        now.into_iter().filter(|(key, _)| !told.contains(key)).map(|(_, text)| text).collect()
    }

    pub async fn stop(&self) {
        if let Some(actor) = self.actor.running() {
            let _ = actor.send(Stop).await;
        }
    }

    pub(super) fn join(&self) {
        self.sessions.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) async fn leave(&self) {
        if self.sessions.fetch_sub(1, Ordering::Relaxed) == 1 {
            self.stop().await;
        }
    }

    /// Sends a request to a server. Waits for the server to connect if need be. Dropping the future tells the server to
    /// stop.
    pub async fn request(
        &self,
        server: &str,
        method: &str,
        parameters: Value,
        progress: Option<watch::Sender<String>>,
    ) -> Result<Value, UserError> {
        self.with_client(server, async |client| {
            client.request(method, parameters.clone(), progress.clone()).await
        })
        .await
    }

    pub(super) async fn with_client<T>(
        &self,
        server: &str,
        work: impl AsyncFn(&Client) -> Result<T, Fault>,
    ) -> Result<T, UserError> {
        let mut result = work(&self.client(server).await?).await;
        if let Err(Fault::Undelivered(_)) = result {
            result = work(&self.client(server).await?).await;
        }
        if let Err(Fault::Lost(reason)) = &mut result
            && let Some(cause) = self.why_down(server).await
        {
            *reason = cause;
        }
        result.map_err(|fault| {
            let error =
                UserError::new(format!("MCP server `{server}`: {}", fault.describe(server)));
            match fault {
                Fault::TimedOut(_) | Fault::Lost(_) => error
                    .hint("it may have done the work all the same, so check before trying again"),
                _ => error,
            }
        })
    }

    /// Why a server has just gone. A request sees only that its connection went. Its task learns how the program ended,
    /// a moment later.
    async fn why_down(&self, name: &str) -> Option<String> {
        let reason =
            |servers: &Vec<Server>| match &servers.iter().find(|it| it.name() == name)?.status {
                Status::Down(reason) => Some(reason.clone()),
                Status::Starting | Status::Connected => None,
            };
        let mut list = self.list.subscribe();
        let down =
            tokio::time::timeout(EXIT_REASON_TIMEOUT, list.wait_for(|it| reason(it).is_some()));
        reason(&*down.await.ok()?.ok()?)
    }

    /// The connection to a server. A server that is down gets one more attempt, at once.
    async fn client(&self, name: &str) -> Result<Client, UserError> {
        let (mut list, mut woken_at) = (self.list.subscribe(), None);
        loop {
            let server = list.borrow_and_update().iter().find(|it| it.name() == name).cloned();
            let server =
                server.ok_or_else(|| UserError::new(format!("there is no MCP server `{name}`")))?;
            if let Some(client) = server.client.as_ref().filter(|client| client.is_open()) {
                return Ok(client.clone());
            }
            match woken_at {
                Some(attempts) if server.attempts > attempts => {
                    return Err(UserError::new(unavailable(&server)));
                }
                Some(_) => {}
                None if server.status == Status::Starting => woken_at = Some(server.attempts),
                None => {
                    woken_at = Some(server.attempts);
                    server.wake.notify_one();
                }
            }
            let _ = list.changed().await;
        }
    }
}

fn unavailable(server: &Server) -> String {
    let reason = match &server.status {
        Status::Down(reason) => reason,
        Status::Starting | Status::Connected => "it went as soon as it had started",
    };
    format!("MCP server `{}` is not connected: {reason}", server.name())
}

#[cfg(test)]
mod tests {
    use omp_test_support::Scenario;

    use super::*;
    use omp_host::{Config, Workspace};

    #[actix::test]
    async fn a_panic_costs_a_warning_and_the_next_refresh_starts_the_servers() {
        let omp = Scenario::new("omp", []);
        omp.write_home(".omp/mcp.json", r#"{"mcpServers": {"quiet": {"command": "cat"}}}"#);
        let workspace = Workspace::locate(&omp.project, omp.variables.clone()).unwrap();
        let servers = Servers::new(Host::new(Config::with_defaults(workspace)), Map::new());

        drop(servers.actor.doom());
        servers.refresh(Vec::new()).await;
        assert!(servers.take_warnings()[0].contains(PANICKED) && servers.all().is_empty());
        servers.refresh(Vec::new()).await;
        assert_eq!(servers.all().len(), 1);
    }
}
