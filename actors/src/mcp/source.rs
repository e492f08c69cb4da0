//! The servers' tools, as one session has them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use omp_engine::{Severity, ToolSpec};
use omp_host::Config;
use omp_tools::mcp::listing::{self, GATEWAY};
use omp_tools::mcp::settings::MAX_LISTED;
use omp_tools::{AnyTool, Reporter, ToolSource};
use parking_lot::Mutex;

use super::gateway::Gateway;
use super::tool::McpTool;
use super::{Server, Servers};

/// How long a person's first prompt waits for servers of which nothing is known.
const FIRST_PROMPT_TIMEOUT: Duration = Duration::from_millis(250);

/// The source of one session's MCP tools.
pub struct Source {
    config: Config,
    /// The only tools that the command line allows.
    chosen: Option<Vec<String>>,
    is_interactive: bool,
    servers: Arc<Servers>,
    listed: Mutex<Vec<Arc<dyn AnyTool>>>,
    is_open: AtomicBool,
}

impl Source {
    pub fn new(
        servers: Arc<Servers>,
        config: Config,
        chosen: Option<Vec<String>>,
        is_interactive: bool,
    ) -> Self {
        servers.join();
        Self {
            config,
            chosen,
            is_interactive,
            servers,
            listed: Mutex::default(),
            is_open: AtomicBool::new(true),
        }
    }

    async fn settle(&self, reporter: &Reporter) -> Vec<ToolSpec> {
        if !listing::is_wanted(self.chosen.as_deref()) {
            return Vec::new();
        }
        self.servers.refresh(Vec::new()).await;
        if !self.is_interactive {
            self.servers.started(|_| true).await;
        } else if self.listed().is_empty() {
            let unknown = self.servers.started(|server| server.catalogue.is_none());
            let _ = tokio::time::timeout(FIRST_PROMPT_TIMEOUT, unknown).await;
        }
        for warning in self.servers.take_warnings() {
            reporter.notice(Severity::Warning, warning).await;
        }
        let servers = self.servers.all();
        if servers.is_empty() {
            return Vec::new();
        }
        let state = reporter.state().await;
        let offers = Vec::from_iter(servers.iter().map(Server::offer));
        let chosen = self.chosen.as_deref().unwrap_or_default();
        let max = self.config.get(&MAX_LISTED);
        let listed = listing::choose(&state, &offers, chosen, max);
        if let Some(news) = listing::news(&state, &listed, &offers) {
            reporter.report(news).await;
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
            *self.listed.lock() = listed;
        })
    }

    fn listed(&self) -> Vec<Arc<dyn AnyTool>> {
        self.listed.lock().clone()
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
