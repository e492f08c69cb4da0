//! The actor that makes the running servers match the configured ones.
//!
//! Invariant: a server's old processes are gone before its new ones start.

use std::collections::HashMap;

use actix::{Actor, Context, Handler, Message, ResponseFuture};
use futures_util::future::join_all;
use omp_host::Host;
use omp_tools::mcp::cache;
use omp_tools::mcp::config::Entry;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::server::{Server, ServerList, ServerTask, name_tools};

/// Keeps one task running for each configured server.
pub struct McpActor {
    host: Host,
    list: ServerList,
    /// By the server's name. A task stays here after it is stopped, for its successor to wait on.
    tasks: HashMap<String, JoinHandle<()>>,
    /// Dropping one stops its task.
    running: HashMap<String, DropGuard>,
}

impl McpActor {
    pub(super) fn new(host: Host, list: ServerList) -> Self {
        Self { host, list, tasks: HashMap::new(), running: HashMap::new() }
    }

    fn launch(&mut self, entry: Entry) -> Server {
        let catalogue = cache::load(&entry, &self.host.workspace);
        let (server, stop) = (Server::new(entry, catalogue), CancellationToken::new());
        let server_task = ServerTask {
            host: self.host.clone(),
            list: self.list.clone(),
            entry: server.entry.clone(),
            wake: server.wake.clone(),
            stop: stop.clone(),
        };
        let predecessor = self.tasks.remove(server.name());
        let task = actix::spawn(async move {
            join_all(predecessor).await;
            server_task.run().await;
        });
        self.tasks.insert(server.name().into(), task);
        self.running.insert(server.name().into(), stop.drop_guard());
        server
    }
}

impl Actor for McpActor {
    type Context = Context<Self>;
}

/// From now on these servers run, and no others. One that runs as configured is left alone, unless it is to `restart`.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Configure {
    pub entries: Vec<Entry>,
    pub restart: Vec<String>,
}

impl Handler<Configure> for McpActor {
    type Result = ();

    fn handle(&mut self, Configure { entries, restart }: Configure, _: &mut Context<Self>) {
        let before = self.list.borrow().clone();
        self.running.retain(|name, _| entries.iter().any(|entry| entry.name == *name));
        let server = |entry: Entry| {
            let is_alive = self.tasks.get(&entry.name).is_some_and(|task| !task.is_finished());
            let same = before.iter().find(|server| *server.entry == entry);
            match same.filter(|_| is_alive && !restart.contains(&entry.name)) {
                Some(server) => server.clone(),
                None => self.launch(entry),
            }
        };
        let mut servers: Vec<_> = entries.into_iter().map(server).collect();
        name_tools(&mut servers);
        self.list.send_replace(servers);
    }
}

/// Stops every server, and is answered when all have gone.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Stop;

impl Handler<Stop> for McpActor {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: Stop, _: &mut Context<Self>) -> Self::Result {
        self.running.clear();
        self.list.send_replace(Vec::new());
        let gone = join_all(std::mem::take(&mut self.tasks).into_values());
        Box::pin(async move { drop(gone.await) })
    }
}
