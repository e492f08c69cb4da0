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
use omp_host::Workspace;
pub use reach::{Owner, imports};

/// omp's own folder, then the one that agents share, then Claude Code's.
const FOLDERS: [&str; 3] = [".omp", ".agents", ".claude"];

/// The folders that may hold definitions, the weightiest first: the working folder's, the workspace's, then the user's.
/// They need not exist.
fn roots(workspace: &Workspace) -> Vec<PathBuf> {
    let projects =
        workspace.project_folders().rev().flat_map(|root| FOLDERS.map(|name| root.join(name)));
    let mut roots = Vec::new();
    for root in projects.chain(users_folders(workspace)) {
        if !roots.contains(&root) {
            roots.push(root);
        }
    }
    roots
}

fn users_folders(workspace: &Workspace) -> Vec<PathBuf> {
    let shared = workspace.variable("HOME").into_iter();
    let shared = shared.flat_map(|user| FOLDERS[1..].iter().map(|name| Path::new(user).join(name)));
    [workspace.home.clone(), workspace.home.join("agent")].into_iter().chain(shared).collect()
}

/// Each `<kind>/<name>.md`, by its name in lower case. Of two with one name, the weightier folder's counts.
pub fn files(workspace: &Workspace, kind: &str) -> BTreeMap<String, PathBuf> {
    let mut found = BTreeMap::new();
    for folder in roots(workspace).into_iter().map(|root| root.join(kind)) {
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
        let workspace = Workspace::locate(&root.join("work"), variables);
        let found = files(&workspace.unwrap(), "agents");
        assert_eq!(found.keys().collect::<Vec<_>>(), ["a", "b", "c"]);
        assert_eq!(found.into_values().collect::<Vec<_>>(), winners.map(|path| root.join(path)));
    }
}
