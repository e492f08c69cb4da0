//! Finding session files, in a folder or where another agent keeps them.

use std::path::{Path, PathBuf};

use omp_engine::UserError;
use omp_host::Host;

/// A file to import.
pub struct SessionFile {
    pub path: PathBuf,
    /// The user named this very file, so it must be a session.
    pub is_named: bool,
}

/// An agent whose history omp can find.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
    Pi,
}

impl Agent {
    pub fn session_files(self, host: &Host) -> Result<Vec<SessionFile>, UserError> {
        let (variable, usual, inside): (_, _, &[&str]) = match self {
            Self::Claude => ("CLAUDE_CONFIG_DIR", "~/.claude", &["projects"]),
            Self::Codex => ("CODEX_HOME", "~/.codex", &["sessions", "archived_sessions"]),
            Self::Pi => ("PI_CODING_AGENT_DIR", "~/.pi/agent", &["sessions"]),
        };
        let home = host.workspace.resolve(host.workspace.variable(variable).unwrap_or(usual));
        let folders: Vec<_> = inside.iter().map(|name| home.join(name)).collect();
        let mut files = Vec::new();
        for folder in folders.iter().filter(|folder| folder.is_dir()) {
            files.extend(walk(folder)?);
        }
        if files.is_empty() {
            return Err(UserError::new(format!("`{}` holds no sessions", folders[0].display()))
                .hint(format!("if they are elsewhere, set {variable} or run `omp import PATH`")));
        }
        Ok(files)
    }
}

/// A file stands for itself, and a folder for the `.jsonl` files in it at any depth.
pub fn session_files(path: &Path) -> Result<Vec<SessionFile>, UserError> {
    if !path.is_dir() {
        return Ok(vec![SessionFile { path: path.into(), is_named: true }]);
    }
    let files = walk(path)?;
    if files.is_empty() {
        return Err(UserError::new(format!("`{}` holds no .jsonl files", path.display()))
            .hint("`omp import --from claude`, `codex` or `pi` finds that agent's sessions"));
    }
    Ok(files)
}

/// Passes over a folder that has the name of a session file beside it, since that holds the session's subagents.
fn walk(folder: &Path) -> Result<Vec<SessionFile>, UserError> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| !entry.path().with_added_extension("jsonl").is_file());
    let mut files = Vec::new();
    for entry in walk.build() {
        let path = entry.map(ignore::DirEntry::into_path).map_err(|error| {
            UserError::new(format!("cannot list the sessions: {error}"))
                .hint("check that folder's permissions, or name the folders beside it")
        })?;
        if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("jsonl")) && path.is_file() {
            files.push(SessionFile { path, is_named: false });
        }
    }
    Ok(files)
}
