//! The question about a project's trust, which is asked before a terminal starts a session there.

use std::io::{Write, stderr, stdin};

use omp_engine::UserError;
use omp_host::trust::{Claim, Content, Status, Trust};
use omp_host::{Host, settings};
use omp_text::{revealed, sanitize};

use crate::confirm::agrees;

/// Of one claim, in the question. `omp trust show` prints everything.
pub const MAX_LINES: usize = 40;

/// Asks about the files that the user has not seen as they stand. The terminal is still in its usual mode.
pub fn ask(host: &Host) -> Result<(), UserError> {
    if host.config.flags.trusted {
        return Ok(());
    }
    ask_about_project(host)?;
    let mut parts = host.config.trust_in_parts();
    parts.retain(Trust::is_open);
    if parts.is_empty() {
        return Ok(());
    }
    let news = "These files of Claude Code or Codex allow calls or start programs";
    decide(&parts, news, "Use them in omp too? Rules that deny or ask hold either way.", host)
}

fn ask_about_project(host: &Host) -> Result<(), UserError> {
    // Files that cannot be checked are not trusted, and the session says so.
    let Ok(trust) = host.config.trust() else {
        return Ok(());
    };
    let news = match trust.status() {
        Status::Trusted | Status::Declined => return Ok(()),
        Status::Unasked => "has files that can start programs or change omp's settings",
        Status::Changed => "has changed since you trusted it",
    };
    let news = format!("{} {news}", sanitize(&host.workspace.root.to_string_lossy()));
    decide(&[trust], &news, "Trust this project? If not, omp works without these.", host)
}

/// Shows the claims that are not trusted, and keeps the one answer to them all.
fn decide(all: &[Trust], news: &str, question: &str, host: &Host) -> Result<(), UserError> {
    let mut text = format!("{news}:\n");
    for claim in all.iter().flat_map(|it| it.claims.iter().filter(|claim| !it.covers(claim))) {
        text += &(describe(claim, host, MAX_LINES) + "\n");
    }
    let unshown = |error| UserError::new(format!("cannot ask about trust: {error}"));
    stderr().write_all(text.as_bytes()).map_err(unshown)?;
    // What was typed ahead was meant for the prompt, and must not answer this.
    let _ = rustix::termios::tcflush(stdin(), rustix::termios::QueueSelector::IFlush);
    if let Ok(Some(yes)) = agrees(&format!("\n{question}")) {
        all.iter().try_for_each(|trust| host.config.answer_trust(trust, yes))?;
    }
    Ok(())
}

/// What a claim asks for, in at most `max_lines` lines.
pub fn describe(claim: &Claim, host: &Host, max_lines: usize) -> String {
    let mut lines = Vec::new();
    match &claim.content {
        Content::Setting(value) => lines.push(format!("  {}: {value}", claim.name)),
        Content::OtherAgents(value) => {
            lines.push(format!("  {}", claim.name));
            let listed = value.as_array().into_iter().flatten().map(|rule| format!("    | {rule}"));
            let named = value.as_object().into_iter().flatten();
            lines.extend(listed.chain(named.map(|(name, it)| format!("    | {name}: {it}"))));
        }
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
