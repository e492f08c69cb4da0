//! Which servers are configured, and where.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use omp_engine::UserError;
use omp_engine::mask::secret_in_variable;
use omp_host::other_agents::{self, Part};
use omp_host::settings::file;
use omp_host::{Config, Secrets, Workspace};
use serde_json::{Map, Value, json};

use super::server_config::{ConfigFile, ServerConfig, Transport};
use super::settings::{PROJECT_CONFIG, TIMEOUT};

const USUAL_TIMEOUT_MS: u64 = 30_000;
/// A build or a query may take minutes, and few servers report their progress.
const USUAL_CALL_TIMEOUT_MS: u64 = 600_000;

/// Where a server is configured.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    User(PathBuf),
    /// It counts only while the project is trusted.
    Project(PathBuf),
    /// A part of a file of Claude Code or Codex, which counts only while it is trusted.
    OtherAgent(Part),
    Editor,
}

/// A configured server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub origin: Origin,
    pub config: ServerConfig,
}

/// All the servers that the files and the editor name.
#[derive(Debug, Default)]
pub struct Configured {
    /// By name.
    pub entries: Vec<Entry>,
    /// A project's or another agent's, which wait for trust and take no other's place meanwhile.
    pub untrusted: Vec<Entry>,
    /// One message for each file or entry that cannot be used.
    pub problems: Vec<String>,
}

impl Origin {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::User(path) | Self::Project(path) | Self::OtherAgent(Part { file: path, .. }) => {
                Some(path)
            }
            Self::Editor => None,
        }
    }

    /// Whether its servers may start.
    pub fn is_trusted(&self, config: &Config) -> bool {
        match self {
            Self::User(_) | Self::Editor => true,
            Self::Project(_) => config.is_trusted(),
            Self::OtherAgent(part) => config.trusts(part),
        }
    }

    pub fn describe(&self) -> String {
        self.path().map_or("the editor's settings".into(), |path| path.display().to_string())
    }
}

impl Entry {
    /// How long the server has to start, and to answer anything but a tool's call.
    pub fn timeout(&self, config: &Config) -> Option<Duration> {
        self.timeout_or(USUAL_TIMEOUT_MS, config)
    }

    pub fn call_timeout(&self, config: &Config) -> Option<Duration> {
        self.timeout_or(USUAL_CALL_TIMEOUT_MS, config)
    }

    fn timeout_or(&self, usual_ms: u64, config: &Config) -> Option<Duration> {
        let millis = config.get(&TIMEOUT).or(self.config.timeout_ms);
        Some(millis.unwrap_or(usual_ms)).filter(|ms| *ms > 0).map(Duration::from_millis)
    }

    /// Whether the server is offered the workspace as its root. A server takes roots in place of the folders that its
    /// arguments name, so one that has such arguments is not. Nor is one that may be on another machine.
    pub fn has_roots(&self, workspace: &Workspace) -> bool {
        self.config.roots.unwrap_or_else(|| match &self.config.transport {
            Transport::Stdio(program) => {
                let cwd = workspace.resolve(program.cwd.as_deref().unwrap_or("."));
                !program.args.iter().any(|word| !word.is_empty() && cwd.join(word).is_dir())
            }
            Transport::Http(_) => false,
        })
    }

    /// The command line or the address, with its secrets masked.
    pub fn target(&self, secrets: &Secrets) -> String {
        self.hold_secrets(secrets);
        let mut target = match &self.config.transport {
            Transport::Stdio(program) => {
                let words = [&program.command].into_iter().chain(&program.args);
                words.map(String::as_str).collect::<Vec<_>>().join(" ")
            }
            Transport::Http(remote) => remote.url.split('?').next().unwrap_or_default().to_owned(),
        };
        secrets.masker().mask_command(&mut target);
        target
    }

    /// Has the entry's credentials masked, since a server may repeat them in a result or an error.
    pub fn hold_secrets(&self, secrets: &Secrets) {
        let hold = |name: &str, value: &str| {
            if let Some(it) = secret_in_variable(name, value) {
                secrets.hold(it);
            }
        };
        match &self.config.transport {
            Transport::Stdio(program) => {
                for (name, value) in &program.env {
                    hold(name, value);
                }
                let flags = program.args.iter().zip(program.args.iter().skip(1));
                for (flag, value) in flags.filter(|(flag, _)| flag.starts_with("--")) {
                    hold(flag, value);
                }
                for word in &program.args {
                    let (name, value) = word.split_once('=').unwrap_or(("", word));
                    hold(name, value);
                }
            }
            Transport::Http(remote) => {
                for (name, value) in &remote.headers {
                    let is_credential = name.eq_ignore_ascii_case("authorization");
                    let without_scheme = value.rsplit(' ').next().unwrap_or_default();
                    hold(if is_credential { "TOKEN" } else { name }, without_scheme);
                }
                let query = remote.url.split(['?', '&']).filter_map(|pair| pair.split_once('='));
                for (name, value) in query {
                    hold(name, value);
                }
                hold("", &remote.url);
                if let Some(secret) = &remote.oauth.client_secret {
                    hold("SECRET", secret);
                }
            }
        }
    }
}

/// The user's own `mcp.json`.
pub fn user_file(config: &Config) -> PathBuf {
    config.workspace.home.join("mcp.json")
}

/// The file that a project shares with other agents.
pub fn project_file(config: &Config) -> PathBuf {
    config.workspace.root.join(".mcp.json")
}

/// oh-my-pi's `mcp.json`, which omp never writes.
pub fn inherited_file(config: &Config) -> PathBuf {
    config.workspace.home.join("agent/mcp.json")
}

/// The files that may configure servers, lowest first. A project's must also be in `trust::claims`.
pub fn files(config: &Config) -> Vec<Origin> {
    let own = user_file(config);
    let in_project = config
        .workspace
        .project_folders()
        .flat_map(|folder| [folder.join(".mcp.json"), folder.join(".omp/mcp.json")])
        .filter(|path| path.exists() && path.canonicalize().ok() != own.canonicalize().ok())
        .filter(|_| config.get(&PROJECT_CONFIG));
    let users = [inherited_file(config), own.clone()];
    users.into_iter().map(Origin::User).chain(in_project.map(Origin::Project)).collect()
}

/// Reads the servers of the files and of the editor. Of two with one name, the higher counts.
pub fn load(config: &Config, from_editor: &Map<String, Value>) -> Configured {
    let variables = |name: &str| variable(name, &config.workspace);
    let mut found = Configured::default();
    let (mut entries, mut disabled) = (BTreeMap::new(), Vec::new());
    let mut origins = Vec::new();
    for part in config.other_agents().map(other_agents::mcp_servers).unwrap_or_default() {
        match part {
            Ok(part) => origins.push(Origin::OtherAgent(part)),
            Err(error) => found.problems.push(format!("{error}; its MCP servers are left out")),
        }
    }
    for origin in origins.into_iter().chain(files(config)).chain([Origin::Editor]) {
        let file = match &origin {
            Origin::OtherAgent(part) => {
                Some(parse(&part.file, &json!({"mcpServers": part.value}).to_string()))
            }
            _ => origin.path().map(read),
        };
        let (servers, disabling) = match file {
            None => (from_editor.clone(), Vec::new()),
            Some(Ok(file)) => (file.servers, file.disabled),
            Some(Err(error)) => {
                found.problems.push(format!("{error}; its MCP servers are left out"));
                continue;
            }
        };
        let counts = origin.is_trusted(config);
        disabled.extend(disabling.into_iter().filter(|_| counts));
        for (name, entry) in servers {
            let entry = ServerConfig::parse(&entry, &variables).map(|config| Entry {
                name: name.clone(),
                origin: origin.clone(),
                config,
            });
            match entry {
                Ok(entry) if counts => drop(entries.insert(name, entry)),
                Ok(entry) => found.untrusted.push(entry),
                Err(reason) => found.problems.push(format!(
                    "MCP server `{name}` in {} is left out: {reason}",
                    origin.describe()
                )),
            }
        }
    }
    found.entries = entries.into_values().collect();
    for entry in &mut found.entries {
        entry.config.enabled &= !disabled.contains(&entry.name);
    }
    found
}

/// The value of `${name}`, which may be in the form of VS Code and Cursor.
fn variable(name: &str, workspace: &Workspace) -> Option<String> {
    let set = |name: &str| workspace.variables.get(OsStr::new(name)).map(|value| &**value);
    let value = match name {
        "workspaceFolder" | "workspaceRoot" => workspace.root.as_os_str(),
        "workspaceFolderBasename" => workspace.root.file_name()?,
        "userHome" => set("HOME")?,
        _ => set(name.strip_prefix("env:").unwrap_or(name))?,
    };
    value.to_str().map(Into::into)
}

/// Reads one `mcp.json`. A missing file has no servers.
pub fn read(path: &Path) -> Result<ConfigFile, UserError> {
    parse(path, &file::read_expected(path)?.unwrap_or_default())
}

/// Changes a file's servers, and nothing else in it.
pub fn edit(
    path: &Path,
    change: impl FnOnce(&mut Map<String, Value>) -> Result<(), UserError>,
) -> Result<(), UserError> {
    let changed = |text: &str| {
        let mut file = parse(path, text)?;
        change(&mut file.servers)?;
        file.rewrite(text).map_err(|reason| file::invalid(path, text, &reason))
    };
    if path.ends_with(".mcp.json") {
        file::update_shared(path, changed)
    } else {
        file::update(path, changed)
    }
}

fn parse(path: &Path, text: &str) -> Result<ConfigFile, UserError> {
    ConfigFile::parse(text).map_err(|reason| file::invalid(path, text, &reason))
}
