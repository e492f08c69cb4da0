//! The instructions of the folders that the system prompt does not cover, which follow the first call to touch one.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use omp_engine::approval::paths::normalized;
use omp_engine::{CallId, Report};
use omp_host::Config;
use parking_lot::Mutex;

use super::context_files;
use super::gather::Instructions;
use crate::Reporter;
use crate::snapshots::coverage::DEPENDENCY_FOLDERS;

/// The folders that have been looked into since the turn began or the conversation was compacted.
#[derive(Default)]
pub struct Subfolders(Mutex<HashSet<PathBuf>>);

impl Subfolders {
    pub fn forget(&self) {
        self.0.lock().clear();
    }

    /// Reports the instructions of each folder on the way to these paths. The rules drop those that the model has.
    pub async fn touch(
        &self,
        paths: Vec<PathBuf>,
        call: CallId,
        config: &Config,
        reporter: &Reporter,
    ) {
        let workspace = &config.workspace;
        let mut folders = Vec::new();
        for path in paths.iter().map(|path| normalized(path)) {
            let Ok(within) = path.strip_prefix(&workspace.root) else { continue };
            // What a dependency says was not written for this project.
            let is_own = |name: &&std::ffi::OsStr| {
                DEPENDENCY_FOLDERS.iter().chain(&[".git", ".claude", ".omp"]).all(|it| name != it)
            };
            let mut folder = workspace.root.clone();
            for name in within.iter().take_while(is_own) {
                folder.push(name);
                if !workspace.cwd.starts_with(&folder) && self.0.lock().insert(folder.clone()) {
                    folders.push(folder.clone());
                }
            }
        }
        for file in folders.iter().flat_map(|folder| context_files::in_folder(folder, config)) {
            let mut warnings = Vec::new();
            let text = Instructions::of_subfolder(&file, config, &mut warnings);
            reporter.warn_once(warnings).await;
            if !text.is_empty() {
                let path = shown(&file, config);
                reporter.report(Report::InstructionsFound { call, path, text }).await;
            }
        }
    }
}

fn shown(file: &Path, config: &Config) -> String {
    file.strip_prefix(&config.workspace.root).unwrap_or(file).display().to_string()
}
