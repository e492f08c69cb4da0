//! Permission rules in Claude Code's syntax, from its settings, from Codex's lists of tools and from `files.hidden`.
//!
//! Invariant: a rule that denies or asks holds with no trust, and in every mode. One that allows needs trust, and answers
//! only the questions that the mode asks.

mod attachments;
mod calls;
mod code;
mod paths;
mod rule;
mod searched;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub use attachments::check_attachments;
pub use calls::ClaudeCall;
use omp_engine::UserError;
use omp_engine::approval::Policy;
use omp_engine::approval::shell::{self, SimpleCommand};
use omp_host::Config;
use omp_host::other_agents::{self, SettingsFile};
use paths::Anchors;
pub use rule::Rule;
use rule::{Scope, Subject};
use serde_json::Value;

use crate::approval::settings::HIDDEN;

/// The rules in force.
#[derive(Debug, Default)]
pub struct Permissions {
    pub rules: Vec<Rule>,
    /// The rules that omp cannot apply as they are written, and why.
    pub ignored: Vec<String>,
}

impl Permissions {
    /// Reads the rules. A file that cannot be read is an error, since it may forbid something.
    pub fn load(config: &Config) -> Result<Self, UserError> {
        let mut all = Self::default();
        let workspace = &config.original().workspace;
        let (root, home) = (vec![workspace.root.clone()], workspace.variable("HOME"));
        let anchors =
            Anchors { source: vec![workspace.root.clone(), "/".into()], current: root, home };
        for pattern in config.get(&HIDDEN) {
            let source = format!("`{}`", HIDDEN.key);
            let globs = paths::compile(pattern.trim(), &anchors, true).map_err(|reason| {
                UserError::new(format!("`{pattern}` in {source} is not a pattern: {reason}"))
                    .hint("write it as in `.gitignore`")
            })?;
            let (tool, scope) = ("read".into(), Scope::Reading(globs));
            all.rules.push(Rule { text: pattern, policy: Policy::Deny, source, tool, scope });
        }
        let Some(workspace) = config.other_agents() else { return Ok(all) };
        for file in other_agents::settings_files(workspace)? {
            all.add(&file, "deny", Policy::Deny, config);
            all.add(&file, "ask", Policy::Prompt, config);
            if file.allow_rules().is_some_and(|part| config.trusts(&part)) {
                all.add(&file, "allow", Policy::Allow, config);
            }
        }
        // If the file cannot be read, none of its servers starts.
        if let Ok(Some((path, keys))) = other_agents::codex_settings(workspace) {
            all.add_codex(&path, &keys);
        }
        Ok(all)
    }

    fn add(&mut self, file: &SettingsFile, list: &str, policy: Policy, config: &Config) {
        let (source, anchors) = (file.path.display().to_string(), anchors_of(file, config));
        let mut unused = Vec::new();
        for text in strings(&file.keys["permissions"][list]) {
            match Rule::parse(text, policy, &source, &anchors) {
                Ok(rule) if rule.has_tool() => self.rules.push(rule),
                Err(why)
                    if policy != Policy::Allow
                        && !text.contains("(!")
                        && Rule::in_doubt(text, &source).has_tool() =>
                {
                    self.rules.push(Rule::in_doubt(text, &source));
                    self.ignored.push(format!(
                        "`{text}` in {source} makes every call of its tool ask, as {why}"
                    ));
                }
                Ok(_) | Err(_) => unused.push(text),
            }
        }
        if !unused.is_empty() {
            let rules = unused.join("`, `");
            self.ignored.push(format!(
                "omp has no such tool or pattern for these `{list}` rules in {source}: `{rules}`"
            ));
        }
    }

    fn add_codex(&mut self, path: &Path, keys: &Value) {
        for (server, entry) in keys["mcp_servers"].as_object().into_iter().flatten() {
            let named = |list: &str| {
                strings(&entry[list]).map(|tool| calls::mcp_name(server, tool)).collect::<Vec<_>>()
            };
            let mut deny = |text: String, tool: &str, scope| {
                let (policy, source) = (Policy::Deny, path.display().to_string());
                self.rules.push(Rule { text, policy, source, tool: tool.to_lowercase(), scope });
            };
            for tool in named("disabled_tools") {
                deny(tool.clone(), &tool, Scope::All);
            }
            if entry["enabled_tools"].is_array() {
                let all = calls::mcp_name(server, "") + "*";
                deny(
                    format!("{all} less `enabled_tools`"),
                    &all,
                    Scope::Except(named("enabled_tools")),
                );
            }
        }
    }

    /// The rule that the `if` of a hook in `file` stands for. It matches as generously as one that denies.
    pub fn condition(text: &str, file: &SettingsFile, config: &Config) -> Result<Rule, String> {
        Rule::parse(text, Policy::Deny, "", &anchors_of(file, config))
    }

    /// The strictest thing that the rules which deny or ask say of these calls, and why.
    pub fn restriction(&self, calls: &[ClaudeCall], config: &Config) -> Option<(Policy, String)> {
        let subjects: Vec<_> = calls.iter().map(|call| Subject::new(call, config)).collect();
        let rules = self.rules.iter().rev().filter(|rule| rule.policy != Policy::Allow);
        let rulings = rules.flat_map(|rule| subjects.iter().filter_map(|it| rule.restriction(it)));
        rulings.max_by_key(|(policy, _)| *policy)
    }

    /// Why these calls need no asking, if rules allow them all. `commands` are those of a shell line.
    pub fn allowance(&self, calls: &[ClaudeCall], commands: &[SimpleCommand]) -> Option<String> {
        let rules = || self.rules.iter().filter(|rule| rule.policy == Policy::Allow);
        let for_call = |call| rules().find(|rule| rule.covers(call));
        let for_command = |command: &SimpleCommand| {
            rules().find(|rule| matches!(&rule.scope, Scope::Command(it) if shell::matches(it, &command.text)))
        };
        let by_calls: Option<Vec<_>> = calls.iter().map(for_call).collect();
        let by_commands = || commands.iter().filter(|it| !it.only_reads).map(for_command).collect();
        let Rule { text, source, .. } = *by_calls.or_else(by_commands)?.first()?;
        Some(format!("`{text}` in {source} allows it"))
    }

    /// Why the file at this absolute path must not reach the model, if a rule says so.
    pub fn denial_of(&self, path: &Path, config: &Config) -> Option<String> {
        let mut denying =
            self.on_reading().filter(|(rule, _)| rule.policy == Policy::Deny).peekable();
        denying.peek()?;
        let spellings = paths::spellings(path, config);
        let (rule, _) = denying.find(|(_, globs)| spellings.iter().any(|it| globs.is_match(it)))?;
        Some(rule.reason_for(path))
    }

    /// What a search of `named` must leave out: what is denied, and what would need a question that the search as a whole
    /// did not need.
    pub fn hidden_from_search(&self, named: &Path, config: &Config) -> HiddenFiles {
        let was_asked = |globs: &globset::GlobSet| {
            paths::spellings(named, config).iter().any(|it| globs.is_match(it))
        };
        let hiding = self.on_reading().filter(|(rule, globs)| match rule.policy {
            Policy::Deny => true,
            Policy::Prompt => !was_asked(globs),
            Policy::Allow => false,
        });
        HiddenFiles {
            globs: hiding.map(|(_, globs)| globs.clone()).collect(),
            config: config.clone(),
        }
    }

    fn on_reading(&self) -> impl Iterator<Item = (&Rule, &globset::GlobSet)> {
        self.rules.iter().filter_map(|rule| match &rule.scope {
            Scope::Reading(globs) => Some((rule, globs)),
            _ => None,
        })
    }
}

/// The files that one search or list leaves out.
#[derive(Clone)]
pub struct HiddenFiles {
    globs: Vec<globset::GlobSet>,
    config: Config,
}

impl HiddenFiles {
    /// What a list of the things in `named`, or around it, must leave out.
    pub fn around(named: &Path, config: &Config) -> Result<Self, UserError> {
        Ok(Permissions::load(config)?.hidden_from_search(named, config))
    }

    pub fn is_empty(&self) -> bool {
        self.globs.is_empty()
    }

    /// Whether the file at this absolute path is one of them, or is a link to one.
    pub fn contains(&self, path: &Path) -> bool {
        let is_covered = |path: &PathBuf| self.globs.iter().any(|globs| globs.is_match(path));
        !self.is_empty() && paths::spellings(path, &self.config).iter().any(is_covered)
    }

    /// A test for the paths of a walk from `root` that follows no link. It asks the disk nothing.
    pub fn below<'a>(&'a self, root: &'a Path) -> impl Fn(&Path) -> bool + Sync + 'a {
        let roots =
            if self.globs.is_empty() { Vec::new() } else { paths::spellings(root, &self.config) };
        let globs = &self.globs;
        move |path| {
            roots.iter().any(|spelt| {
                let path = spelt.join(path.strip_prefix(root).unwrap_or(path));
                globs.iter().any(|globs| globs.is_match(path.components().as_path()))
            })
        }
    }
}

/// A rule of the repository's root holds for all of it, in whichever folder omp runs.
fn anchors_of<'a>(file: &SettingsFile, config: &'a Config) -> Anchors<'a> {
    let workspace = &config.original().workspace;
    let current = workspace.project_folders().cloned().collect();
    let source = match file.scope {
        other_agents::Scope::Project => file.project_folder(workspace),
        _ => file.path.with_file_name(""),
    };
    Anchors { source: vec![source], current, home: workspace.variable("HOME") }
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}
