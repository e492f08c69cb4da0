//! All in a project that can start a program, loosen approval or redirect traffic.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use omp_engine::UserError;
use serde_json::Value;

use crate::Workspace;

/// The one list of a project's files and folders that start programs. Code that reads one lists it here, and asks
/// [`Config::is_trusted`](crate::Config::is_trusted) just before it does. Settings need no listing: they are guarded unless they say otherwise.
const PROGRAMS: &[(&str, &str)] = &[
    (".mcp.json", "MCP servers"),
    (".omp/mcp.json", "MCP servers"),
    (HOOKS, "hooks"),
    (".omp/tools", "custom tools"),
];

/// The paths that say what is forbidden, and those of the scripts that enforce it.
const SETTINGS: [&str; 4] =
    [".omp/config.yml", ".claude/settings.json", ".claude/settings.local.json", ".claude/hooks"];

pub(super) const HOOKS: &str = ".omp/hooks";

const MAX_FILES: usize = 10_000;
const MAX_MIB: u64 = 256;

/// The paths, from a project's folder, whose change is a change to omp's own settings.
pub fn guarded_paths() -> impl Iterator<Item = &'static str> {
    PROGRAMS.iter().map(|(path, _)| *path).chain(SETTINGS)
}

/// One thing that counts only with trust.
#[derive(Clone, Debug)]
pub struct Claim {
    /// A path from the workspace's root, or a setting's key.
    pub name: String,
    pub content: Content,
    pub(super) digest: String,
}

/// What a claim is about.
#[derive(Clone, Debug)]
pub enum Content {
    Programs {
        kind: &'static str,
        files: Vec<PathBuf>,
    },
    Setting(Value),
    /// A folder of installed packages that the user is not known to have made.
    Packages,
    /// A part of a file of Claude Code or Codex.
    OtherAgents(Value),
}

/// The claims of a project's files, and of its guarded `settings`.
pub(super) fn find(
    workspace: &Workspace,
    settings: &BTreeMap<String, Value>,
) -> Result<Vec<Claim>, UserError> {
    let mut claims = Vec::new();
    for folder in workspace.project_folders() {
        for (name, kind) in PROGRAMS {
            let path = folder.join(name);
            let is_users = || name.starts_with(".omp/") && workspace.is_home(&folder.join(".omp"));
            if !path.exists() || is_users() {
                continue;
            }
            let (files, digest) = contents(&path, workspace).map_err(|error| {
                UserError::new(format!("cannot check {} for changes: {error}", path.display()))
                    .hint("correct it, or pass `--trust` for one run")
            })?;
            let name = path.strip_prefix(&workspace.root).unwrap_or(&path).display().to_string();
            if !files.is_empty() {
                claims.push(Claim { name, content: Content::Programs { kind, files }, digest });
            }
        }
    }
    claims.extend(settings.iter().map(|(key, value)| Claim {
        name: key.clone(),
        content: Content::Setting(value.clone()),
        digest: blake3::hash(value.to_string().as_bytes()).to_string(),
    }));
    Ok(claims)
}

/// The files at or under `root`, and a digest of their names and bytes. The names are those in the user's own checkout,
/// so that the same files have the same digest in a worktree.
fn contents(root: &Path, workspace: &Workspace) -> io::Result<(Vec<PathBuf>, String)> {
    let main_root = workspace.main_root();
    let mut files = Vec::new();
    let mut all = blake3::Hasher::new();
    let mut room = MAX_MIB << 20;
    let walk = WalkBuilder::new(root)
        .standard_filters(false)
        .follow_links(true)
        .sort_by_file_name(Ord::cmp)
        .build();
    for (count, entry) in walk.enumerate() {
        let entry = entry.map_err(io::Error::other)?;
        if entry.file_type().is_some_and(|kind| kind.is_file()) {
            let mut one = blake3::Hasher::new();
            room -= io::copy(&mut File::open(entry.path())?.take(room), &mut one)?;
            let within = entry.path().strip_prefix(&workspace.root).unwrap_or(entry.path());
            all.update(main_root.join(within).as_os_str().as_encoded_bytes())
                .update(&[0])
                .update(one.finalize().as_bytes());
            files.push(entry.into_path());
        }
        if count > MAX_FILES || room == 0 {
            return Err(io::Error::other(format!(
                "it holds over {MAX_FILES} files or {MAX_MIB} MiB"
            )));
        }
    }
    Ok((files, all.finalize().to_string()))
}
