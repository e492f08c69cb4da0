//! The rules that the user allowed "always": one file for each project, in omp's home, with one rule a line.

use std::path::PathBuf;

use omp_engine::UserError;

use crate::Environment;
use crate::project::Project;
use crate::settings::file;

pub fn path(environment: &Environment) -> PathBuf {
    environment.home.join("approvals").join(Project::of(&environment.workspace).id())
}

pub fn rules(environment: &Environment) -> Result<Vec<String>, UserError> {
    let text = file::read(&path(environment))?.unwrap_or_default();
    let lines = text.lines().map(str::trim);
    Ok(lines.filter(|line| !line.is_empty()).map(String::from).collect())
}

pub(super) fn add(environment: &Environment, rule: &str) -> Result<(), UserError> {
    file::update(&path(environment), |old| {
        let others = old.lines().filter(|line| *line != rule);
        Ok(others.chain([rule]).flat_map(|line| [line, "\n"]).collect())
    })
}

pub fn clear(environment: &Environment) -> Result<(), UserError> {
    let path = path(environment);
    if path.exists() { file::replace(&path, "") } else { Ok(()) }
}
