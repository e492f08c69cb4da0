//! What people define in Markdown files, such as agents, skills and commands: where the files are, and what they say.

pub mod commands;
mod document;
mod library;
mod reach;
pub mod settings;
pub mod template;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

pub use document::Document;
pub use library::{Definition, Library};
use omp_host::{Config, other_agents};
pub use reach::{Owner, imports};

/// omp's own folder, then the one that agents share, then Claude Code's.
const FOLDERS: [&str; 3] = [".omp", ".agents", ".claude"];

/// The folders that may hold definitions, the weightiest first: the working folder's, the workspace's, then the user's.
/// They need not exist.
fn roots(config: &Config) -> Vec<PathBuf> {
    let names = &FOLDERS[..if config.other_agents().is_some() { 3 } else { 2 }];
    let projects = config
        .workspace
        .project_folders()
        .rev()
        .flat_map(|root| names.iter().map(|name| root.join(name)));
    let mut roots = Vec::new();
    for root in projects.chain(users_folders(config)) {
        if !roots.contains(&root) {
            roots.push(root);
        }
    }
    roots
}

fn users_folders(config: &Config) -> Vec<PathBuf> {
    let workspace = &config.workspace;
    let shared = workspace.variable("HOME").map(|user| Path::new(user).join(".agents"));
    let claudes = config.other_agents().and_then(other_agents::claude_folder);
    [workspace.home.clone(), workspace.home.join("agent")]
        .into_iter()
        .chain(shared)
        .chain(claudes)
        .collect()
}

/// Each `<kind>/<name>.md`, by its name in lower case. Of two with one name, the weightier folder's counts.
pub fn files(config: &Config, kind: &str) -> BTreeMap<String, PathBuf> {
    let mut found = BTreeMap::new();
    for folder in roots(config).into_iter().map(|root| root.join(kind)) {
        for name in visible_names(&folder).unwrap_or_default() {
            let (lower, path) = (name.to_lowercase(), folder.join(name));
            if let Some(stem) = lower.strip_suffix(".md").filter(|_| !path.is_dir()) {
                found.entry(stem.to_owned()).or_insert(path);
            }
        }
    }
    found
}

/// The names in a folder, in order, less those that are hidden or not UTF-8.
pub(crate) fn visible_names(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = omp_store::files::names_in(folder)?;
    names.retain(|name| !name.starts_with('.') && !name.contains(char::REPLACEMENT_CHARACTER));
    names.sort();
    Ok(names)
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn the_project_outweighs_the_user_and_omp_outweighs_other_agents() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let winners = ["work/.omp/agents/a.md", "work/.claude/agents/B.MD", ".agents/agents/c.md"];
        let losers = ["work/.agents/agents/a.md", ".omp/agents/b.md", ".claude/agents/c.md"];
        let others = ["work/.omp/agents/notes.txt", "work/.omp/agents/._a.md"];
        for path in winners.iter().chain(&losers).chain(&others).map(|path| root.join(path)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        let variables = BTreeMap::from([("HOME".into(), root.clone().into())]);
        let workspace = omp_host::Workspace::locate(&root.join("work"), variables);
        let found = files(&Config::with_defaults(workspace.unwrap()), "agents");
        assert_eq!(found.keys().collect::<Vec<_>>(), ["a", "b", "c"]);
        assert_eq!(found.into_values().collect::<Vec<_>>(), winners.map(|path| root.join(path)));
    }
}
