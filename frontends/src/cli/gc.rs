//! `omp gc`: says what could be deleted, and deletes it if told to.

use std::io::{IsTerminal, Write, stdin, stdout};
use std::time::Duration;

use omp_host::Workspace;

use super::confirm::confirm;
use super::{CliResult, Globals, say};
use crate::archive::{self, Chore};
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
        let chores = archive::chores(&workspace, age)?;
        if chores.is_empty() {
            say("note", "there is nothing to clear up");
            return Ok(());
        }
        for chore in &chores {
            let room = size(chore.bytes(&workspace));
            writeln!(stdout(), "{room:>10}  {}", sanitize(&describe(chore, &workspace)))?;
        }
        if !self.yes && !stdin().is_terminal() {
            say("note", "nothing was deleted; add `--yes` to go ahead");
            return Ok(());
        }
        confirm("Go ahead?", self.yes)?;
        // Sessions may have gone on while the question waited, and need snapshots that they did not need then.
        let previewed: Vec<_> = chores.iter().map(|chore| chore.folder(&workspace)).collect();
        let mut chores = archive::chores(&workspace, age)?;
        chores.retain(|chore| previewed.contains(&chore.folder(&workspace)));
        let (mut freed, mut failures) = (0, Vec::new());
        for chore in &chores {
            let before = chore.bytes(&workspace);
            // A store that is in use does not keep the others from being cleared up. A session that
            // stays needs its snapshots, though.
            match (chore.run(&workspace), chore) {
                (Err(error), Chore::DeleteSession(_)) => return Err(error.hint(LATER).into()),
                (done, _) => failures.extend(done.err()),
            }
            freed += before.saturating_sub(chore.bytes(&workspace));
        }
        writeln!(stdout(), "Freed {}.", size(freed))?;
        let Some(last) = failures.pop() else { return Ok(()) };
        failures.iter().for_each(|failure| say("error", &failure.message));
        Err(last.hint(LATER).into())
    }
}

fn describe(chore: &Chore, workspace: &Workspace) -> String {
    let folder = chore.folder(workspace);
    let name = folder.strip_prefix(&workspace.home).unwrap_or(&folder).display();
    match chore {
        Chore::DeleteSession(it) => format!("delete session {}: {}", it.short_id, it.meta.title),
        Chore::DeleteLeftover(_) => format!("delete {name}, which a killed omp left"),
        Chore::DeleteSnapshots(..) => format!("delete {name}, which no session needs"),
        Chore::PruneSnapshots(..) => format!("shrink {name} to what sessions need"),
    }
}
