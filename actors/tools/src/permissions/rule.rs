//! One permission rule, such as `Bash(git push *)`: what it says, and which calls it covers.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use globset::GlobSet;
use omp_engine::approval::Policy;
use omp_engine::approval::shell::{self, Line, Pattern, Patterns};
use omp_host::Config;

use super::calls::{ClaudeCall, TOOLS};
use super::paths::{self, Anchors};
use super::searched;
use crate::approval::Machine;

/// The inputs that a rule can name as `Tool(input:value)`.
const PARAMETERS: [&str; 2] = ["run_in_background", "isolation"];

/// A rule that allows calls, asks about them or denies them.
#[derive(Clone, Debug)]
pub struct Rule {
    /// As it was written.
    pub text: String,
    pub policy: Policy,
    /// The file or the setting that holds it.
    pub source: String,
    /// In lower case. `*` stands for any text.
    pub(super) tool: String,
    pub(super) scope: Scope,
}

/// Which of its tool's calls a rule covers.
#[derive(Clone, Debug)]
pub(super) enum Scope {
    All,
    Command(String),
    Reading(GlobSet),
    Changing(GlobSet),
    Domain(String),
    Agent(String),
    Parameter(String, String),
    /// All but the calls of the tools with these names.
    Except(Vec<String>),
}

/// A call, with what has been found out about it for the rules so far.
pub(super) struct Subject<'a> {
    call: &'a ClaudeCall,
    config: &'a Config,
    line: OnceCell<Line>,
    read: OnceCell<Vec<PathBuf>>,
    searched: OnceCell<Vec<PathBuf>>,
    changed: OnceCell<Vec<PathBuf>>,
}

impl Rule {
    /// An error says why omp cannot apply it.
    pub(super) fn parse(
        text: &str,
        policy: Policy,
        source: &str,
        anchors: &Anchors,
    ) -> Result<Self, String> {
        let text = text.trim();
        let (tool, specifier) = match text.split_once('(') {
            Some((tool, rest)) => (tool, rest.strip_suffix(')').ok_or("it lacks its `)`")?.trim()),
            None => (text, ""),
        };
        let tool = tool_of(tool);
        let path = || paths::compile(specifier, anchors, policy != Policy::Allow);
        let scope = match (&*tool, specifier.split_once(':')) {
            _ if ["", "*"].contains(&specifier) => Scope::All,
            (_, Some((key, value)))
                if PARAMETERS.contains(&key.trim()) && policy != Policy::Allow =>
            {
                Scope::Parameter(key.trim().into(), value.trim().into())
            }
            ("bash", _) => Scope::Command(match specifier.strip_suffix(":*") {
                Some(start) => format!("{start} *"),
                None => specifier.into(),
            }),
            _ if specifier.starts_with('!') => {
                return Err("omp makes no exceptions with `!`".into());
            }
            ("read" | "grep" | "glob", _) => Scope::Reading(path()?),
            ("edit" | "write" | "notebookedit", _) => Scope::Changing(path()?),
            ("webfetch", Some(("domain", host))) => {
                Scope::Domain(host.trim().trim_end_matches('.').to_lowercase())
            }
            ("agent", None) => Scope::Agent(specifier.to_lowercase()),
            _ => return Err("omp cannot tell which calls it means".into()),
        };
        Ok(Self { text: text.into(), policy, source: source.into(), tool, scope })
    }

    /// What stands in for a rule that restricts and cannot be understood: a question at each call of its tool.
    pub(super) fn in_doubt(text: &str, source: &str) -> Self {
        let tool = tool_of(text.split('(').next().unwrap_or_default());
        Self {
            text: text.into(),
            policy: Policy::Prompt,
            source: source.into(),
            tool,
            scope: Scope::All,
        }
    }

    /// Whether it is about a tool that omp has, or that a server may have.
    pub(super) fn has_tool(&self) -> bool {
        let is_meant = |(_, name): &(&str, &str)| shell::matches(&self.tool, &name.to_lowercase());
        matches!(self.scope, Scope::Changing(_))
            || self.tool.starts_with("mcp")
            || TOOLS.iter().any(is_meant)
    }

    /// Whether a rule that restricts covers the call, or cannot be seen not to.
    pub fn concerns(&self, call: &ClaudeCall, config: &Config) -> bool {
        self.restriction(&Subject::new(call, config)).is_some()
    }

    /// What a rule that restricts does to the call, and why.
    pub(super) fn restriction(&self, subject: &Subject) -> Option<(Policy, String)> {
        let Self { text, policy, source, .. } = self;
        let covered = match &self.scope {
            Scope::Command(pattern) if subject.call.name == "Bash" => {
                let pattern = Pattern { text: pattern.clone(), policy: *policy, always: true };
                return subject.line().ruling(&Patterns(vec![pattern]), source);
            }
            Scope::Reading(globs) => {
                let is_covered = |path: &&PathBuf| globs.is_match(path);
                if let Some(path) = subject.read().iter().find(is_covered) {
                    return Some((*policy, self.reason_for(path)));
                }
                let reason = self.reason_for(subject.searched().iter().find(is_covered)?);
                return Some((
                    *policy,
                    format!("{reason}, which this search reads and the `grep` tool leaves out"),
                ));
            }
            Scope::Changing(globs) => subject.changed().iter().find(|path| globs.is_match(path)),
            _ => {
                return self
                    .covers(subject.call)
                    .then(|| (*policy, format!("`{text}` in {source} covers it")));
            }
        };
        Some((*policy, self.reason_for(covered?)))
    }

    pub(super) fn reason_for(&self, path: &Path) -> String {
        format!("`{}` in {} covers `{}`", self.text, self.source, path.display())
    }

    /// Whether it covers the call as a whole. A command is left to the caller, which knows its parts.
    pub(super) fn covers(&self, call: &ClaudeCall) -> bool {
        let name = call.name.to_lowercase();
        let reads = ["read", "grep", "glob", "lsp"].contains(&&*name);
        let changes = ["edit", "write"].contains(&&*name);
        let is_within = |globs: &GlobSet| {
            call.path().is_some_and(|path| paths::both(path).iter().all(|it| globs.is_match(it)))
        };
        let is_its_tool = shell::matches(&self.tool, &name)
            || self.tool.starts_with("mcp__") && name.starts_with(&format!("{}__", self.tool));
        match &self.scope {
            Scope::All => {
                is_its_tool
                    || self.tool == "read" && reads
                    || self.tool == "edit" && changes
                    // A cell can run any command.
                    || self.tool == "bash" && name == "eval" && self.policy != Policy::Allow
            }
            Scope::Command(_) => false,
            Scope::Reading(globs) => reads && is_within(globs),
            Scope::Changing(globs) => changes && is_within(globs),
            Scope::Domain(pattern) => {
                is_its_tool && host_of(call).is_some_and(|host| is_domain(pattern, &host))
            }
            Scope::Agent(pattern) => {
                let agent = call.input["subagent_type"].as_str().unwrap_or_default();
                is_its_tool && shell::matches(pattern, &agent.to_lowercase())
            }
            Scope::Parameter(key, pattern) => {
                let value = &call.input[key];
                is_its_tool
                    && !value.is_null()
                    && shell::matches(pattern, value.to_string().trim_matches('"'))
            }
            Scope::Except(names) => is_its_tool && !names.contains(&call.name),
        }
    }
}

impl<'a> Subject<'a> {
    pub fn new(call: &'a ClaudeCall, config: &'a Config) -> Self {
        Self {
            call,
            config,
            line: OnceCell::new(),
            read: OnceCell::new(),
            searched: OnceCell::new(),
            changed: OnceCell::new(),
        }
    }

    fn line(&self) -> &Line {
        let text = self.call.input["command"].as_str().unwrap_or_default();
        self.line.get_or_init(|| {
            Line::new(text, &self.call.folder(self.config), &Machine::new(self.config))
        })
    }

    /// The paths whose content the call could show. An edit shows the lines around it.
    fn read(&self) -> &[PathBuf] {
        self.read.get_or_init(|| {
            let mut paths = match &*self.call.name {
                "Bash" => self.line().named(&Machine::new(self.config)),
                "Write" => Vec::new(),
                _ => self.call.touched(self.config),
            };
            paths.extend(self.call.opened(self.config));
            self.spelt(paths)
        })
    }

    /// The files that a command's searches find by themselves.
    fn searched(&self) -> &[PathBuf] {
        self.searched.get_or_init(|| {
            let searches = match &*self.call.name {
                "Bash" => self.line().searches(&Machine::new(self.config)),
                _ => Vec::new(),
            };
            searches.iter().flat_map(|search| searched::files(search, self.config)).collect()
        })
    }

    fn changed(&self) -> &[PathBuf] {
        self.changed.get_or_init(|| {
            self.spelt(match &*self.call.name {
                "Bash" => self.line().written(&Machine::new(self.config)),
                "Edit" | "Write" => self.call.touched(self.config),
                "eval" => {
                    let code = self.call.input["input"].as_str().unwrap_or_default();
                    crate::approval::judge_code(code, self.config).destroys
                }
                _ => Vec::new(),
            })
        })
    }

    fn spelt(&self, paths: Vec<PathBuf>) -> Vec<PathBuf> {
        paths.iter().flat_map(|path| paths::spellings(path, self.config)).collect()
    }
}

fn tool_of(written: &str) -> String {
    match &*written.trim().to_lowercase() {
        "task" => "agent".into(),
        "multiedit" => "edit".into(),
        tool => tool.into(),
    }
}

fn host_of(call: &ClaudeCall) -> Option<String> {
    let url = omp_host::http::parse_url(call.input["url"].as_str()?)?;
    Some(url.host_str()?.trim_end_matches('.').to_lowercase())
}

/// `*.` at the start stands for any subdomains. Elsewhere a `*` stays between two dots.
fn is_domain(pattern: &str, host: &str) -> bool {
    let (labels, wanted): (Vec<_>, Vec<_>) =
        (host.rsplit('.').collect(), pattern.rsplit('.').collect());
    let fits =
        labels.len() == wanted.len() || labels.len() > wanted.len() && wanted.last() == Some(&"*");
    fits && wanted.iter().zip(labels).all(|(wanted, label)| shell::matches(wanted, label))
}
