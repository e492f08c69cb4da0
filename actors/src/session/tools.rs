//! The tools that a session has.

use std::sync::Arc;

use omp_engine::approval::is_built_in;
use omp_engine::{ToolProfile, UserError};
use omp_host::Host;
use omp_tools::custom_tools::CustomTools;
use omp_tools::files::Changer;
use omp_tools::hooks::Hooks;
use omp_tools::programs::Programs;
use omp_tools::shell::Jobs;
use omp_tools::{AnyTool, ToolSource, Toolbox};

use super::Services;
use super::subagents::Task;
use crate::kernel::Eval;
use crate::mcp;
use crate::memory::hindsight::tools::{Recall, Reflect, Retain};

/// The built-in tools, in the order in which requests list them. A new tool is one line here, and a name for
/// [`is_built_in`].
fn built_in(
    services: &Arc<Services>,
    jobs: &Arc<Jobs>,
    sources: &[Arc<dyn ToolSource>],
) -> Vec<Arc<dyn AnyTool>> {
    let Services { host, memories, language_servers: servers, lineage, .. } = &**services;
    let Host { workspace, config, http, secrets, .. } = host;
    let changer = || {
        Changer::new(config.clone(), secrets.clone(), servers.clone())
            .through(services.editor_files.clone())
    };
    vec![
        Arc::new(omp_tools::files::Read(workspace.clone())),
        Arc::new(omp_tools::shell::Bash {
            config: config.clone(),
            jobs: jobs.clone(),
            terminals: services.terminals.clone(),
        }),
        Arc::new(omp_tools::files::Edit(changer())),
        Arc::new(omp_tools::files::ApplyPatch(changer())),
        Arc::new(omp_tools::files::Write(changer())),
        Arc::new(omp_tools::search::Grep(workspace.clone())),
        Arc::new(omp_tools::search::Glob(workspace.clone())),
        Arc::new(omp_tools::lsp::Lsp {
            config: config.clone(),
            servers: servers.clone(),
            owns_servers: !lineage.is_subagent(),
            changer: changer(),
        }),
        Arc::new(omp_tools::web::Fetch::new(config.clone(), http.clone())),
        Arc::new(omp_tools::web::WebSearch { config: config.clone(), http: http.clone() }),
        Arc::new(omp_tools::mermaid::RenderMermaid(config.clone())),
        Arc::new(Eval::new(host.clone())),
        Arc::new(Retain { memories: memories.clone(), topmost: lineage.topmost_call() }),
        Arc::new(Recall(memories.clone())),
        Arc::new(Reflect(memories.clone())),
        Arc::new(omp_tools::shell::JobControl(jobs.clone())),
        Arc::new(Task::new(services, sources, jobs.clone())),
        Arc::new(omp_tools::todo::TodoList),
        Arc::new(omp_tools::ask::Ask { is_interactive: services.options.interactive }),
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
    let own = built_in(services, jobs, &sources);
    debug_assert!(own.iter().all(|tool| is_built_in(tool.name())));
    let tools = [own, services.extra_tools.clone()].concat();
    let known: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
    custom.reserve(&known);
    let is_unknown = |name: &&String| {
        !tools.iter().any(|tool| is_named(name, tool.name(), &tool.profile()))
            && !sources.iter().any(|source| source.may_define(name))
    };
    if let Some(name) = options.tools.iter().flatten().find(is_unknown) {
        return Err(UserError::usage(format!("unknown tool `{name}`"))
            .hint(format!("use {}", known.join(", "))));
    }
    let hooks = Hooks::new(programs, lineage.agent());
    let chosen = options.tools.clone();
    let lineage = lineage.clone();
    let is_allowed = move |tool: &str, profile: &ToolProfile| {
        chosen.as_ref().is_none_or(|only| only.iter().any(|name| is_named(name, tool, profile)))
            && lineage.may_use(tool, profile)
    };
    Ok(Toolbox::new(tools, sources, Box::new(is_allowed), hooks))
}

/// Whether a name in `--tools` stands for this tool. `mcp` stands for every `mcp__…` too.
fn is_named(written: &str, tool: &str, profile: &ToolProfile) -> bool {
    written == tool
        || tool.split("__").next() == Some(written)
        || profile.aliases.iter().any(|alias| alias == written)
}
