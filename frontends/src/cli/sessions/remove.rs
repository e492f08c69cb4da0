//! `omp sessions rm`.

use std::collections::VecDeque;
use std::io::{Write, stdout};

use omp_engine::UserError;
use omp_host::Workspace;

use crate::cli::CliResult;
use crate::cli::confirm::confirm;
use omp_text::figures::count;
use omp_text::sanitize;

/// Deletes sessions with their subagents. One name that is wrong or live stops it before any session is deleted.
pub fn run(workspace: &Workspace, names: &[String], yes: bool) -> CliResult {
    let store = workspace.store();
    let mut folders = Vec::new();
    let named = names.iter().map(|name| store.find(name, &workspace.cwd));
    let mut wanted = named.collect::<Result<VecDeque<_>, _>>()?;
    let listings = store.try_list()?;
    while let Some(folder) = wanted.pop_front() {
        if folder.is_live() {
            let error = UserError::new(format!("session {} is live", folder.id()));
            return Err(error.hint("close it first").into());
        }
        if !folders.contains(&folder) {
            let own = listings.iter().filter(|it| it.meta.parent.as_deref() == Some(folder.id()));
            wanted.extend(own.map(|subagent| store.folder(&subagent.id)));
            folders.push(folder);
        }
    }
    for folder in &folders {
        let title = folder.meta().unwrap_or_default().title;
        writeln!(stdout(), "{}  {}", folder.id(), sanitize(&title))?;
    }
    let sessions = count(folders.len(), "session");
    confirm(&format!("Delete {sessions} for good?"), yes)?;
    folders.iter().try_for_each(|folder| store.remove(folder))?;
    Ok(writeln!(stdout(), "Deleted {sessions}.")?)
}
