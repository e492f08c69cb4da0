//! Whether a project's own files may start programs, loosen approval or redirect traffic.
//!
//! The user's answer is kept in omp's home, by the workspace's real path, with a digest of each thing that it was about.
//!
//! Invariant: trust covers content, not names. Once any of it differs, none of it counts until the user has seen it.

mod claims;
pub(crate) mod installed;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::PoisonError;

use omp_engine::UserError;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use claims::{Claim, Content, guarded_paths};

use crate::Environment;
use crate::project::Project;
use crate::settings::file;

/// What a project asks for as its files stand now, and what the user has said to that.
#[derive(Debug)]
pub struct Trust {
    pub claims: Vec<Claim>,
    answers: Answers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Also for a project that asks for nothing.
    Trusted,
    Declined,
    Unasked,
    /// It was trusted as it stood before.
    Changed,
}

/// Digests, by the claim's name.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Answers {
    trusted: BTreeMap<String, String>,
    declined: BTreeMap<String, String>,
}

impl Trust {
    pub fn of(environment: &Environment) -> Result<Self, UserError> {
        Self::with_settings(environment, environment.settings().guarded())
    }

    pub(crate) fn with_settings(
        environment: &Environment,
        guarded: &BTreeMap<String, Value>,
    ) -> Result<Self, UserError> {
        let claims = claims::find(environment, guarded)?;
        let saved = if claims.is_empty() { None } else { file::read(&path(environment))? };
        Ok(Self { claims, answers: Answers::read(&saved.unwrap_or_default()) })
    }

    /// As [`Self::of`], and also the folders of packages that came with the project, which takes git to find out.
    pub fn with_packages(environment: &Environment) -> Result<Self, UserError> {
        let mut claims = claims::find(environment, environment.settings().guarded())?;
        claims.extend(installed::claims(environment));
        let saved = file::read(&path(environment))?;
        Ok(Self { claims, answers: Answers::read(&saved.unwrap_or_default()) })
    }

    fn has_answered_yes(environment: &Environment, claim: &Claim) -> bool {
        let saved = file::read(&path(environment)).ok().flatten();
        Self { claims: Vec::new(), answers: Answers::read(&saved.unwrap_or_default()) }
            .covers(claim)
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

    pub fn covers(&self, claim: &Claim) -> bool {
        self.answers.trusted.get(&claim.name) == Some(&claim.digest)
    }

    /// Keeps the user's answer to these very claims, whatever the files have become since they were read.
    pub fn answer(&self, environment: &Environment, trusted: bool) -> Result<(), UserError> {
        file::update(&path(environment), |saved| {
            let mut answers = Answers::read(saved);
            let kept = if trusted { &mut answers.trusted } else { &mut answers.declined };
            kept.extend(self.claims.iter().map(|claim| (claim.name.clone(), claim.digest.clone())));
            Ok(format!("{:#}\n", serde_json::json!(answers)))
        })?;
        environment.reload()
    }

    /// Forgets every answer about this workspace.
    pub fn revoke(environment: &Environment) -> Result<(), UserError> {
        let path = path(environment);
        if path.exists() { file::replace(&path, "") } else { Ok(()) }
    }
}

impl Answers {
    /// A damaged record trusts nothing, so the user is asked again.
    fn read(text: &str) -> Self {
        serde_json::from_str(text).unwrap_or_default()
    }
}

fn path(environment: &Environment) -> PathBuf {
    environment.home.join("trust").join(Project::at(&environment.workspace).id() + ".json")
}

impl Environment {
    /// Whether the project's programs may start. It reads them afresh, so ask just before starting one.
    pub fn is_trusted(&self) -> bool {
        self.options.trusted || Trust::of(self).is_ok_and(|trust| trust.status() == Status::Trusted)
    }

    /// Whether the user trusted this project's hooks, and has not been asked since the project changed.
    pub(crate) fn has_lapsed_hooks(&self) -> bool {
        let answers = Answers::read(&file::read(&path(self)).ok().flatten().unwrap_or_default());
        answers.trusted.keys().any(|name| name.ends_with(claims::HOOKS))
            && Trust::of(self).map_or(true, |trust| trust.status() == Status::Changed)
    }
}

/// What to tell the user if some of the project's programs are left out for want of trust, unless they were told last time.
pub fn notice(environment: &Environment) -> Option<String> {
    let news = left_out(environment);
    let mut told = environment.trust_notice.lock().unwrap_or_else(PoisonError::into_inner);
    let before = std::mem::replace(&mut *told, news.clone());
    news.filter(|news| before.as_ref() != Some(news))
}

fn left_out(environment: &Environment) -> Option<String> {
    if environment.options.trusted {
        return None;
    }
    let trust = match Trust::of(environment) {
        Ok(trust) => trust,
        Err(error) => return Some(error.with_hint()),
    };
    let why = match trust.status() {
        Status::Trusted => return None,
        Status::Changed => "this project has changed since you trusted it",
        Status::Declined | Status::Unasked => "this project is not trusted",
    };
    // Settings that are held back have a warning of their own.
    let programs =
        trust.claims.iter().filter(|claim| matches!(claim.content, Content::Programs { .. }));
    let names: Vec<_> = programs.map(|claim| claim.name.as_str()).collect();
    (!names.is_empty()).then(|| {
        format!(
            "{why}, so nothing in `{}` is started; see `omp trust show`, then run `omp trust` or pass `--trust`",
            names.join("`, `")
        )
    })
}
