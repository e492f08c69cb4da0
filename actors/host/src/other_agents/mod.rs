//! The files of Claude Code and Codex: where they are, and what in them needs the user's trust.
//!
//! Invariant: these files are only ever read.

mod claude_settings;
mod servers;

use std::io::Write;
use std::path::{Path, PathBuf};

pub use claude_settings::{Scope, SettingsFile, settings_files};
use omp_store::files;
use serde_json::Value;
pub use servers::{codex_settings, mcp_servers};

use crate::Workspace;
use crate::settings::{Setting, file};

pub const ENABLED: Setting<bool> = Setting::new(
    "otherAgents.enabled",
    || true,
    "Use the instructions, skills, permission rules, hooks and MCP servers of Claude Code and Codex.",
);

/// Where an administrator puts Claude Code's files for all users.
pub const MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// What a [`Part`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    AllowRules,
    Hooks,
    McpServers,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::AllowRules => "allow rules",
            Self::Hooks => "hooks",
            Self::McpServers => "MCP servers",
        }
    }
}

/// A part of another agent's file that allows something or starts programs, and so counts only with trust.
///
/// Each part is trusted by itself, since the other agent rewrites the rest of its files all the time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub kind: Kind,
    pub file: PathBuf,
    /// It is for this project alone, and so is the user's answer.
    pub is_projects: bool,
    pub value: Value,
}

impl Part {
    /// An administrator has written it, so the user is not asked.
    pub fn is_managed(&self) -> bool {
        self.file.starts_with(MANAGED_FOLDER)
    }
}

/// Claude Code's folder for the user's own files.
pub fn claude_folder(workspace: &Workspace) -> Option<PathBuf> {
    users_folder(workspace, "CLAUDE_CONFIG_DIR", ".claude")
}

/// Codex's folder for the user's own files.
pub fn codex_folder(workspace: &Workspace) -> Option<PathBuf> {
    users_folder(workspace, "CODEX_HOME", ".codex")
}

fn users_folder(workspace: &Workspace, variable: &str, name: &str) -> Option<PathBuf> {
    let moved = workspace.variable(variable).map(|folder| workspace.resolve(folder));
    moved.or_else(|| Some(Path::new(workspace.variable("HOME")?).join(name)))
}

/// Every part that needs trust, of the files that can be read.
pub fn parts(workspace: &Workspace) -> Vec<Part> {
    let settings = settings_files(workspace).unwrap_or_default();
    let in_settings = settings.iter().flat_map(|file| [file.allow_rules(), file.hooks()]).flatten();
    let in_settings = in_settings.filter(|part| !part.is_managed());
    in_settings.chain(mcp_servers(workspace).into_iter().flatten()).collect()
}

/// Those of the notes that the user has never been given, which now count as given.
pub fn untold(workspace: &Workspace, mut notes: Vec<String>) -> Vec<String> {
    if notes.is_empty() {
        return notes;
    }
    let path = workspace.home.join("told");
    let told = file::read(&path).ok().flatten().unwrap_or_default();
    let line = |note: &String| format!("{}\n", &blake3::hash(note.as_bytes()).to_hex()[..16]);
    notes.retain(|note| !told.contains(&line(note)));
    // If the record cannot be kept, the user only hears the notes again.
    let _ = files::create_private_parent(&path).and_then(|_| {
        let mut record = files::private_options().append(true).open(&path)?;
        record.write_all(notes.iter().map(line).collect::<String>().as_bytes())
    });
    notes
}
