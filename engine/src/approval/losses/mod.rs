//! What a call would destroy: the part that is saved before it runs, and the part that cannot be, which is asked about.
//!
//! A tool names its [`Target`]s. A [`Survey`] looks them up within fixed bounds, and leaves out what [`worth`] finds
//! disposable.

mod code;
mod survey;
pub mod worth;

use std::path::{Path, PathBuf};

pub use code::judge_code;
pub(super) use code::literal_targets;
use globset::{GlobBuilder, GlobMatcher};
pub(super) use survey::Survey;

use super::ToolApprovalDecision;
use super::paths::Places;

/// `decision` with what must be saved of `targets`, and a loss for each that cannot be.
pub(super) fn with_destruction(
    mut decision: ToolApprovalDecision,
    targets: &[Target],
    places: &dyn Places,
) -> ToolApprovalDecision {
    let mut survey = Survey::new(places);
    for target in targets {
        if let Some(reason) = survey.add(target) {
            decision.losses.push(Loss::new(reason, &target.path.to_string_lossy()));
        }
    }
    ToolApprovalDecision { destroys: survey.finish(), ..decision }
}

/// Something that a call would destroy, and that undo could not bring back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    /// Shown in the question.
    pub reason: String,
    /// What a standing rule must name to accept the loss. No rule that was given for another reason has such a scope.
    pub scope: String,
}

impl Loss {
    /// `subject` is the command or the path that a standing rule would accept it for.
    pub(super) fn new(reason: String, subject: &str) -> Self {
        Self { reason, scope: format!("without undo: {subject}") }
    }
}

/// An absolute path, which need not exist, and what a call does to it.
#[derive(Clone, Debug)]
pub(super) struct Target {
    pub path: PathBuf,
    pub action: Action,
}

/// What a call does to a path.
#[derive(Clone, Debug)]
pub(super) enum Action {
    /// Deletes or replaces a file, an empty folder or a link, but not what the link leads to.
    Unlink,
    /// Deletes a file, a link, or a folder with its contents.
    RemoveTree(Spared),
    /// Writes over a file, through links.
    Overwrite,
    /// Adds to a file, through links. Nothing is lost.
    Append,
    /// Takes a file or a folder elsewhere. Nothing is lost.
    Move,
}

impl Action {
    pub fn remove_all() -> Self {
        Self::RemoveTree(Spared::default())
    }

    pub fn on(&self, path: impl Into<PathBuf>) -> Target {
        Target { path: path.into(), action: self.clone() }
    }
}

/// What a command leaves in a folder that it empties.
#[derive(Clone, Debug, Default)]
pub(super) struct Spared {
    pub names: Vec<Wildcard>,
    /// Every folder that is a repository of its own stays.
    pub repositories: bool,
}

impl Spared {
    fn has_name(&self, name: impl AsRef<Path>) -> bool {
        self.names.iter().any(|pattern| pattern.matches(&name))
    }
}

/// A shell pattern, in which `*` also matches a slash. A malformed one matches nothing.
#[derive(Clone, Debug)]
pub(super) struct Wildcard(Option<GlobMatcher>);

impl Wildcard {
    pub fn new(pattern: &str, ignore_case: bool) -> Self {
        let glob = GlobBuilder::new(pattern).case_insensitive(ignore_case).build();
        Self(glob.ok().map(|glob| glob.compile_matcher()))
    }

    pub fn matches(&self, text: impl AsRef<Path>) -> bool {
        self.0.as_ref().is_some_and(|matcher| matcher.is_match(text))
    }
}
