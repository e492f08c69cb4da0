//! `omp merge`: a worktree's changes, brought into the checkout that it came from.

use std::io::{IsTerminal, Write, stdout};
use std::sync::Arc;

use omp_text::figures::count;
use omp_text::sanitize;

use super::confirm::confirm;
use super::{CliResult, Globals, print, say, warn_all};
use crate::worktrees::{Proposal, find};

/// Bring a worktree's changes into your checkout, after a preview
#[derive(clap::Args)]
pub struct Merge {
    /// A worktree's name, the id of a session in it, or `last` for this project's newest
    #[arg(default_value = "last")]
    session: String,
    /// Take the worktree's last merge back
    #[arg(long)]
    undo: bool,
    /// Merge in spite of conflicts, and mark them in the files
    #[arg(long)]
    markers: bool,
    /// Print what would change as a patch, and change nothing
    #[arg(long, conflicts_with_all = ["markers", "yes"])]
    patch: bool,
    /// Do it without asking
    #[arg(short, long)]
    yes: bool,
}

impl Merge {
    pub async fn run(self, globals: Globals) -> CliResult {
        let workspace = Arc::new(globals.workspace()?);
        let worktree = find(&workspace, &self.session)?;
        let proposal = Proposal::new(&workspace, worktree, self.undo, None).await?;
        warn_all(&proposal.warnings);
        if self.patch {
            let patch = proposal.patch().await?;
            if stdout().is_terminal() {
                let masker = globals.host()?.secrets.masker();
                return print(masker.mask(&String::from_utf8_lossy(&patch)).trim_end());
            }
            return Ok(stdout().write_all(&patch)?);
        }
        if let Some(note) = proposal.why_needless() {
            say("note", &note);
            return Ok(());
        }

        print(&proposal.heading())?;
        for (verb, file) in proposal.rows() {
            print(&format!("  {verb:8}  {}", sanitize(&file)))?;
        }
        proposal.check_conflicts(self.markers)?;
        confirm(&format!("Change {}?", count(proposal.merge.changes.len(), "file")), self.yes)?;
        let (done, warning) = proposal.apply().await?;
        print(&done)?;
        warn_all(warning);
        Ok(())
    }
}
