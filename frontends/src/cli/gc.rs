//! `omp gc`: says what could be deleted, and deletes it if told to.

use std::io::{IsTerminal, Write, stdin, stdout};
use std::time::Duration;

use omp_actors::Environment;
use omp_actors::archive::{self, Chore};

use super::confirm::confirm;
use super::{CliResult, Globals, say};
use crate::figures::size;
use crate::terminal::text::harmless;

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
        let environment = globals.folders()?;
        let age = self.older_than.map(|days| DAY * days);
        let chores = archive::chores(&environment, age)?;
        if chores.is_empty() {
            say("note", "there is nothing to clear up");
            return Ok(());
        }
        for chore in &chores {
            let room = size(chore.bytes(&environment));
            writeln!(stdout(), "{room:>10}  {}", harmless(&describe(chore, &environment)))?;
        }
        if !self.yes && !stdin().is_terminal() {
            say("note", "nothing was deleted; add `--yes` to go ahead");
            return Ok(());
        }
        confirm("Go ahead?", self.yes)?;
        // Sessions may have gone on while the question waited, and need snapshots that they did not need then.
        let previewed: Vec<_> = chores.iter().map(|chore| chore.folder(&environment)).collect();
        let mut chores = archive::chores(&environment, age)?;
        chores.retain(|chore| previewed.contains(&chore.folder(&environment)));
        let (mut freed, mut failures) = (0, Vec::new());
        for chore in &chores {
            let before = chore.bytes(&environment);
            // A store that is in use does not keep the others from being cleared up. A session that
            // stays needs its snapshots, though.
            match (chore.run(&environment), chore) {
                (Err(error), Chore::DeleteSession(_)) => return Err(error.hint(LATER).into()),
                (done, _) => failures.extend(done.err()),
            }
            freed += before.saturating_sub(chore.bytes(&environment));
        }
        writeln!(stdout(), "Freed {}.", size(freed))?;
        let Some(last) = failures.pop() else { return Ok(()) };
        failures.iter().for_each(|failure| say("error", &failure.message));
        Err(last.hint(LATER).into())
    }
}

fn describe(chore: &Chore, environment: &Environment) -> String {
    let folder = chore.folder(environment);
    let name = folder.strip_prefix(&environment.home).unwrap_or(&folder).display();
    match chore {
        Chore::DeleteSession(it) => format!("delete session {}: {}", it.short_id, it.meta.title),
        Chore::DeleteLeftover(_) => format!("delete {name}, which a killed omp left"),
        Chore::DeleteSnapshots(..) => format!("delete {name}, which no session needs"),
        Chore::PruneSnapshots(..) => format!("shrink {name} to what sessions need"),
    }
}
