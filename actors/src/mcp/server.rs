//! One server's life: connect, keep its catalogue current, and reconnect when it goes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use omp_engine::output::counted;
use omp_host::{Host, blocking};
use omp_tools::mcp::client::{Client, Connection, Fault};
use omp_tools::mcp::config::Entry;
use omp_tools::mcp::listing::Offer;
use omp_tools::mcp::{Catalogue, cache, names};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

/// The waits between attempts to connect. After the last, only a call or `/mcp reconnect` brings another attempt.
const BACK_OFF_MS: [u64; 4] = [500, 1000, 2000, 4000];
/// A connection that lasted this long starts the back-off afresh.
const STABLE_AFTER: Duration = Duration::from_secs(30);
/// A server that keeps announcing changes is asked about them this often at most.
const LISTING_INTERVAL: Duration = Duration::from_millis(250);

/// The servers as they stand, which anyone may read or wait on.
pub(super) type ServerList = Arc<watch::Sender<Vec<Server>>>;

/// A server as it stood at one moment.
#[derive(Clone)]
pub struct Server {
    pub entry: Arc<Entry>,
    pub status: Status,
    /// Until it connects, the one from last time.
    pub catalogue: Option<Arc<Catalogue>>,
    /// What the model calls the catalogue's tools.
    pub names: Arc<[String]>,
    pub(super) client: Option<Client>,
    /// How many attempts to connect have ended.
    pub(super) attempts: u64,
    /// Cuts the back-off short.
    pub(super) wake: Arc<Notify>,
}

/// Whether a server is connected and, if it is down, why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    Starting,
    Connected,
    Down(String),
}

impl Server {
    pub(super) fn new(entry: Entry, catalogue: Option<Catalogue>) -> Self {
        Self {
            entry: Arc::new(entry),
            status: Status::Starting,
            catalogue: catalogue.map(Arc::new),
            names: Arc::default(),
            client: None,
            attempts: 0,
            wake: Arc::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.entry.name
    }

    pub fn offer(&self) -> Offer<'_> {
        Offer { server: self.name(), catalogue: self.catalogue.as_deref(), names: &self.names }
    }

    /// The server's status in words, such as `connected: 3 tools, 1 prompt`.
    pub fn summary(&self) -> String {
        let count = |count: usize, noun: &str| counted(count as u64, noun, &format!("{noun}s"));
        match (&self.status, &self.catalogue) {
            (Status::Connected, Some(catalogue)) => {
                let parts = [
                    Some(count(catalogue.tools.len(), "tool")),
                    catalogue.is_cut.then(|| "cut from a list that did not end".into()),
                    Some(catalogue.prompts.len()).filter(|n| *n > 0).map(|n| count(n, "prompt")),
                    catalogue.has_resources.then(|| "resources".into()),
                ];
                format!("connected: {}", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
            }
            (Status::Down(reason), _) => format!("not connected: {reason}"),
            (Status::Starting | Status::Connected, _) => "starting".into(),
        }
    }
}

/// Gives every tool its name, after a change to the set of servers or to one's catalogue.
pub(super) fn name_tools(servers: &mut [Server]) {
    let entries: Vec<_> = servers.iter().map(|server| server.entry.clone()).collect();
    let all: Vec<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
    for server in servers {
        let tools = server.catalogue.iter().flat_map(|catalogue| &catalogue.tools);
        let tools: Vec<_> = tools.map(|tool| tool.name.as_str()).collect();
        server.names = names::assign(server.name(), &tools, &all).into();
    }
}

/// The work of keeping one server connected.
pub(super) struct ServerTask {
    pub host: Host,
    pub list: ServerList,
    pub entry: Arc<Entry>,
    pub wake: Arc<Notify>,
    pub stop: CancellationToken,
}

impl ServerTask {
    /// Connects, and reconnects whenever the connection goes. Returns once it has been stopped, and the server's
    /// processes are gone.
    pub async fn run(self) {
        self.entry.hold_secrets(&self.host.secrets);
        let mut failures = 0;
        while let Some(attempt) = self.stop.run_until_cancelled(self.connect()).await {
            let fault = match attempt {
                Ok((mut connection, catalogue)) => {
                    let since = Instant::now();
                    let kept = self.keep(&mut connection, catalogue);
                    let Some(fault) = self.stop.run_until_cancelled(kept).await else {
                        return connection.close().await;
                    };
                    failures = if since.elapsed() > STABLE_AFTER { 0 } else { failures };
                    self.mark_down(&fault, 0);
                    connection.close().await;
                    fault
                }
                Err(fault) => {
                    self.mark_down(&fault, 1);
                    fault
                }
            };
            let delay = BACK_OFF_MS.get(failures).filter(|_| fault.may_pass());
            let asked = if let Fault::RateLimited(wait) = fault { wait } else { None };
            let delay = delay.map(|ms| Duration::from_millis(*ms).max(asked.unwrap_or_default()));
            failures += 1;
            tokio::select! {
                () = self.stop.cancelled() => {}
                () = self.wake.notified() => {}
                () = tokio::time::sleep(delay.unwrap_or_default()), if delay.is_some() => {}
            }
        }
    }

    async fn connect(&self) -> Result<(Connection, Catalogue), Fault> {
        if !self.entry.origin.is_trusted(&self.host.config) {
            return Err(Fault::Unusable("this project has changed since you trusted it".into()));
        }
        Connection::open(&self.entry, &self.host).await
    }

    async fn keep(&self, connection: &mut Connection, catalogue: Catalogue) -> Fault {
        let client = connection.client();
        self.remember(&catalogue).await;
        self.publish(|server| {
            server.status = Status::Connected;
            server.client = Some(client.clone());
            server.catalogue = Some(Arc::new(catalogue));
            server.attempts += 1;
        });
        let follow_changes = async {
            loop {
                client.changed().await;
                if let Ok(catalogue) = client.catalogue().await {
                    self.remember(&catalogue).await;
                    self.publish(|server| server.catalogue = Some(Arc::new(catalogue)));
                }
                tokio::time::sleep(LISTING_INTERVAL).await;
            }
        };
        tokio::select! {
            fault = connection.ended() => fault,
            never = follow_changes => never,
        }
    }

    async fn remember(&self, catalogue: &Catalogue) {
        let (entry, host) = (self.entry.clone(), self.host.clone());
        let catalogue = catalogue.clone();
        blocking(move || {
            if cache::load(&entry, &host.workspace).as_ref() != Some(&catalogue) {
                cache::save(&entry, &host.workspace, &catalogue);
            }
        })
        .await;
    }

    fn mark_down(&self, fault: &Fault, attempts: u64) {
        let reason =
            self.host.secrets.masker().mask(&fault.describe(&self.entry.name)).into_owned();
        self.publish(|server| {
            server.status = Status::Down(reason);
            server.client = None;
            server.attempts += attempts;
        });
    }

    /// Changes this server's entry in the list. Does nothing once another task has the server's place.
    fn publish(&self, change: impl FnOnce(&mut Server)) {
        self.list.send_modify(|servers| {
            let own = servers.iter_mut().find(|server| Arc::ptr_eq(&server.entry, &self.entry));
            if let Some(server) = own {
                change(server);
            }
            name_tools(servers);
        });
    }
}
