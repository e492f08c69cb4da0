//! The instructions that follow the first call to touch what they are about: those of the folders that the system prompt
//! does not cover, and rules with `paths`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use omp_engine::approval::paths::normalized;
use omp_engine::{CallId, Report};
use omp_host::Config;
use parking_lot::Mutex;

use super::context_files;
use super::gather::{Instructions, applies_always};
use crate::Reporter;
use crate::skills::{Definition, Library};
use crate::snapshots::coverage::DEPENDENCY_FOLDERS;

type RuleWithPaths = (Vec<GlobMatcher>, Definition);

/// What has been touched since the turn began or the conversation was compacted.
#[derive(Default)]
pub struct Subfolders {
    looked_into: Mutex<HashSet<PathBuf>>,
    /// The rules whose `paths` no call has touched yet. They are read at the first call.
    waiting: Mutex<Option<Vec<RuleWithPaths>>>,
}

impl Subfolders {
    pub fn forget(&self) {
        self.looked_into.lock().clear();
        self.waiting.lock().take();
    }

    /// Reports the instructions of each folder on the way to these paths, and the rules about them. The session drops
    /// those that the model has.
    pub async fn touch(
        &self,
        paths: Vec<PathBuf>,
        call: CallId,
        config: &Config,
        reporter: &Reporter,
    ) {
        let workspace = &config.workspace;
        let (mut folders, mut rules) = (Vec::new(), Vec::new());
        for path in paths.iter().map(|path| normalized(path)) {
            let Ok(within) = path.strip_prefix(&workspace.root) else { continue };
            let mut waiting = self.waiting.lock();
            let waiting = waiting.get_or_insert_with(|| rules_with_paths(config));
            let due =
                waiting.extract_if(.., |(globs, _)| globs.iter().any(|it| it.is_match(within)));
            rules.extend(due.map(|(_, rule)| rule));
            // What a dependency says was not written for this project.
            let is_own = |name: &&std::ffi::OsStr| {
                DEPENDENCY_FOLDERS.iter().chain(&[".git", ".claude", ".omp"]).all(|it| name != it)
            };
            let mut folder = workspace.root.clone();
            for name in within.iter().take_while(is_own) {
                folder.push(name);
                if !workspace.cwd.starts_with(&folder)
                    && self.looked_into.lock().insert(folder.clone())
                {
                    folders.push(folder.clone());
                }
            }
        }
        let (mut found, mut warnings) = (Vec::new(), Vec::new());
        for file in folders.iter().flat_map(|folder| context_files::in_folder(folder, config)) {
            found.push((
                shown(&file, config),
                Instructions::of_subfolder(&file, config, &mut warnings),
            ));
        }
        for rule in &rules {
            found.push((
                shown(&rule.path, config),
                Instructions::of_rule(rule, config, &mut warnings),
            ));
        }
        if !warnings.is_empty() {
            reporter.warn_once(warnings).await;
        }
        for (path, text) in found.into_iter().filter(|(_, text)| !text.is_empty()) {
            reporter.report(Report::InstructionsFound { call, path, text }).await;
        }
    }
}

/// Their globs count from the workspace's root. A rule with a `condition` waits for that instead.
fn rules_with_paths(config: &Config) -> Vec<RuleWithPaths> {
    let compiled = |glob: &String| {
        let glob = glob.trim_start_matches("./").trim_start_matches('/');
        let glob = if glob.ends_with('/') { format!("{glob}**") } else { glob.into() };
        // As in `.gitignore`, a lone name counts at any depth.
        let glob = if glob.contains('/') { glob } else { format!("**/{glob}") };
        Some(GlobBuilder::new(&glob).literal_separator(true).build().ok()?.compile_matcher())
    };
    let rules = Library::of_rules(config).found.into_values();
    rules
        .filter(|rule| !applies_always(rule) && rule.document.get("condition").is_none())
        .filter_map(|rule| {
            Some((rule.document.list("paths")?.iter().filter_map(compiled).collect(), rule))
        })
        .collect()
}

fn shown(file: &Path, config: &Config) -> String {
    file.strip_prefix(&config.workspace.root).unwrap_or(file).display().to_string()
}
