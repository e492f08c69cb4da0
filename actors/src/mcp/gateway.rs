//! The `mcp` tool: tools that requests do not list, and resources.
//!
//! Invariant: it runs no server's tool itself. It issues a call under the tool's own name, which crosses the gate.

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use omp_engine::approval::{ToolApprovalDecision, ToolTier};
use omp_engine::output::one_line;
use omp_engine::{Display, Outcome, ToolSpec};
use omp_tools::mcp::{content, listing};
use omp_tools::{AnyTool, Arguments, CallContext, ToolError};
use serde::Deserialize;
use serde_json::{Value, json};

use super::tool::{McpTool, show, unless_cancelled};
use super::{Server, Servers, Status};

const MAX_IN_FULL: usize = 5;
const MAX_IN_BRIEF: usize = 100;

/// The `mcp` tool.
pub struct Gateway {
    pub servers: Arc<Servers>,
    pub spec: ToolSpec,
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Action {
    Search {
        query: Option<String>,
    },
    Call {
        tool: String,
        /// The schema says a string, since some providers empty an object that has no properties of its own.
        #[serde(default)]
        arguments: Value,
    },
    Resources {
        server: String,
    },
    Read {
        server: String,
        uri: String,
    },
}

impl Action {
    fn parse(arguments: &Arguments) -> Result<Self, ToolError> {
        Self::deserialize(arguments).map_err(|why| ToolError::bad_arguments(listing::GATEWAY, why))
    }
}

impl Gateway {
    async fn act(&self, arguments: Arguments, context: &CallContext) -> Result<(), ToolError> {
        match Action::parse(&arguments)? {
            Action::Search { query } => self.search(&query.unwrap_or_default(), context).await,
            Action::Call { tool, arguments } => self.call(tool, arguments, context).await,
            Action::Resources { server } => {
                let listed = self.servers.with_client(&server, async |it| it.resources().await);
                let listed = unless_cancelled(listed, context).await?;
                let lines: Vec<_> = listed.iter().map(content::describe_resource).collect();
                context
                    .print(if lines.is_empty() { "It has none.".into() } else { lines.join("\n") })
                    .await;
                Ok(())
            }
            Action::Read { server, uri } => {
                let read =
                    self.servers.request(&server, "resources/read", json!({"uri": uri}), None);
                show(content::of_resource(&unless_cancelled(read, context).await?), context).await;
                Ok(())
            }
        }
    }

    async fn all_known(&self, context: &CallContext) -> Result<(), ToolError> {
        let started = async {
            self.servers.started(|server| server.catalogue.is_none()).await;
            Ok(())
        };
        unless_cancelled(started, context).await
    }

    async fn search(&self, query: &str, context: &CallContext) -> Result<(), ToolError> {
        self.all_known(context).await?;
        let servers = self.servers.all();
        let found = listing::search(&Vec::from_iter(servers.iter().map(Server::offer)), query);
        let mut lines = Vec::new();
        for (rank, (name, tool)) in found.iter().enumerate().take(MAX_IN_BRIEF) {
            lines.push(if rank < MAX_IN_FULL {
                format!("{name}: {}\nArguments: {}\n", tool.description, tool.schema)
            } else {
                format!("{name}: {}", one_line(&tool.description, 100))
            });
        }
        match found.len() {
            0 => lines.push("No tool matches. An empty query lists them all.".into()),
            1..=MAX_IN_FULL => {}
            count => {
                lines.push(format!("{count} tools match. Search for a name to get its arguments."))
            }
        }
        let down = servers.iter().filter(|server| matches!(server.status, Status::Down(_)));
        lines.extend(
            down.map(|server| format!("Server `{}` is {}", server.name(), server.summary())),
        );
        context.print(lines.join("\n")).await;
        Ok(())
    }

    async fn call(
        &self,
        tool: String,
        given: Value,
        context: &CallContext,
    ) -> Result<(), ToolError> {
        let exists = || McpTool::unlisted(&self.servers, &tool).is_some();
        if !exists() {
            self.all_known(context).await?;
        }
        if !exists() {
            return Err(ToolError::new(format!(
                "No MCP server has `{tool}`. Search for its full name."
            )));
        }
        let arguments = match given {
            Value::String(json) => json,
            Value::Null => "{}".into(),
            given => given.to_string(),
        };
        let result = context.call(tool, arguments).await;
        let result = result.ok_or_else(ToolError::stopped)?;
        context.print_verbatim(&result.text);
        for image in result.images {
            context.display(Display::Image { image }).await;
        }
        match result.outcome {
            Outcome::Succeeded => Ok(()),
            Outcome::Cancelled | Outcome::Skipped => Err(ToolError::cancelled("")),
            Outcome::Failed | Outcome::Refused | Outcome::Unapproved | Outcome::Unknown => {
                Err(ToolError::new(""))
            }
        }
    }
}

impl AnyTool for Gateway {
    fn name(&self) -> &str {
        &self.spec.name
    }

    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn is_built_in(&self) -> bool {
        true
    }

    fn decide(&self, arguments: &Arguments) -> Result<ToolApprovalDecision, ToolError> {
        Action::parse(arguments).map(|_| ToolTier::Read.into())
    }

    fn run<'a>(
        &'a self,
        arguments: Arguments,
        context: &'a CallContext,
    ) -> LocalBoxFuture<'a, Result<(), ToolError>> {
        Box::pin(self.act(arguments, context))
    }
}
