//! `omp gc`: says what could be deleted, and deletes it if told to.

use std::io::{IsTerminal, Write, stdin, stdout};
use std::time::Duration;

use omp_host::Workspace;

use super::confirm::confirm;
use super::{CliResult, Globals, say};
use crate::archive::{self, Cleanup};
use omp_text::figures::size;
use omp_text::sanitize;

const DAY: Duration = Duration::from_secs(86_400);
const LATER: &str = "run `omp gc` again later";

/// Delete the snapshots of files that no session needs, after a preview
#[derive(clap::Args)]
pub struct Gc {
    /// Also delete the sessions that have not been used for this many days
    #[arg(long, value_name = "DAYS")]
    older_than: Option<u32>,
    /// Do it without asking
    #[arg(short, long)]
    yes: bool,
}

impl Gc {
    pub async fn run(self, globals: Globals) -> CliResult {
        let workspace = globals.workspace()?;
        let age = self.older_than.map(|days| DAY * days);
        let cleanups = archive::cleanups(&workspace, age)?;
        if cleanups.is_empty() {
            say("note", "there is nothing to clear up");
            return Ok(());
        }
        for cleanup in &cleanups {
            let room = size(cleanup.bytes(&workspace));
            writeln!(stdout(), "{room:>10}  {}", sanitize(&describe(cleanup, &workspace)))?;
        }
        if !self.yes && !stdin().is_terminal() {
            say("note", "nothing was deleted; add `--yes` to go ahead");
            return Ok(());
        }
        confirm("Go ahead?", self.yes)?;
        // Sessions may have gone on while the question waited, and need snapshots that they did not need then.
        let previewed: Vec<_> = cleanups.iter().map(|cleanup| cleanup.folder(&workspace)).collect();
        let mut cleanups = archive::cleanups(&workspace, age)?;
        cleanups.retain(|cleanup| previewed.contains(&cleanup.folder(&workspace)));
        let (mut freed, mut failures) = (0, Vec::new());
        for cleanup in &cleanups {
            let before = cleanup.bytes(&workspace);
            // A store that is in use does not keep the others from being cleared up. A session that
            // stays needs its snapshots, though.
            match (cleanup.run(&workspace), cleanup) {
                (Err(error), Cleanup::DeleteSession(_)) => return Err(error.hint(LATER).into()),
                (done, _) => failures.extend(done.err()),
            }
            freed += before.saturating_sub(cleanup.bytes(&workspace));
        }
        writeln!(stdout(), "Freed {}.", size(freed))?;
        let Some(last) = failures.pop() else { return Ok(()) };
        for failure in failures.iter() {
            say("error", &failure.message);
        }
        Err(last.hint(LATER).into())
    }
}

fn describe(cleanup: &Cleanup, workspace: &Workspace) -> String {
    let folder = cleanup.folder(workspace);
    let name = folder.strip_prefix(&workspace.home).unwrap_or(&folder).display();
    match cleanup {
        Cleanup::DeleteSession(it) => format!("delete session {}: {}", it.short_id, it.meta.title),
        Cleanup::DeleteLeftover(_) => format!("delete {name}, which a killed omp left"),
        Cleanup::DeleteSnapshots(..) => format!("delete {name}, which no session needs"),
        Cleanup::PruneSnapshots(..) => format!("shrink {name} to what sessions need"),
    }
}
