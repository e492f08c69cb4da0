//! The `retain`, `recall` and `reflect` tools.

use std::sync::Arc;

use omp_engine::approval::ToolTier;
use omp_engine::memory::text::{escape_memory_tags, has_words};
use omp_engine::memory::{Backend, Note, blocks};
use omp_engine::output::counted;
use omp_engine::{CallId, Report, UserError};
use omp_host::now;
use omp_tools::{CallContext, Reporter, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Server;
use super::server::Fault;
use crate::memory::settings::RECALL_TOKENS;
use crate::memory::{Memories, Scope};

fn is_in_force(memories: &Memories) -> bool {
    memories.backend() == Backend::Hindsight
}

/// The user may run a tool that is not offered, and the backend may be switched in mid-turn.
fn server(memories: &Arc<Memories>) -> Result<Server, ToolError> {
    if is_in_force(memories) {
        Ok(Server::new(Scope::of(memories)))
    } else {
        Err(ToolError::new("Memory is not available: `memory.backend` is not `hindsight`."))
    }
}

async fn answer<T>(
    query: &str,
    asked: impl Future<Output = Result<T, Fault>>,
    context: &CallContext,
) -> Result<T, ToolError> {
    if !has_words(query) {
        return Err(ToolError::new("The query has no words."));
    }
    let answer = context.cancel.run_until_cancelled(asked).await;
    let answer = answer.ok_or_else(|| ToolError::cancelled("Cancelled by the user."))?;
    answer.map_err(|fault| ToolError::new(format!("{}. Go on without it.", UserError::from(fault))))
}

/// The `retain` tool.
pub struct Retain {
    pub memories: Arc<Memories>,
    /// For a subagent, the session that faces the user and its `task` call, whose log gets the notes.
    pub topmost: Option<(Reporter, CallId)>,
}

/// Save lasting facts, such as decisions and preferences, to long-term memory. Each must make sense alone.
#[derive(Deserialize, JsonSchema)]
pub struct RetainArgs {
    pub items: Vec<Note>,
}

impl Tool for Retain {
    const NAME: &'static str = "retain";
    const SUBJECT: &'static [&'static str] = &["{items.content}"];
    const PARALLEL: bool = true;
    const TIER: ToolTier = ToolTier::Read;
    type Args = RetainArgs;

    fn is_available(&self) -> bool {
        is_in_force(&self.memories)
    }

    /// The log is the outbox, so a note is safe as soon as it is there.
    async fn run(
        &self,
        RetainArgs { items }: RetainArgs,
        context: &CallContext,
    ) -> Result<(), ToolError> {
        server(&self.memories)?;
        if items.is_empty() || items.iter().any(|note| !has_words(&note.content)) {
            return Err(ToolError::new(
                "Give one item or more, each with `content`. Nothing was saved.",
            ));
        }
        let count = counted(items.len() as u64, "memory", "memories");
        let (reporter, call) =
            self.topmost.clone().unwrap_or_else(|| (context.reporter.clone(), context.call));
        reporter.report(Report::Noted { call, notes: items }).await;
        context.summarize("queued").await;
        context.print(format!("Queued {count}.")).await;
        Ok(())
    }
}

/// The `recall` tool.
pub struct Recall(pub Arc<Memories>);

/// Search long-term memory for facts from earlier sessions.
#[derive(Deserialize, JsonSchema)]
pub struct RecallArgs {
    /// In plain words, the important ones first.
    pub query: String,
}

impl Tool for Recall {
    const NAME: &'static str = "recall";
    const PARALLEL: bool = true;
    const TIER: ToolTier = ToolTier::Read;
    type Args = RecallArgs;

    fn is_available(&self) -> bool {
        is_in_force(&self.0)
    }

    async fn run(
        &self,
        RecallArgs { query }: RecallArgs,
        context: &CallContext,
    ) -> Result<(), ToolError> {
        let server = server(&self.0)?;
        let facts = answer(&query, server.recall(&query), context).await?;
        context.summarize(counted(facts.len() as u64, "memory", "memories")).await;
        context.print(blocks::found(&facts, server.setting(&RECALL_TOKENS), now())).await;
        Ok(())
    }
}

/// The `reflect` tool.
pub struct Reflect(pub Arc<Memories>);

/// Have long-term memory answer a question from all that it holds. Slower than `recall`.
#[derive(Deserialize, JsonSchema)]
pub struct ReflectArgs {
    pub query: String,
    /// What the answer is for.
    #[serde(default)]
    pub context: String,
}

impl Tool for Reflect {
    const NAME: &'static str = "reflect";
    const PARALLEL: bool = true;
    const TIER: ToolTier = ToolTier::Read;
    type Args = ReflectArgs;

    fn is_available(&self) -> bool {
        is_in_force(&self.0)
    }

    async fn run(&self, args: ReflectArgs, context: &CallContext) -> Result<(), ToolError> {
        // The server's own field for the context is deprecated.
        let query = format!("{}\n\n{}", args.query, args.context);
        let text = answer(&args.query, server(&self.0)?.reflect(query.trim()), context).await?;
        context
            .print(if has_words(&text) {
                escape_memory_tags(&text)
            } else {
                "Memory has no answer.".into()
            })
            .await;
        Ok(())
    }
}
