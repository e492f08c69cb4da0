//! Subagents: sessions of their own, in this process, that a `task` call starts, and waits for or leaves as a job.
//!
//! Invariant: a subagent never has more rights than its parent. It shares the parent's settings, its tools are some of
//! the parent's, and its gate looks at each session above it for every call.

mod agent;
mod batch;
mod child;
mod running;
pub mod settings;
mod tool;
mod worktree;

use std::sync::Arc;

pub use agent::{Agent, Agents};
use batch::{Assignment, TaskBatch};
use omp_engine::{CallId, ToolKind, ToolProfile};
use omp_tools::{Reporter, ToolSource};
use tokio::sync::Semaphore;
pub(super) use tool::Task;
pub(super) use worktree::name_abandoned_worktrees;

use super::Services;
use crate::approval::Review;

const PREAMBLE: &str = include_str!("prompts/subagent.md");

/// A subagent's place below its parent.
#[derive(Clone)]
pub(super) struct Subagent {
    agent: Agent,
    pub parent: Reporter,
    /// The parent's `task` call.
    pub call: CallId,
    shared: Arc<SubagentShared>,
}

/// A session's place below each session above it, from the topmost down. It is empty unless the session is a subagent.
#[derive(Clone, Default)]
pub(super) struct Lineage(Vec<Subagent>);

/// What a session shares with all the subagents below it.
pub(crate) struct SubagentShared {
    /// Servers and custom tools start once, however many subagents use them.
    sources: Vec<Arc<dyn ToolSource>>,
    /// One for each depth, so that a subagent never waits for a place that its parent holds.
    permits: Vec<Semaphore>,
}

impl SubagentShared {
    fn of(services: &Services, sources: &[Arc<dyn ToolSource>]) -> Arc<Self> {
        if let Some(subagent) = services.lineage.0.last() {
            return subagent.shared.clone();
        }
        let at_once = services.host.config.get(&settings::MAX_CONCURRENCY).get().into();
        Arc::new(Self {
            sources: sources.to_vec(),
            permits: (0..settings::DEPTH_LIMIT).map(|_| Semaphore::new(at_once)).collect(),
        })
    }
}

impl Lineage {
    pub fn extended(&self, subagent: Subagent) -> Self {
        Self(self.0.iter().cloned().chain([subagent]).collect())
    }

    pub fn is_subagent(&self) -> bool {
        !self.0.is_empty()
    }

    /// The kind of subagent that the session is.
    pub fn agent(&self) -> Option<String> {
        self.0.last().map(|own| own.agent.name.clone())
    }

    /// What a subagent's system prompt ends with.
    pub fn instructions(&self) -> Option<String> {
        let own = self.0.last()?;
        Some(format!("\n\n{}\n\n{}", PREAMBLE.trim_end(), own.agent.instructions))
    }

    /// The servers and custom tools that a subagent borrows.
    pub fn sources(&self) -> Option<Vec<Arc<dyn ToolSource>>> {
        Some(self.0.last()?.shared.sources.clone())
    }

    /// For a subagent, the session that faces the user, and its call that the subagent works for.
    pub fn topmost_call(&self) -> Option<(Reporter, CallId)> {
        self.0.first().map(|top| (top.parent.clone(), top.call))
    }

    fn depth(&self) -> usize {
        self.0.len()
    }

    /// Whether every agent from the topmost down allows the tool. Only the session that faces the user asks or plans.
    pub fn may_use(&self, tool: &str, profile: &ToolProfile) -> bool {
        let faces_user = matches!(profile.kind, ToolKind::Question | ToolKind::Todos);
        self.0.iter().all(|it| !faces_user && it.agent.may_use(tool, profile))
    }

    /// Adds to a subagent's review what holds, at this moment, in the sessions above it.
    pub async fn inherit(&self, review: &mut Review) {
        for subagent in &self.0 {
            let above = subagent.parent.state().await;
            review.planning |= above.planning.is_on();
            review.reads_only |= subagent.agent.reads_only;
            review.standing_rules.extend(above.standing_rules);
        }
    }
}
