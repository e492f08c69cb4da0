//! A shell line as the rules outside `bash.patterns` see it: its commands, and the files that it names.

use std::path::{Path, PathBuf};

use super::trace::{self, Trace};
use super::{Patterns, Search, Shell, destruction, file_tools, searches};
use crate::approval::Policy;

/// A line that has been traced once, to be asked several questions.
pub struct Line {
    text: String,
    trace: Trace,
}

impl Line {
    /// Traces a line that starts in `folder`, an absolute path.
    pub fn new(text: &str, folder: &Path, shell: &dyn Shell) -> Self {
        Self { text: text.into(), trace: trace::of(text, folder, shell) }
    }

    /// What the patterns say of the line, and why. `source` is what the reason calls them.
    pub fn ruling(&self, patterns: &Patterns, source: &str) -> Option<(Policy, String)> {
        patterns.rule_on(&self.text, &self.trace, source)
    }

    /// The existing files and folders that its words and its `<` name.
    pub fn named(&self, shell: &dyn Shell) -> Vec<PathBuf> {
        destruction::named(&self.trace, shell)
    }

    /// Its recursive searches, which read files that it does not name.
    pub fn searches(&self, shell: &dyn Shell) -> Vec<Search> {
        self.trace
            .invocations
            .iter()
            .filter_map(|run| searches::of(run, &self.trace, shell))
            .collect()
    }

    /// The paths that it can be seen to change, whether or not they exist.
    pub fn written(&self, shell: &dyn Shell) -> Vec<PathBuf> {
        let destroyed = destruction::of(&self.trace, &Patterns::default(), shell).destroys;
        self.trace.invocations.iter().flat_map(file_tools::written).chain(destroyed).collect()
    }
}
