//! All in a project that can start a program, loosen approval or redirect traffic.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use jsonc_parser::ParseOptions;
use omp_engine::UserError;
use serde_json::Value;

use super::scripts;
use crate::Workspace;
use crate::settings::{file, yaml};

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

/// The claims of a project's files, of its guarded `settings`, and of the scripts that these name.
pub(super) fn find(
    workspace: &Workspace,
    settings: &BTreeMap<String, Value>,
) -> Result<Vec<Claim>, UserError> {
    let folders: Vec<_> = workspace.project_folders().cloned().collect();
    let (mut claims, mut named, mut covered) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for folder in &folders {
        for (name, kind) in PROGRAMS {
            let path = folder.join(name);
            let is_users = || name.starts_with(".omp/") && workspace.is_home(&folder.join(".omp"));
            if !path.exists() || is_users() {
                continue;
            }
            let (files, digest) = contents(&path, workspace)?;
            for file in files.iter().filter(|file| **file == path || file.parent() == Some(&path)) {
                let Some(definition) = definition(file) else { continue };
                let starts = [&folders[..], &[file.with_file_name("")]].concat();
                named.extend(scripts::named_in(&definition, &starts, &workspace.root));
            }
            covered.extend(files.iter().cloned());
            if !files.is_empty() {
                claims.push(programs(&path, kind, files, digest, workspace));
            }
        }
    }
    for (key, value) in settings {
        let definition = serde_json::json!({ key.rsplit('.').next().unwrap_or(key): value });
        named.extend(scripts::named_in(&definition, &folders, &workspace.root));
    }
    for script in named.difference(&covered) {
        let (files, digest) = contents(script, workspace)?;
        claims.push(programs(script, "a script that is run", files, digest, workspace));
    }
    claims.extend(settings.iter().map(|(key, value)| Claim {
        name: key.clone(),
        content: Content::Setting(value.clone()),
        digest: blake3::hash(value.to_string().as_bytes()).to_string(),
    }));
    Ok(claims)
}

fn programs(
    path: &Path,
    kind: &'static str,
    files: Vec<PathBuf>,
    digest: String,
    workspace: &Workspace,
) -> Claim {
    let name = path.strip_prefix(&workspace.root).unwrap_or(path).display().to_string();
    Claim { name, content: Content::Programs { kind, files }, digest }
}

/// What a manifest or a list of servers says. One that cannot be read starts nothing.
fn definition(path: &Path) -> Option<Value> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let text = || file::read(path).ok()?;
    match name.trim_end_matches(".txt").rsplit('.').next()? {
        "yml" | "yaml" => yaml::parse(&text()?).ok(),
        "json" => jsonc_parser::parse_to_serde_value(&text()?, &ParseOptions::default()).ok(),
        _ => None,
    }
}

fn contents(root: &Path, workspace: &Workspace) -> Result<(Vec<PathBuf>, String), UserError> {
    read_all(root, workspace).map_err(|error| {
        UserError::new(format!("cannot check {} for changes: {error}", root.display()))
            .hint("correct it, or pass `--trust` for one run")
    })
}

/// The files at or under `root`, and a digest of their names and bytes. The names are those in the user's own checkout,
/// so that the same files have the same digest in a worktree.
pub(super) fn read_all(root: &Path, workspace: &Workspace) -> io::Result<(Vec<PathBuf>, String)> {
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
