//! `omp memory`.

use std::io::{IsTerminal, Write, stderr, stdin};

use omp_actors::memory::{Scope, commands};

use super::confirm::agrees;
use super::{CliResult, Globals, print, say, warn_all};
pub use crate::memory::Memory;
use crate::memory::{Wanted, progress_bar};
use omp_text::sanitize_lines;

impl Memory {
    pub async fn run(self, globals: Globals) -> CliResult {
        let services = globals.services()?;
        warn_all(services.host.config.settings().warnings());
        let scope = Scope::of(&services.memories);
        let said = match self.wanted() {
            Wanted::Rebuild { yes } => {
                let consented = match commands::needed_consent(&scope).await? {
                    Some(consent) if ask(&consent.question, yes)? => consent.sessions,
                    _ => Vec::new(),
                };
                commands::rebuild(&scope, consented, &show_progress).await?
            }
            Wanted::Other(action) => commands::perform(action, &scope, None).await?,
        };
        print(&said)
    }
}

fn ask(question: &str, yes: bool) -> CliResult<bool> {
    writeln!(stderr(), "{}", sanitize_lines(question))?;
    if yes {
        return Ok(true);
    }
    if !stdin().is_terminal() {
        say("note", "they are left out; `--yes` takes them in");
        return Ok(false);
    }
    Ok(agrees("Take them in?")? == Some(true))
}

/// Shows a progress bar on stderr. A terminal has one line redrawn, and anything else gets a line for each tenth.
pub fn show_progress(done: usize, total: usize) {
    let bar = progress_bar(done, total);
    if done == 0 && total == 0 {
        return;
    }
    if stderr().is_terminal() {
        let _ = write!(stderr(), "\r{bar}{}", if done == total { "\n" } else { "" });
    } else if done > 0 && done * 10 / total > (done - 1) * 10 / total {
        let _ = writeln!(stderr(), "{bar}");
    }
}
