//! `omp trust`, and the question that a terminal session asks before it starts.

use std::io::{Write, stderr, stdin, stdout};

use omp_actors::approval::standing;
use omp_host::trust::{self, Claim, Content, Status};
use omp_host::{Host, settings};

use super::confirm::agrees;
use super::{CliResult, Globals};
use omp_text::{revealed, sanitize};

/// Of one claim, in the question. `omp trust show` prints everything.
const MAX_LINES: usize = 40;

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
    /// Take back the trust, and every "always" answer in this project
    Revoke,
}

impl Trust {
    pub async fn run(self, globals: Globals) -> CliResult {
        let host = globals.host()?;
        let folder = sanitize(&host.workspace.root.to_string_lossy()).into_owned();
        let mut out = stdout().lock();
        if let Some(Action::Revoke) = self.action {
            trust::Trust::revoke(&host.workspace)?;
            standing::clear(&host.workspace)?;
            return Ok(writeln!(out, "{folder} is not trusted, and has no standing rules.")?);
        }
        let trust = host.config.trust_with_packages()?;
        let shows = matches!(self.action, Some(Action::Show));
        let verdict = match trust.status() {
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
        for claim in &trust.claims {
            let max_lines = if shows { usize::MAX } else { MAX_LINES };
            writeln!(out, "{}", describe(claim, &host, max_lines))?;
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

/// Asks about a project whose files the user has not seen as they stand. The terminal is still in its usual mode.
pub fn ask(host: &Host) -> CliResult {
    // Files that cannot be checked are not trusted, and the session says so.
    let Some(trust) = (!host.config.flags.trusted).then(|| host.config.trust().ok()).flatten()
    else {
        return Ok(());
    };
    let news = match trust.status() {
        Status::Trusted | Status::Declined => return Ok(()),
        Status::Unasked => "has files that can start programs or change omp's settings",
        Status::Changed => "has changed since you trusted it",
    };
    let mut out = stderr().lock();
    writeln!(out, "{} {news}:", sanitize(&host.workspace.root.to_string_lossy()))?;
    for claim in trust.claims.iter().filter(|claim| !trust.covers(claim)) {
        writeln!(out, "{}", describe(claim, host, MAX_LINES))?;
    }
    // What was typed ahead was meant for the prompt, and must not answer this.
    let _ = rustix::termios::tcflush(stdin(), rustix::termios::QueueSelector::IFlush);
    if let Ok(Some(yes)) = agrees("\nTrust this project? If not, omp works without these.") {
        host.config.answer_trust(&trust, yes)?;
    }
    Ok(())
}

fn describe(claim: &Claim, host: &Host, max_lines: usize) -> String {
    let mut lines = Vec::new();
    match &claim.content {
        Content::Setting(value) => lines.push(format!("  {}: {value}", claim.name)),
        Content::Packages => {
            lines.push(format!("  {} (programs for cells and language servers)", claim.name));
        }
        Content::Programs { kind, files } => {
            lines.push(format!("  {} ({kind})", claim.name));
            for file in files {
                let name = file.strip_prefix(&host.workspace.root).unwrap_or(file);
                if *name != *claim.name {
                    lines.push(format!("    {}", sanitize(&name.to_string_lossy())));
                }
                let text = settings::file::read(file).ok().flatten();
                let code = text.as_deref().unwrap_or("(not text)").lines();
                let code = code.filter(|line| !line.trim().is_empty());
                lines.extend(code.map(|line| format!("    | {line}")));
            }
        }
    }
    if lines.len() > max_lines {
        let more = lines.drain(max_lines..).count();
        lines.push(format!("    … and {more} more lines, which `omp trust show` prints"));
    }
    let mut text = format!("\n{}", lines.join("\n"));
    host.secrets.masker().mask_command(&mut text);
    revealed(&text)
}
