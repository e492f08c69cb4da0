//! A server's edits for a rename, as a change like any other.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use omp_engine::approval::ToolTier;
use omp_engine::lsp::{TextEdit, edits_by_file, renamed};
use serde_json::Value;

use super::listing;
use crate::approval::judge_writes;
use crate::lsp::path_of;
use crate::tools::ToolError;
use crate::tools::change::cannot_change;
use crate::tools::changer::{Desk, Plan, Step};

pub struct Rename {
    old_name: String,
    /// The file that the gate judged. It could not know of the others.
    judged: PathBuf,
    edits: BTreeMap<String, Vec<TextEdit>>,
}

impl Rename {
    pub fn new(answer: &Value, old_name: &str, judged: &Path) -> Result<Self, ToolError> {
        match edits_by_file(answer) {
            None => Err(ToolError::new(
                "This rename would also move or make files, so nothing was changed.",
            )),
            Some(edits) if edits.values().all(Vec::is_empty) => {
                Err(ToolError::new(format!("The server cannot rename `{old_name}` there.")))
            }
            Some(edits) => Ok(Self { old_name: old_name.into(), judged: judged.into(), edits }),
        }
    }

    fn step(&self, uri: &str, edits: &[TextEdit], desk: &Desk) -> Result<Step, ToolError> {
        let name = listing::name(uri, &desk.environment.cwd);
        let path = path_of(uri).ok_or_else(|| cannot_change(&name, "it is not a file"))?;
        let decision = judge_writes([&*path], desk.environment);
        if path != self.judged && (decision.tier > ToolTier::Write || decision.overrides) {
            return Err(cannot_change(&name, decision.reason.unwrap_or_default()));
        }
        let (target, knowledge) = desk.open(&name)?;
        let text = str::from_utf8(target.document.text())
            .map_err(|_| cannot_change(&name, "it is not UTF-8"))?;
        let text = renamed(text, &self.old_name, edits.into()).filter(|_| target.bytes.is_some());
        let text = text
            .ok_or_else(|| cannot_change(&name, "the server's edits do not fit it as it is now"))?;
        Ok(Step {
            after: Some(target.document.save(text.as_bytes())),
            target,
            knowledge,
            destination: None,
        })
    }
}

impl Plan for Rename {
    fn steps(&self, desk: &Desk) -> Result<Vec<Step>, ToolError> {
        let steps: Result<_, _> =
            self.edits.iter().map(|(uri, edits)| self.step(uri, edits, desk)).collect();
        steps.map_err(|error| ToolError::new(format!("Nothing was renamed. {}", error.text)))
    }
}
