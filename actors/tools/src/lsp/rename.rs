//! A server's edits for a rename, as a change like any other.

use std::collections::BTreeMap;
use std::path::Path;

use omp_engine::approval::{ToolApprovalDecision, ToolTier};
use omp_host::Config;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::listing;
use crate::ToolError;
use crate::approval::judge_writes;
use crate::files::Changer;
use crate::files::change::{FileLoader, Plan, Step, cannot_change};
use crate::language_servers::path_of;
use crate::language_servers::protocol::{TextEdit, edits_by_file, renamed};

/// The edits with which a server would rename a symbol.
#[derive(Serialize, Deserialize)]
pub struct Rename {
    old_name: String,
    /// By the file's name, from the working folder.
    files: BTreeMap<String, Vec<TextEdit>>,
}

impl Rename {
    /// Reads a server's answer. Of the files outside the workspace, it may change only the one that was `named`: a
    /// server also knows the libraries.
    pub fn new(
        answer: &Value,
        old_name: &str,
        named: &Path,
        config: &Config,
    ) -> Result<Self, ToolError> {
        let edits = edits_by_file(answer).ok_or_else(|| {
            ToolError::new("This rename would also move or make files, so nothing was changed.")
        })?;
        if edits.values().all(Vec::is_empty) {
            return Err(ToolError::new(format!("The server cannot rename `{old_name}` there.")));
        }
        let admit = |(uri, edits): (String, _)| {
            let name = listing::name(&uri, &config.workspace.cwd);
            let path = path_of(&uri).ok_or_else(|| cannot_change(&name, "it is not a file"))?;
            let decision = judge_writes([&*path], config);
            if path != named && (decision.tier > ToolTier::Write || decision.overrides) {
                return Err(cannot_change(&name, decision.reason.unwrap_or_default()));
            }
            Ok((name, edits))
        };
        let files = edits.into_iter().map(admit).collect::<Result<_, _>>();
        Ok(Self { old_name: old_name.into(), files: files.map_err(nothing_renamed)? })
    }

    pub fn judge(&self, changer: &Changer) -> ToolApprovalDecision {
        let decision = changer.judge(self.files.keys());
        ToolApprovalDecision { unmasks: false, ..decision }
    }

    fn step(&self, name: &str, edits: &[TextEdit], loader: &FileLoader) -> Result<Step, ToolError> {
        let (target, knowledge) = loader.open(name)?;
        let text = str::from_utf8(target.document.text())
            .map_err(|_| cannot_change(name, "it is not UTF-8"))?;
        let text = renamed(text, &self.old_name, edits.into()).filter(|_| target.exists);
        let text = text
            .ok_or_else(|| cannot_change(name, "the server's edits do not fit it as it is now"))?;
        let after = target.document.save(text.into_bytes());
        Ok(Step::in_place(target, knowledge, after))
    }
}

impl Plan for Rename {
    fn steps(&self, loader: &FileLoader) -> Result<Vec<Step>, ToolError> {
        let steps: Result<_, _> =
            self.files.iter().map(|(name, edits)| self.step(name, edits, loader)).collect();
        steps.map_err(nothing_renamed)
    }
}

fn nothing_renamed(error: ToolError) -> ToolError {
    ToolError::new(format!("Nothing was renamed. {}", error.text))
}
