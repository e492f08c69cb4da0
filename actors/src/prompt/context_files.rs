//! Where people keep their instructions for an agent.

use std::path::{Path, PathBuf};

use crate::Environment;

/// In a project's folder, the first of these that exists counts. Letter case does not matter.
const IN_A_FOLDER: [(&str, &str); 4] =
    [(".omp", "AGENTS.md"), ("", "AGENTS.md"), ("", "CLAUDE.md"), (".claude", "CLAUDE.md")];

/// The user's own file, then one for each folder from the workspace down to the working folder.
pub fn find(environment: &Environment) -> Vec<PathBuf> {
    let folders =
        environment.cwd.ancestors().take_while(|folder| folder.starts_with(&environment.workspace));
    let mut files: Vec<_> = folders
        .filter_map(|folder| {
            IN_A_FOLDER.iter().find_map(|(under, name)| file_named(&folder.join(under), name))
        })
        .collect();
    // In the home folder, the user's file is the project's too.
    files.extend(users_file(environment, "AGENTS.md").filter(|file| !files.contains(file)));
    files.reverse();
    files
}

pub fn custom_system_prompt(environment: &Environment) -> Option<PathBuf> {
    file_named(&environment.workspace.join(".omp"), "SYSTEM.md")
        .or_else(|| users_file(environment, "SYSTEM.md"))
}

fn users_file(environment: &Environment, name: &str) -> Option<PathBuf> {
    file_named(&environment.home, name)
        .or_else(|| file_named(&environment.home.join("agent"), name))
}

fn file_named(folder: &Path, name: &str) -> Option<PathBuf> {
    let named = folder
        .read_dir()
        .ok()?
        .flatten()
        .filter(|entry| entry.file_name().eq_ignore_ascii_case(name));
    named.map(|entry| entry.path()).filter(|path| path.is_file()).min()
}
