//! What is gathered before a turn's first request.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::OptionFuture;
use omp_engine::{Setup, Severity, UserError};
use omp_tools::hooks::manifest::Moment;
use omp_tools::instructions::{PromptOptions, SystemPrompt};
use omp_tools::permissions::HiddenFiles;
use omp_tools::{Reporter, Toolbox, instructions, other_agents};

use super::{Options, Services};
use crate::memory::Memory;

/// Gathers a turn's system prompt and tools. The same files and settings give the same setup, so a turn starts a new
/// epoch only when one of them has changed.
pub async fn prepare(
    services: Arc<Services>,
    toolbox: Arc<Toolbox>,
    memory: Arc<Memory>,
    reporter: Reporter,
    is_first: bool,
) -> Result<Setup, UserError> {
    if let Some(text) = services.host.config.trust_notice() {
        reporter.notice(Severity::Warning, text).await;
    }
    if !services.lineage.is_subagent() && !toolbox.hooks.is_loaded() {
        let config = &services.host.config;
        let ignored =
            omp_host::other_agents::untold(&config.workspace, other_agents::ignored(config));
        reporter.warn_once(other_agents::untrusted(config).into_iter().chain(ignored)).await;
    }
    let looks = is_first && services.options.tools.as_ref().is_none_or(|only| !only.is_empty());
    let (workspace, config) = (&services.host.workspace, &services.host.config);
    let hidden = looks.then(|| HiddenFiles::around(&workspace.cwd, config)).transpose()?;
    let look = OptionFuture::from(hidden.map(|it| instructions::first_look(workspace, it)));
    let (first_look, setup) = tokio::join!(look, gather(&services, &toolbox, &memory, &reporter));
    let mut setup = Setup { first_look, ..setup? };
    for text in setup.first_look.iter_mut().chain([&mut setup.system]) {
        services.host.secrets.masker().mask_in_place(text);
    }
    Ok(setup)
}

/// The system prompt and the tools.
async fn gather(
    services: &Services,
    toolbox: &Toolbox,
    memory: &Memory,
    reporter: &Reporter,
) -> Result<Setup, UserError> {
    let (prepared, remembered) = tokio::join!(toolbox.prepare(reporter), memory.prompt());
    prepared?;
    let has_hooks = |moment| !toolbox.hooks.at(moment).is_empty();
    services.hooked.prompts.store(has_hooks(Moment::TurnStart), Ordering::Relaxed);
    services.hooked.answers.store(has_hooks(Moment::Stop), Ordering::Relaxed);
    let Options { tools, system_prompt, append_system_prompt, .. } = &services.options;
    let options = PromptOptions {
        replacement: system_prompt.as_deref(),
        addition: append_system_prompt.as_deref(),
        can_read: tools.as_ref().is_none_or(|only| only.iter().any(|name| name == "read")),
    };
    let SystemPrompt { text: mut system, triggers, warnings, .. } =
        instructions::system_prompt(&services.host.config, options)?;
    toolbox.hooks.set_triggers(triggers);
    reporter.warn_once(warnings).await;
    system.extend(services.lineage.instructions());
    system.extend(services.options.output_schema.as_ref().map(|schema| schema.instructions()));
    system.extend(remembered.iter().flat_map(|section| ["\n\n", section]));
    Ok(Setup { system, tools: toolbox.specs(), profiles: toolbox.profiles(), first_look: None })
}
