//! Where people keep their instructions for an agent.

use std::path::{Path, PathBuf};

use omp_host::Workspace;

/// In a project's folder, the first of these that exists counts. Letter case does not matter.
const IN_A_FOLDER: [(&str, &str); 4] =
    [(".omp", "AGENTS.md"), ("", "AGENTS.md"), ("", "CLAUDE.md"), (".claude", "CLAUDE.md")];

/// The user's own file, then one for each folder from the workspace down to the working folder.
pub fn find(workspace: &Workspace) -> Vec<PathBuf> {
    let folders =
        workspace.cwd.ancestors().take_while(|folder| folder.starts_with(&workspace.root));
    let mut files: Vec<_> = folders
        .filter_map(|folder| {
            IN_A_FOLDER.iter().find_map(|(under, name)| file_named(&folder.join(under), name))
        })
        .collect();
    // In the home folder, the user's file is the project's too.
    files.extend(users_file(workspace, "AGENTS.md").filter(|file| !files.contains(file)));
    files.reverse();
    files
}

/// The project's `SYSTEM.md`, or else the user's.
pub fn custom_system_prompt(workspace: &Workspace) -> Option<PathBuf> {
    file_named(&workspace.root.join(".omp"), "SYSTEM.md")
        .or_else(|| users_file(workspace, "SYSTEM.md"))
}

fn users_file(workspace: &Workspace, name: &str) -> Option<PathBuf> {
    file_named(&workspace.home, name).or_else(|| file_named(&workspace.home.join("agent"), name))
}

fn file_named(folder: &Path, name: &str) -> Option<PathBuf> {
    let entries = folder.read_dir().ok()?.flatten();
    let named = entries.filter(|entry| entry.file_name().eq_ignore_ascii_case(name));
    named.map(|entry| entry.path()).filter(|path| path.is_file()).min()
}
