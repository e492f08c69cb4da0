//! The rules that the user allowed "always": one file for each project, in omp's home, with one rule a line.

use std::path::PathBuf;

use omp_engine::UserError;
use omp_host::Workspace;
use omp_host::project::Project;
use omp_host::settings::file;

/// The file of this project's rules.
pub fn path(workspace: &Workspace) -> PathBuf {
    workspace.home.join("approvals").join(Project::of(&workspace.root).id())
}

/// The rules that the user has allowed for this project.
pub fn rules(workspace: &Workspace) -> Result<Vec<String>, UserError> {
    let text = file::read(&path(workspace))?.unwrap_or_default();
    let lines = text.lines().map(str::trim);
    Ok(lines.filter(|line| !line.is_empty()).map(String::from).collect())
}

/// Allows a rule for this project from now on.
pub(super) fn add(workspace: &Workspace, rule: &str) -> Result<(), UserError> {
    file::update(&path(workspace), |old| {
        let others = old.lines().filter(|line| *line != rule);
        Ok(others.chain([rule]).flat_map(|line| [line, "\n"]).collect())
    })
}

/// Forgets all of this project's rules.
pub fn clear(workspace: &Workspace) -> Result<(), UserError> {
    file::clear(&path(workspace))
}
