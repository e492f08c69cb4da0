//! The tools that a session has.

use std::sync::Arc;

use omp_engine::UserError;
use omp_engine::rules::Policy;
use omp_host::Host;
use omp_tools::ask::Ask;
use omp_tools::custom_tools::CustomTools;
use omp_tools::files::{ApplyPatch, Changer, Edit, Read, Write};
use omp_tools::hooks::Hooks;
use omp_tools::lsp::Lsp;
use omp_tools::mermaid::RenderMermaid;
use omp_tools::programs::Programs;
use omp_tools::search::{Glob, Grep};
use omp_tools::shell::{Bash, JobControl, Jobs};
use omp_tools::todo::TodoList;
use omp_tools::web::{Fetch, WebSearch};
use omp_tools::{AnyTool, ToolSource, Toolbox, current_name};

use super::Services;
use super::subagents::Task;
use crate::kernel::Eval;
use crate::mcp;
use crate::memory::hindsight::tools::{Recall, Reflect, Retain};

/// The built-in tools, in the order in which requests list them. A new tool is one line here.
fn built_in(
    services: &Arc<Services>,
    jobs: &Arc<Jobs>,
    sources: &[Arc<dyn ToolSource>],
) -> Vec<Arc<dyn AnyTool>> {
    let Services { host, memories, language_servers: servers, lineage, .. } = &**services;
    let Host { workspace, config, http, secrets, .. } = host;
    let changer = || Changer::new(config.clone(), secrets.clone(), servers.clone());
    let wakes_for_jobs = services.wakes_for_jobs();
    vec![
        Arc::new(Read),
        Arc::new(Bash { config: config.clone(), jobs: jobs.clone(), wakes_for_jobs }),
        Arc::new(Edit(changer())),
        Arc::new(ApplyPatch(changer())),
        Arc::new(Write(changer())),
        Arc::new(Grep(workspace.clone())),
        Arc::new(Glob(workspace.clone())),
        Arc::new(Lsp { config: config.clone(), servers: servers.clone(), changer: changer() }),
        Arc::new(Fetch::new(config.clone(), http.clone())),
        Arc::new(WebSearch { config: config.clone(), http: http.clone() }),
        Arc::new(RenderMermaid(config.clone())),
        Arc::new(Eval::new(host.clone())),
        Arc::new(Retain { memories: memories.clone(), topmost: lineage.topmost_call() }),
        Arc::new(Recall(memories.clone())),
        Arc::new(Reflect(memories.clone())),
        Arc::new(JobControl(jobs.clone())),
        Arc::new(Task::new(services, sources)),
        Arc::new(TodoList),
        Arc::new(Ask { is_interactive: services.options.interactive }),
    ]
}

/// Gathers the built-in tools, the custom tools and those of MCP servers. It fails if `--tools` names none of them.
pub fn toolbox(services: &Arc<Services>, jobs: &Arc<Jobs>) -> Result<Toolbox, UserError> {
    let Services { host, options, lineage, .. } = &**services;
    let programs = Programs {
        config: host.config.clone(),
        is_subagent: lineage.is_subagent(),
        secrets: host.secrets.clone(),
    };
    let custom = Arc::new(CustomTools::new(programs.clone()));
    let sources = lineage.sources().unwrap_or_else(|| {
        let mcp = mcp::Source::new(
            services.mcp.clone(),
            host.config.clone(),
            options.tools.clone(),
            options.interactive,
        );
        vec![custom.clone(), Arc::new(mcp)]
    });
    let tools = built_in(services, jobs, &sources);
    let known: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
    custom.reserve(&known);
    let is_unknown = |name: &&String| {
        !known.contains(&current_name(name))
            && !sources.iter().any(|source| source.may_define(name))
    };
    if let Some(name) = options.tools.iter().flatten().find(is_unknown) {
        return Err(UserError::usage(format!("unknown tool `{name}`"))
            .hint(format!("use {}", known.join(", "))));
    }
    let chosen = options.tools.clone();
    let lineage = lineage.clone();
    let is_allowed = move |tool: &str| is_chosen(tool, chosen.as_deref()) && lineage.may_use(tool);
    Ok(Toolbox::new(tools, sources, Box::new(is_allowed), Hooks::new(programs)))
}

/// Whether `--tools`, if it was given, names this tool. `mcp` stands for every `mcp__…` too.
fn is_chosen(tool: &str, chosen: Option<&[String]>) -> bool {
    let family = tool.split("__").next().unwrap_or_default();
    chosen.is_none_or(|only| only.iter().any(|name| [tool, family].contains(&current_name(name))))
}
