//! Whether a project's own files may start programs, loosen approval or redirect traffic.
//!
//! The user's answer is kept in omp's home, by the workspace's real path, with a digest of each thing that it was about.
//! A worktree that omp made shares the answers of the user's own checkout.
//!
//! Invariant: trust covers content, not names. Once any of it differs, none of it counts until the user has seen it.

mod claims;
pub mod installed;
mod parts;
mod scripts;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use claims::{Claim, Content, guarded_paths};
use omp_engine::UserError;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Workspace;
use crate::project::Project;
use crate::settings::file;

/// What a project asks for as its files stand now, and what the user has said to that.
#[derive(Debug)]
pub struct Trust {
    pub claims: Vec<Claim>,
    answers: Answers,
    /// Where the answers are kept.
    file: PathBuf,
}

/// How the user's answers stand to a project's present claims.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Also for a project that asks for nothing.
    Trusted,
    Declined,
    Unasked,
    /// It was trusted as it stood before.
    Changed,
}

/// What the user has trusted and declined, as digests by the claim's name.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Answers {
    trusted: BTreeMap<String, String>,
    declined: BTreeMap<String, String>,
}

impl Trust {
    /// Reads a workspace's claims and the user's answers. `guarded` are the project's settings that count only with
    /// trust.
    pub(crate) fn of(
        workspace: &Workspace,
        guarded: &BTreeMap<String, Value>,
    ) -> Result<Self, UserError> {
        let claims = claims::find(workspace, guarded)?;
        let answers =
            if claims.is_empty() { Answers::default() } else { Answers::load(workspace)? };
        Ok(Self { claims, answers, file: path(workspace) })
    }

    /// As [`Self::of`], and also the folders of packages that came with the project, which takes git to find out.
    pub(crate) fn with_packages(
        workspace: &Workspace,
        guarded: &BTreeMap<String, Value>,
    ) -> Result<Self, UserError> {
        let mut claims = claims::find(workspace, guarded)?;
        claims.extend(installed::claims(workspace));
        Ok(Self { claims, answers: Answers::load(workspace)?, file: path(workspace) })
    }

    pub(crate) fn has_answered_yes(workspace: &Workspace, claim: &Claim) -> bool {
        Answers::load(workspace).is_ok_and(|answers| answers.trusts(claim))
    }

    pub fn status(&self) -> Status {
        let is_declined =
            |claim: &Claim| self.answers.declined.get(&claim.name) == Some(&claim.digest);
        if self.claims.iter().all(|claim| self.covers(claim)) {
            Status::Trusted
        } else if self.claims.iter().all(|claim| self.covers(claim) || is_declined(claim)) {
            Status::Declined
        } else if self.answers.trusted.is_empty() {
            Status::Unasked
        } else {
            Status::Changed
        }
    }

    /// Whether the user has trusted this claim as it stands.
    pub fn covers(&self, claim: &Claim) -> bool {
        self.answers.trusts(claim)
    }

    /// Keeps the user's answer to these very claims, whatever the files have become since they were read.
    pub(crate) fn answer(&self, trusted: bool) -> Result<(), UserError> {
        file::update(&self.file, |saved| {
            let mut answers = Answers::read(saved);
            let kept = if trusted { &mut answers.trusted } else { &mut answers.declined };
            kept.extend(self.claims.iter().map(|claim| (claim.name.clone(), claim.digest.clone())));
            Ok(format!("{:#}\n", serde_json::json!(answers)))
        })
    }

    /// Forgets every answer about this workspace.
    pub fn revoke(workspace: &Workspace) -> Result<(), UserError> {
        file::clear(&path(workspace))
    }

    /// Whether the user has trusted this workspace's hooks, as they are now or as they were.
    pub(crate) fn once_covered_hooks(workspace: &Workspace) -> bool {
        let answers = Answers::load(workspace).unwrap_or_default();
        answers.trusted.keys().any(|name| name.ends_with(claims::HOOKS))
    }

    /// A warning that names the programs which are not started for want of trust, if there are any.
    pub(crate) fn left_out(&self) -> Option<String> {
        let why = match self.status() {
            Status::Trusted => return None,
            Status::Changed => "this project has changed since you trusted it",
            Status::Declined | Status::Unasked => "this project is not trusted",
        };
        // Settings that are held back have a warning of their own.
        let programs =
            self.claims.iter().filter(|claim| matches!(claim.content, Content::Programs { .. }));
        let names: Vec<_> = programs.map(|claim| claim.name.as_str()).collect();
        (!names.is_empty()).then(|| {
            format!(
                "{why}, so nothing in `{}` is started; see `omp trust show`, then run `omp trust` or pass `--trust`",
                names.join("`, `")
            )
        })
    }
}

impl Answers {
    fn load(workspace: &Workspace) -> Result<Self, UserError> {
        Self::at(&path(workspace))
    }

    fn at(path: &Path) -> Result<Self, UserError> {
        Ok(Self::read(&file::read(path)?.unwrap_or_default()))
    }

    fn trusts(&self, claim: &Claim) -> bool {
        self.trusted.get(&claim.name) == Some(&claim.digest)
    }

    /// A damaged record trusts nothing, so the user is asked again.
    fn read(text: &str) -> Self {
        serde_json::from_str(text).unwrap_or_default()
    }
}

fn path(workspace: &Workspace) -> PathBuf {
    workspace.home.join("trust").join(Project::at(&workspace.main_root()).id() + ".json")
}
