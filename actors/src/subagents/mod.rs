//! Subagents: sessions of their own, in this process, that a `task` call starts and waits for.
//!
//! Invariant: a subagent never has more rights than its parent. It shares the parent's settings, its tools are some of
//! the parent's, and its gate looks at each session above it for every call.

mod agent;
mod child;
mod crew;
mod leftovers;
pub mod settings;
mod worktree;

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use omp_engine::CallId;
use tokio::sync::Semaphore;

pub use agent::{Agent, Agents};
pub(crate) use crew::{Assignment, Crew};
pub(crate) use worktree::name_abandoned_worktrees;

use crate::approval::Review;
use crate::tools::{AnyTool, ToolSource};
use crate::{Environment, Reporter};

const PREAMBLE: &str = include_str!("prompts/subagent.md");

/// They are for the session that faces the user.
const PARENTS_TOOLS: [&str; 2] = ["ask", "todo"];

/// What an [`Environment`] holds more when its session is a subagent.
pub struct Subagent {
    agent: Agent,
    parent: Reporter,
    /// The parent's `task` call.
    call: CallId,
    parents_environment: Arc<Environment>,
    family: Arc<Family>,
}

impl Subagent {
    /// Its parent, as the one that answers for its changes to files.
    pub(crate) fn owner(&self) -> crate::undo::Owner {
        let (environment, reporter) = (self.parents_environment.clone(), self.parent.clone());
        crate::undo::Owner { environment, reporter, call: self.call }
    }
}

/// What a session shares with all the subagents below it.
pub(crate) struct Family {
    /// Servers and custom tools start once, however many subagents use them.
    sources: Vec<Arc<dyn ToolSource>>,
    /// One for each depth, so that a subagent never waits for a place that its parent holds.
    places: Vec<Semaphore>,
}

impl Family {
    pub(crate) fn of(environment: &Environment, sources: &[Arc<dyn ToolSource>]) -> Arc<Self> {
        if let Some(subagent) = &environment.subagent {
            return subagent.family.clone();
        }
        let at_once = environment.setting(&settings::MAX_CONCURRENCY).get().into();
        Arc::new(Self {
            sources: sources.iter().map(|source| Arc::new(Borrowed(source.clone())) as _).collect(),
            places: (0..settings::DEEPEST).map(|_| Semaphore::new(at_once)).collect(),
        })
    }
}

impl Subagent {
    pub(crate) fn instructions(&self) -> String {
        format!("\n\n{}\n\n{}", PREAMBLE.trim_end(), self.agent.instructions)
    }

    pub(crate) fn sources(&self) -> Vec<Arc<dyn ToolSource>> {
        self.family.sources.clone()
    }
}

impl Environment {
    /// This session's own place below its parent, then the parent's, and so on. Empty unless it is a subagent.
    fn lineage(&self) -> impl Iterator<Item = &Subagent> {
        std::iter::successors(self.subagent.as_ref(), |it| it.parents_environment.subagent.as_ref())
    }

    /// That of the session which faces the user. It is never in a subagent's worktree.
    pub(crate) fn topmost(&self) -> &Self {
        self.lineage().last().map_or(self, |it| &it.parents_environment)
    }

    /// For a subagent, the session which faces the user, and its call that the subagent works for.
    pub(crate) fn topmost_call(&self) -> Option<(&Reporter, CallId)> {
        self.lineage().last().map(|it| (&it.parent, it.call))
    }

    pub(crate) fn may_delegate(&self) -> bool {
        self.lineage().count() < self.setting(&settings::MAX_DEPTH).min(settings::DEEPEST)
    }

    pub(crate) fn agent_may_use(&self, tool: &str) -> bool {
        self.lineage().all(|it| it.agent.may_use(tool) && !PARENTS_TOOLS.contains(&tool))
    }

    /// Adds to a subagent's review what holds, at this moment, in the sessions above it.
    pub(crate) async fn inherit(&self, review: &mut Review) {
        for subagent in self.lineage() {
            let above = subagent.parent.state().await;
            review.planning |= above.planning.is_on();
            review.reads_only |= subagent.agent.reads_only;
            review.standing_rules.extend(above.standing_rules);
        }
    }
}

/// A parent's tools as they stand. Starting and ending them is the parent's business.
struct Borrowed(Arc<dyn ToolSource>);

impl ToolSource for Borrowed {
    fn prepare<'a>(&'a self, _: &'a Reporter) -> LocalBoxFuture<'a, ()> {
        async {}.boxed_local()
    }

    fn listed(&self) -> Vec<Arc<dyn AnyTool>> {
        self.0.listed()
    }

    fn unlisted(&self, name: &str) -> Option<Arc<dyn AnyTool>> {
        self.0.unlisted(name)
    }

    fn may_define(&self, name: &str) -> bool {
        self.0.may_define(name)
    }
}
