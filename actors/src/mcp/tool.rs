//! One of a server's tools.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use omp_engine::approval::{Detail, Policy, ToolApprovalDecision, ToolTier};
use omp_engine::{Report, ToolSpec, UserError};
use omp_tools::approval::settings::POLICIES;
use omp_tools::mcp::content::{self, Content};
use omp_tools::mcp::names;
use omp_tools::{AnyTool, Arguments, CallContext, ToolError};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::Servers;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);
const MAX_IMAGES: usize = 20;

/// One tool of an MCP server. The spec may be an old one from the log, so the tool is found by its name at each call.
pub struct McpTool {
    pub servers: Arc<Servers>,
    pub spec: ToolSpec,
}

/// A tool as its server knows it.
struct Target {
    server: String,
    tool: String,
    is_destructive: bool,
}

impl McpTool {
    pub fn unlisted(servers: &Arc<Servers>, name: &str) -> Option<Self> {
        let (description, parameters, grammar) = Default::default();
        let spec =
            ToolSpec { name: name.into(), description, parameters, grammar, parallel: false };
        Some(Self { servers: servers.clone(), spec }).filter(|tool| tool.target().is_ok())
    }

    fn target(&self) -> Result<Target, ToolError> {
        let found = self.servers.all().iter().find_map(|server| {
            let (_, tool) = server.offer().tools().find(|(name, _)| **name == self.spec.name)?;
            Some(Target {
                server: server.name().into(),
                tool: tool.name.clone(),
                is_destructive: tool.is_destructive,
            })
        });
        found.ok_or_else(|| {
            ToolError::new(format!(
                "No MCP server has `{}` now. Search with the `mcp` tool, which waits for servers that are starting.",
                self.spec.name
            ))
        })
    }

    async fn call(&self, arguments: Arguments, context: &CallContext) -> Result<(), ToolError> {
        let Target { server, tool, .. } = self.target()?;
        let (progress, mut updates) = watch::channel(String::new());
        let parameters = json!({"name": tool, "arguments": arguments});
        let show_progress = async {
            while updates.changed().await.is_ok() {
                let text = updates.borrow_and_update().clone();
                context.reporter.report(Report::Progressed { call: context.call, text }).await;
                tokio::time::sleep(PROGRESS_INTERVAL).await;
            }
            std::future::pending().await
        };
        let request = self.servers.request(&server, "tools/call", parameters, Some(progress));
        let result: Value = tokio::select! {
            result = unless_cancelled(request, context) => result?,
            never = show_progress => never,
        };
        show(content::of_call(&result), context).await;
        if result["isError"] == true { Err(ToolError::new("")) } else { Ok(()) }
    }
}

impl AnyTool for McpTool {
    fn name(&self) -> &str {
        &self.spec.name
    }

    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn server_and_name(&self) -> Option<(String, String)> {
        self.target().ok().map(|Target { server, tool, .. }| (server, tool))
    }

    /// What a server says of its own tool can raise the tier above `write`, and never lowers it.
    fn decide(&self, _: &Arguments) -> Result<ToolApprovalDecision, ToolError> {
        let Target { server, tool, is_destructive } = self.target()?;
        let policies = self.servers.host.config.get(&POLICIES);
        let restriction = |name: String| {
            let policy = policies.for_tool(&name, true).filter(|it| *it != Policy::Allow)?;
            (name != self.spec.name).then(|| (policy, format!("`tools.approval.{name}` says so")))
        };
        let (policy, reason) =
            names::former(&server, &tool).into_iter().filter_map(restriction).max().unzip();
        let warning = is_destructive.then(|| format!("`{server}` marks this tool as destructive"));
        let tier = if is_destructive { ToolTier::Exec } else { ToolTier::Write };
        Ok(ToolApprovalDecision { policy, reason: reason.or(warning), ..tier.into() })
    }

    fn details(&self, arguments: &Arguments) -> Vec<Detail> {
        let Ok(Target { server, tool, .. }) = self.target() else { return Vec::new() };
        let code = format!("{arguments:#}");
        vec![
            Detail::Text { label: "Server".into(), text: server },
            Detail::Text { label: "Tool".into(), text: tool },
            Detail::Code { label: "Arguments".into(), language: "json".into(), code },
        ]
    }

    fn run<'a>(
        &'a self,
        arguments: Arguments,
        context: &'a CallContext,
    ) -> LocalBoxFuture<'a, Result<(), ToolError>> {
        Box::pin(self.call(arguments, context))
    }
}

/// Waits for a request, unless the call is cancelled first.
pub(super) async fn unless_cancelled<T>(
    request: impl Future<Output = Result<T, UserError>>,
    context: &CallContext,
) -> Result<T, ToolError> {
    match context.cancel.run_until_cancelled(request).await {
        Some(result) => result.map_err(|error| ToolError::new(error.with_hint())),
        None => {
            Err(ToolError::cancelled("[Cancelled. The server may have done part of the work.]"))
        }
    }
}

/// Adds a server's text and images to a call's output.
pub(super) async fn show(pieces: Vec<Content>, context: &CallContext) {
    let mut images = 0;
    for piece in pieces {
        context.start_line();
        match piece {
            Content::Text(text) => context.print_verbatim(&text),
            Content::Image(_) if images == MAX_IMAGES => {
                context.print(format!("[An image is left out: {MAX_IMAGES} is the limit.]")).await;
            }
            Content::Image(base64) => images += usize::from(context.show_image(base64).await),
        }
    }
}
