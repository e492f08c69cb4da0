//! The MCP servers that the user has given to Claude Code and to Codex, as entries of `mcp.json`.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use omp_engine::UserError;
use omp_store::files;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toml::de::{DeTable, DeValue};

use super::{Kind, Part, codex_folder};
use crate::Workspace;
use crate::files::text_file::Text;
use crate::settings::file;

const MAX_STATE_BYTES: u64 = 256 << 20;
/// Nothing that omp reads of Codex's settings lies deeper.
const MAX_TOML_LEVELS: usize = 16;
/// From this size on, what omp needs of `.claude.json` is kept, so that a start does not read it all.
const MIN_CACHED_BYTES: u64 = 256 << 10;

/// What omp needs of `.claude.json`, or of one project in it. Most of that file is history.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaudeState {
    mcp_servers: Map<String, Value>,
    disabled_mcp_servers: Vec<String>,
    projects: BTreeMap<PathBuf, ClaudeState>,
}

#[derive(Serialize, Deserialize)]
struct Cached {
    /// Changes whenever the file does.
    stamp: String,
    state: ClaudeState,
}

/// The servers of each file, lowest first, or why the file cannot be read.
pub fn mcp_servers(workspace: &Workspace) -> Vec<Result<Part, UserError>> {
    let mut found = Vec::new();
    for read in [of_codex, of_claude] {
        match read(workspace) {
            Ok(parts) => {
                found.extend(parts.into_iter().filter(|part| part.value != json!({})).map(Ok));
            }
            Err(error) => found.push(Err(error)),
        }
    }
    found
}

fn part(file: &Path, is_projects: bool, servers: Map<String, Value>) -> Part {
    Part { kind: Kind::McpServers, file: file.to_owned(), is_projects, value: servers.into() }
}

fn of_claude(workspace: &Workspace) -> Result<Vec<Part>, UserError> {
    let folder = workspace.variable("CLAUDE_CONFIG_DIR").or(workspace.variable("HOME"));
    let Some(path) = folder.map(|folder| workspace.resolve(folder).join(".claude.json")) else {
        return Ok(Vec::new());
    };
    let mut state = claude_state(&path, workspace)?;
    let main_root = workspace.main_root();
    let folders: [&Path; 3] = [&workspace.cwd, &workspace.root, &main_root];
    let here = folders.into_iter().find_map(|it| state.projects.remove(it)).unwrap_or_default();
    // A server that is off here is a fact of this project, which must not change what the user trusted for all.
    let mut local = here.mcp_servers;
    for name in &here.disabled_mcp_servers {
        let entry = local.get(name).or(state.mcp_servers.get(name)).and_then(Value::as_object);
        if let Some(mut entry) = entry.cloned() {
            entry.insert("enabled".into(), false.into());
            local.insert(name.clone(), entry.into());
        }
    }
    Ok(vec![part(&path, false, state.mcp_servers), part(&path, true, local)])
}

fn claude_state(path: &Path, workspace: &Workspace) -> Result<ClaudeState, UserError> {
    let Ok(found) = path.metadata() else {
        return file::check_absent(path).map(|()| ClaudeState::default());
    };
    let stamp = format!("{} {} {} {}", found.ino(), found.len(), found.ctime(), found.ctime_nsec());
    let cache = workspace.home.join("mcp/claude-servers.json");
    let is_large = found.len() >= MIN_CACHED_BYTES;
    if is_large
        && let Ok(Some(text)) = file::read(&cache)
        && let Ok(cached) = serde_json::from_str::<Cached>(&text)
        && cached.stamp == stamp
    {
        return Ok(cached.state);
    }
    let text =
        Text::found(path, MAX_STATE_BYTES)?.map(Text::exact).transpose()?.unwrap_or_default();
    if text.trim().is_empty() {
        return Ok(ClaudeState::default());
    }
    // The parser's own words may quote a token.
    let mut state: ClaudeState = serde_json::from_str(&text).map_err(|error| {
        file::invalid(path, &text, &format!("unexpected text at line {}", error.line()))
    })?;
    state
        .projects
        .retain(|_, it| !it.mcp_servers.is_empty() || !it.disabled_mcp_servers.is_empty());
    let cached = Cached { stamp, state };
    if is_large {
        // Without the cache, the next start is only slower.
        let _ = files::create_private_parent(&cache)
            .and_then(|_| files::replace(&cache, json!(cached).to_string().as_bytes()));
    }
    Ok(cached.state)
}

/// Codex's `config.toml`, and what it says.
pub fn codex_settings(workspace: &Workspace) -> Result<Option<(PathBuf, Value)>, UserError> {
    let Some(path) = codex_folder(workspace).map(|folder| folder.join("config.toml")) else {
        return Ok(None);
    };
    let Some(text) = file::read(&path)? else { return Ok(None) };
    // The error's own display quotes the line, which may hold a token.
    let table = DeTable::parse(&text).map_err(|error| {
        let line = |at: usize| text.bytes().take(at).filter(|byte| *byte == b'\n').count() + 1;
        let place = error.span().map(|span| format!(" at line {}", line(span.start)));
        let reason = format!("{}{}", error.message(), place.unwrap_or_default());
        UserError::new(format!("{} is not valid: {reason}", path.display()))
    })?;
    Ok(Some((path, json_of(&DeValue::Table(table.into_inner()), MAX_TOML_LEVELS))))
}

/// The first `levels` of a TOML value, as JSON.
fn json_of(value: &DeValue, levels: usize) -> Value {
    let Some(levels) = levels.checked_sub(1) else { return Value::Null };
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Integer(it) => i64::from_str_radix(it.as_str(), it.radix()).ok().into(),
        DeValue::Float(it) => it.as_str().parse::<f64>().ok().into(),
        DeValue::Boolean(it) => (*it).into(),
        DeValue::Datetime(it) => it.to_string().into(),
        DeValue::Array(items) => items.iter().map(|it| json_of(it.get_ref(), levels)).collect(),
        DeValue::Table(entries) => entries
            .iter()
            .map(|(key, it)| (key.get_ref().to_string(), json_of(it.get_ref(), levels)))
            .collect(),
    }
}

fn of_codex(workspace: &Workspace) -> Result<Vec<Part>, UserError> {
    let Some((path, keys)) = codex_settings(workspace)? else { return Ok(Vec::new()) };
    let servers = keys["mcp_servers"].as_object().into_iter().flatten();
    let entries = servers.map(|(name, server)| (name.clone(), from_codex(server)));
    Ok(vec![part(&path, false, entries.collect())])
}

/// The entry of `mcp.json` that means the same as a table of Codex's `mcp_servers`.
fn from_codex(server: &Value) -> Value {
    let Value::Object(mut entry) = server.clone() else { return server.clone() };
    let table = |key: &str| server[key].as_object().cloned().unwrap_or_default();
    let reference = |name: &str| format!("${{{name}:-}}");

    let mut env = table("env");
    for name in server["env_vars"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        env.entry(name).or_insert_with(|| reference(name).into());
    }
    let mut headers = table("http_headers");
    for (header, name) in table("env_http_headers") {
        headers.insert(header, name.as_str().map(reference).into());
    }
    if let Some(name) = server["bearer_token_env_var"].as_str() {
        headers.insert("Authorization".into(), format!("Bearer {}", reference(name)).into());
    }
    for (key, values) in [("env", env), ("headers", headers)] {
        if !values.is_empty() {
            entry.insert(key.into(), values.into());
        }
    }
    entry.retain(|key, _| !key.ends_with("http_headers"));

    let limits = ["startup_timeout_sec", "tool_timeout_sec"].map(|key| server[key].as_f64());
    if let Some(seconds) = limits.into_iter().flatten().reduce(f64::max) {
        // omp has one limit for both, and Codex gives a call a minute.
        entry.insert("timeout".into(), ((seconds.max(60.0) * 1000.0) as u64).into());
    }
    entry.into()
}
