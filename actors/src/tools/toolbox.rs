//! A session's tools.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::join_all;
use omp_engine::{Caller, Model, ToolSpec, UserError};

use super::jobs::Jobs;
use super::settings::EDIT_MODE;
use super::{AnyTool, ToolError, ToolSource};
use crate::programs::{CustomTools, Hooks};
use crate::{Environment, Reporter};

pub struct Toolbox {
    environment: Arc<Environment>,
    /// In the order in which requests list them.
    tools: Vec<Arc<dyn AnyTool>>,
    sources: Vec<Arc<dyn ToolSource>>,
    pub(crate) jobs: Arc<Jobs>,
    /// Requests list `apply_patch` in place of `edit`. Either may be called, as the history may show both.
    patches: AtomicBool,
    pub(crate) hooks: Arc<Hooks>,
}

impl Toolbox {
    pub fn new(environment: Arc<Environment>) -> Result<Self, UserError> {
        let custom = Arc::new(CustomTools::new(&environment));
        let sources: Vec<Arc<dyn ToolSource>> = match &environment.subagent {
            Some(subagent) => subagent.sources(),
            None => vec![custom.clone(), Arc::new(crate::mcp::Source::new(&environment))],
        };
        let jobs = Arc::<Jobs>::default();
        let tools: Vec<Arc<dyn AnyTool>> = vec![
            Arc::new(super::read::Read),
            Arc::new(super::bash::Bash(jobs.clone())),
            Arc::new(super::edit::Edit::default()),
            Arc::new(super::apply_patch::ApplyPatch::default()),
            Arc::new(super::write::Write::default()),
            Arc::new(super::grep::Grep),
            Arc::new(super::glob::Glob),
            Arc::new(super::lsp::Lsp::default()),
            Arc::new(super::fetch::Fetch::default()),
            Arc::new(super::web_search::WebSearch),
            Arc::new(super::render_mermaid::RenderMermaid),
            Arc::new(super::eval::Eval::new(&environment)),
            Arc::new(crate::memory::hindsight::tools::Retain),
            Arc::new(crate::memory::hindsight::tools::Recall),
            Arc::new(crate::memory::hindsight::tools::Reflect),
            Arc::new(super::job::JobControl(jobs.clone())),
            Arc::new(super::task::Task::new(&environment, &sources)),
            Arc::new(super::todo::TodoList),
            Arc::new(super::ask::Ask),
        ];
        let known: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
        custom.reserve(&known);
        let is_unknown = |name: &&String| {
            !known.contains(&current_name(name))
                && !sources.iter().any(|source| source.may_define(name))
        };
        match environment.options.tools.iter().flatten().find(is_unknown) {
            Some(name) => Err(UserError::usage(format!("unknown tool `{name}`"))
                .hint(format!("use {}", known.join(", ")))),
            None => Ok(Self {
                hooks: Arc::new(Hooks::new(&environment)),
                environment,
                tools,
                sources,
                jobs,
                patches: AtomicBool::default(),
            }),
        }
    }

    pub fn suit(&self, model: Option<&Model>) {
        self.patches.store(self.environment.setting(&EDIT_MODE).patches(model), Ordering::Relaxed);
    }

    /// Settles which tools and hooks the coming turn has.
    pub async fn prepare(&self, reporter: &Reporter) -> Result<(), UserError> {
        join_all(self.sources.iter().map(|source| source.prepare(reporter))).await;
        let names = || self.listed().map(|tool| tool.name().to_owned()).collect();
        self.hooks.start_turn(names, reporter).await
    }

    pub async fn close(&self) {
        let sources = self.sources.iter().map(|source| source.close());
        join_all(self.tools.iter().map(|tool| tool.close()).chain(sources)).await;
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.offered().map(|tool| tool.spec()).collect()
    }

    /// The user may run any tool. The model, and calls on its behalf, only those that are offered.
    pub fn find(&self, name: &str, caller: Caller) -> Result<Arc<dyn AnyTool>, ToolError> {
        let found = self.listed().find(|tool| tool.name() == name);
        let found = found.or_else(|| self.sources.iter().find_map(|source| source.unlisted(name)));
        let by_user = matches!(caller, Caller::User { .. });
        found.filter(|tool| by_user || self.is_offered(&**tool)).ok_or_else(|| {
            let offered: Vec<_> = self.offered().map(|tool| tool.name().to_owned()).collect();
            ToolError::new(format!(
                "There is no tool `{name}`. The tools are: {}.",
                offered.join(", ")
            ))
        })
    }

    /// A tool that is defined at run time cannot take a built-in one's name.
    fn listed(&self) -> impl Iterator<Item = Arc<dyn AnyTool>> {
        let defined = self.sources.iter().flat_map(|source| source.listed());
        let is_new =
            |tool: &Arc<dyn AnyTool>| self.tools.iter().all(|own| own.name() != tool.name());
        self.tools.iter().cloned().chain(defined.filter(is_new))
    }

    fn offered(&self) -> impl Iterator<Item = Arc<dyn AnyTool>> {
        let (preferred, other) = match self.patches.load(Ordering::Relaxed) {
            true => ("apply_patch", "edit"),
            false => ("edit", "apply_patch"),
        };
        // `--tools` or an agent's definition may allow only the other.
        let has_preferred =
            self.tools.iter().any(|tool| tool.name() == preferred && self.is_offered(&**tool));
        let passed_over = has_preferred.then_some(other);
        self.listed()
            .filter(move |tool| Some(tool.name()) != passed_over && self.is_offered(&**tool))
    }

    fn is_offered(&self, tool: &dyn AnyTool) -> bool {
        let chosen = self.environment.options.tools.as_ref();
        // `mcp` stands for every `mcp__…` too.
        let family = tool.name().split("__").next().unwrap_or_default();
        let is_named = |name: &String| [tool.name(), family].contains(&current_name(name));
        chosen.is_none_or(|only| only.iter().any(is_named))
            && tool.is_available(&self.environment)
            && self.environment.agent_may_use(tool.name())
    }
}

/// Some tools had other names in oh-my-pi, which people's scripts and settings still use.
pub fn current_name(name: &str) -> &str {
    match name {
        "search" => "grep",
        "find" => "glob",
        "todo_write" => "todo",
        name => name,
    }
}
