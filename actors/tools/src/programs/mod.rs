//! What hooks and custom tools share: each is a program in any language, with a manifest, that reads JSON and answers
//! in JSON. `docs/extending.md` is the specification.
//!
//! Invariants: a project's program starts only if the project is trusted at that moment. Each run is bounded in time
//! and in output. Nothing is guessed: a key or an answer that is not understood is an error, since a guard that is
//! silently misread guards nothing.

pub(crate) mod fields;
pub(crate) mod manifests;
mod run;

pub use fields::Launch;
use omp_host::{Config, Secrets};
pub use run::Ended;

/// Finds and runs the programs of one session.
#[derive(Clone)]
pub struct Programs {
    /// Says where the programs run.
    pub config: Config,
    pub is_subagent: bool,
    pub secrets: Secrets,
}

impl Programs {
    /// Says which programs there are, and whether they are trusted. A subagent's worktree has no say in that: it lacks
    /// ignored files, and the subagent can change it.
    pub(crate) fn source(&self) -> &Config {
        self.config.original()
    }
}
