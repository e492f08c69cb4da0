//! The servers' tools, as one session has them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use omp_engine::mcp::listing::{self, GATEWAY};
use omp_engine::{Report, Severity, ToolSpec};

use super::gateway::Gateway;
use super::settings::MOST_LISTED;
use super::tool::McpTool;
use super::{Server, Servers};
use crate::tools::{AnyTool, ToolSource};
use crate::{Environment, Reporter};

/// How long a person's first prompt waits for servers of which nothing is known.
const PATIENCE: Duration = Duration::from_millis(250);

pub struct Source {
    environment: Arc<Environment>,
    servers: Arc<Servers>,
    listed: Mutex<Vec<Arc<dyn AnyTool>>>,
    is_open: AtomicBool,
}

impl Source {
    pub fn new(environment: &Arc<Environment>) -> Self {
        let servers = environment.mcp();
        servers.join();
        Self {
            environment: environment.clone(),
            servers,
            listed: Mutex::default(),
            is_open: AtomicBool::new(true),
        }
    }

    async fn settle(&self, reporter: &Reporter) -> Vec<ToolSpec> {
        let environment = &self.environment;
        if !environment.wants_mcp() {
            return Vec::new();
        }
        self.servers.refresh(Vec::new()).await;
        if !environment.options.interactive {
            self.servers.started(|_| true).await;
        } else if self.listed().is_empty() {
            let unknown = self.servers.started(|server| server.catalogue.is_none());
            let _ = tokio::time::timeout(PATIENCE, unknown).await;
        }
        for warning in self.servers.take_warnings() {
            reporter.notice(Severity::Warning, warning).await;
        }
        let servers = self.servers.all();
        if servers.is_empty() {
            return Vec::new();
        }
        let (state, offers) =
            (reporter.state().await, Vec::from_iter(servers.iter().map(Server::offer)));
        let chosen = environment.options.tools.as_deref().unwrap_or_default();
        let most = environment.setting(&MOST_LISTED);
        let listed = listing::choose(&state, &offers, chosen, most);
        if let Some(text) = listing::news(&state, &listed, &offers) {
            reporter.report(Report::Briefed { text }).await;
        }
        listed
    }
}

impl ToolSource for Source {
    fn prepare<'a>(&'a self, reporter: &'a Reporter) -> LocalBoxFuture<'a, ()> {
        let tool = |spec: ToolSpec| -> Arc<dyn AnyTool> {
            let servers = self.servers.clone();
            match spec.name.as_str() {
                GATEWAY => Arc::new(Gateway { servers, spec }),
                _ => Arc::new(McpTool { servers, spec }),
            }
        };
        Box::pin(async move {
            let listed = self.settle(reporter).await.into_iter().map(tool).collect();
            *self.listed.lock().unwrap_or_else(PoisonError::into_inner) = listed;
        })
    }

    fn listed(&self) -> Vec<Arc<dyn AnyTool>> {
        self.listed.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn unlisted(&self, name: &str) -> Option<Arc<dyn AnyTool>> {
        Some(Arc::new(McpTool::unlisted(&self.servers, name)?))
    }

    fn may_define(&self, name: &str) -> bool {
        listing::is_mcp(name)
    }

    fn close(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {
            if self.is_open.swap(false, Ordering::Relaxed) {
                self.servers.leave().await;
            }
        })
    }
}
