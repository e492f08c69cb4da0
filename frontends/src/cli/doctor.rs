//! `omp doctor`.

use std::io::{IsTerminal, stdout};
use std::path::Path;

use omp_actors::session::Services;
use omp_engine::UserError;
use omp_engine::approval::Policy;
use omp_host::process::find_program;
use omp_host::{Config, Host, other_agents, settings};
use omp_tools::hooks::Hooks;
use omp_tools::instructions::{self, PromptOptions};
use omp_tools::language_servers;
use omp_tools::permissions::Permissions;
use omp_tools::programs::Programs;
use omp_tools::skills::Library;
use serde::Serialize;

use super::{CliResult, Globals, print, print_json};

/// Show what omp finds and uses here, and what it ignores
#[derive(clap::Args)]
pub struct Doctor {
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

/// One thing that omp has found.
#[derive(Serialize)]
struct Finding {
    section: &'static str,
    state: Use,
    name: String,
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Use {
    Used,
    Untrusted,
    Ignored,
    /// It keeps a turn from running.
    Broken,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Doctor {
    pub async fn run(self, globals: Globals) -> CliResult {
        let services = globals.services()?;
        let (host, mut found) = (&services.host, Findings::default());
        match host.providers.choose_model(None).await {
            Ok(model) => found.add("model", Use::Used, model.name(), ""),
            Err(error) => found.broken("model", &error),
        }
        found.settings(&host.config);
        found.instructions(&host.config);
        found.rules_and_hooks(host);
        found.servers(&services);
        found.surroundings(&host.config);
        found.unused(&services);

        let masker = host.secrets.masker();
        for finding in &mut found.0 {
            masker.mask_command(&mut finding.name);
            masker.mask_command(&mut finding.detail);
        }
        if self.json {
            print_json(&found.0, &mut stdout())?;
        } else {
            found.print()?;
        }
        if found.0.iter().any(|finding| finding.state == Use::Broken) {
            return Err(
                UserError::new("no turn can run until what is broken has been mended").into()
            );
        }
        Ok(())
    }
}

impl Findings {
    fn add(
        &mut self,
        section: &'static str,
        state: Use,
        name: impl ToString,
        detail: impl ToString,
    ) {
        self.0.push(Finding { section, state, name: name.to_string(), detail: detail.to_string() });
    }

    fn broken(&mut self, section: &'static str, error: &UserError) {
        if self.0.iter().all(|finding| finding.name != error.message) {
            self.add(
                section,
                Use::Broken,
                &error.message,
                error.hint.as_deref().unwrap_or_default(),
            );
        }
    }

    fn settings(&mut self, config: &Config) {
        let workspace = &config.workspace;
        let in_project = workspace.project_folders().map(|folder| folder.join(".omp/config.yml"));
        let own = [settings::user_file(&workspace.home)].into_iter().chain(in_project);
        let others = config.other_agents().and_then(|it| other_agents::settings_files(it).ok());
        let codex = config.other_agents().and_then(|it| other_agents::codex_settings(it).ok()?);
        let others = others.into_iter().flatten().map(|file| file.path).chain(codex.map(|it| it.0));
        for path in
            own.filter(|path| path.exists()).chain(config.flags.config_files.clone()).chain(others)
        {
            self.add("settings", Use::Used, path.display(), "");
        }
        self.add("settings", Use::Used, "approval mode", config.safeguards().mode.name());
        if config.other_agents().is_none() {
            self.add(
                "settings",
                Use::Ignored,
                "the files of Claude Code and Codex",
                "`otherAgents.enabled` is false",
            );
        }
    }

    fn instructions(&mut self, config: &Config) {
        let options = PromptOptions { can_read: true, ..PromptOptions::default() };
        match instructions::system_prompt(config, options) {
            Ok(prompt) => {
                prompt
                    .files
                    .iter()
                    .for_each(|file| self.add("instructions", Use::Used, file.display(), ""));
                prompt
                    .warnings
                    .iter()
                    .for_each(|it| self.add("instructions", Use::Ignored, it, ""));
            }
            Err(error) => self.broken("instructions", &error),
        }
        for (section, library) in
            [("skills", Library::of_skills(config)), ("commands", Library::of_commands(config))]
        {
            for (name, definition) in library.found {
                self.add(section, Use::Used, name, definition.path.display());
            }
        }
    }

    fn rules_and_hooks(&mut self, Host { config, secrets, .. }: &Host) {
        match Permissions::load(config) {
            Ok(permissions) => {
                for rule in permissions.rules {
                    let policy = match rule.policy {
                        Policy::Allow => "allow",
                        Policy::Prompt => "ask",
                        Policy::Deny => "deny",
                    };
                    self.add(
                        "permissions",
                        Use::Used,
                        format!("{policy} {}", rule.text),
                        rule.source,
                    );
                }
            }
            Err(error) => self.broken("permissions", &error),
        }
        let hooks = Hooks::new(
            Programs { config: config.clone(), is_subagent: false, secrets: secrets.clone() },
            None,
        );
        match hooks.all() {
            Ok(all) => {
                for hook in all {
                    let name = format!("{} on {}", hook.origin.name, hook.events().join(", "));
                    self.add("hooks", Use::Used, name, hook.origin.path.display());
                }
            }
            Err(error) => self.broken("hooks", &error),
        }
    }

    fn servers(&mut self, services: &Services) {
        let (config, mcp) = (&services.host.config, services.mcp.configured());
        for entry in mcp.entries {
            let state = if entry.config.enabled { Use::Used } else { Use::Ignored };
            self.add("mcp", state, &entry.name, entry.origin.describe());
        }
        mcp.untrusted
            .iter()
            .for_each(|it| self.add("mcp", Use::Untrusted, &it.name, it.origin.describe()));
        mcp.problems.iter().for_each(|problem| self.add("mcp", Use::Ignored, problem, ""));
        for (name, program) in language_servers::installed(config) {
            self.add("language servers", Use::Used, name, program.display());
        }
    }

    fn surroundings(&mut self, config: &Config) {
        let workspace = &config.workspace;
        for name in ["bash", "git"] {
            match find_program(name, workspace).as_deref().map(Path::display) {
                Some(path) => self.add("shell", Use::Used, name, path),
                None => self.add("shell", Use::Ignored, name, "it is not on the `PATH`"),
            }
        }
        if let Some(description) = omp_tools::shell::Shell::find(workspace).description {
            self.add("shell", Use::Used, description, "");
        }
        for name in ["TERM", "TERM_PROGRAM", "COLORTERM", "NO_COLOR", "TMUX"] {
            workspace
                .variable(name)
                .into_iter()
                .for_each(|value| self.add("terminal", Use::Used, name, value));
        }
        if !stdout().is_terminal() {
            self.add("terminal", Use::Ignored, "stdout", "it is not a terminal");
        }
    }

    fn unused(&mut self, services: &Services) {
        let config = &services.host.config;
        for trust in config.trust_with_packages().into_iter().chain(config.trust_in_parts()) {
            for claim in &trust.claims {
                let state = if trust.covers(claim) { Use::Used } else { Use::Untrusted };
                self.add(
                    "trust",
                    state,
                    &claim.name,
                    if state == Use::Used { "" } else { "see `omp trust show`" },
                );
            }
        }
        for note in services.warnings().into_iter().chain(omp_tools::other_agents::ignored(config))
        {
            self.add("not used", Use::Ignored, note, "");
        }
    }

    fn print(&self) -> CliResult {
        for (place, group) in self.0.chunk_by(|a, b| a.section == b.section).enumerate() {
            print(&format!("{}{}", if place == 0 { "" } else { "\n" }, group[0].section))?;
            for Finding { state, name, detail, .. } in group {
                let state = match state {
                    Use::Used => "",
                    Use::Untrusted => "untrusted: ",
                    Use::Ignored => "ignored: ",
                    Use::Broken => "broken: ",
                };
                let detail =
                    if detail.is_empty() { String::new() } else { format!("  ({detail})") };
                print(&format!("  {state}{name}{detail}"))?;
            }
        }
        Ok(())
    }
}
