//! `omp trust`.

use std::io::{Write, stdout};

use omp_actors::approval::standing;
use omp_host::trust::{self, Status};

use super::{CliResult, Globals};
use crate::trust_question::{MAX_LINES, describe};
use omp_text::{revealed, sanitize};

/// Let this project's files start programs and change any setting
#[derive(clap::Args)]
pub struct Trust {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Trust the project as its files stand now (the default)
    Grant,
    /// Print what the project asks for, and what you have allowed in it
    Show,
    /// Take back the trust, also in other agents' files, and every "always" answer in this project
    Revoke,
}

impl Trust {
    pub async fn run(self, globals: Globals) -> CliResult {
        let host = globals.host()?;
        let folder = sanitize(&host.workspace.root.to_string_lossy()).into_owned();
        let mut out = stdout().lock();
        if let Some(Action::Revoke) = self.action {
            trust::Trust::revoke(&host.workspace)?;
            trust::Trust::revoke_users(&host.workspace)?;
            standing::clear(&host.workspace)?;
            return Ok(writeln!(out, "{folder} is not trusted, and has no standing rules.")?);
        }
        let trust = host.config.trust_with_packages()?;
        let shows = matches!(self.action, Some(Action::Show));
        let parts = host.config.trust_in_parts();
        let verdict = match trust.status() {
            _ if trust.claims.is_empty() && !parts.is_empty() => {
                "has nothing of omp's that needs trust."
            }
            _ if trust.claims.is_empty() => "has nothing that needs trust.",
            _ if !shows => {
                host.config.answer_trust(&trust, true)?;
                "is now trusted, until any of this changes:"
            }
            Status::Trusted => "is trusted, until any of this changes:",
            Status::Changed => "has changed since you trusted it. It asks for:",
            Status::Declined | Status::Unasked => "is not trusted. It asks for:",
        };
        writeln!(out, "{folder} {verdict}")?;
        let max_lines = if shows { usize::MAX } else { MAX_LINES };
        for claim in &trust.claims {
            writeln!(out, "{}", describe(claim, &host, max_lines))?;
        }
        for part in &parts {
            if !shows {
                host.config.answer_trust(part, true)?;
            }
            for claim in &part.claims {
                let verdict = if !shows || part.covers(claim) {
                    "Trusted, until it changes"
                } else {
                    "Not trusted"
                };
                writeln!(out, "\n{verdict}:{}", describe(claim, &host, max_lines))?;
            }
        }
        let rules = if shows { standing::rules(&host.workspace)? } else { Vec::new() };
        if !rules.is_empty() {
            let path = standing::path(&host.workspace);
            writeln!(
                out,
                "\nAlways allowed here ({}):\n  {}",
                path.display(),
                revealed(&rules.join("\n  "))
            )?;
        }
        Ok(())
    }
}
