//! `omp replay` on a terminal: the scrubber, and then what was chosen in it.

use std::sync::Arc;

use omp_actors::session::Services;
use omp_actors::session::{self, Opening};
use omp_engine::Seq;
use omp_store::SessionFolder;
use omp_tools::snapshots::{Plan, Restored};

use super::run::Run;
use super::{CliResult, Globals, say};
use crate::figures::extent;
use crate::terminal::Link;
use crate::terminal::app::look;
use crate::terminal::scrubber::{self, Purpose};

pub async fn run(
    globals: Globals,
    services: Arc<Services>,
    folder: SessionFolder,
    at: Option<Seq>,
) -> CliResult {
    let look = look(&services, 0);
    let chosen = scrubber::run(services.clone(), folder.clone(), at, Purpose::Replay, look);
    let Some(mut choice) = chosen.await? else { return Ok(()) };
    if let Some(plan) = choice.files.take() {
        restore(&globals, &folder, plan).await?;
    }
    let Some(then) = &choice.then else { return Ok(()) };
    let fork = session::fork(&services, &folder, Some(then.seq))?;
    say("note", &format!("forked session {} after event {}", folder.id(), fork.at));
    Run::resuming(fork.folder.id().to_owned(), choice.fork_draft().to_owned()).run(globals).await
}

/// The session that made the changes gets the record of it, whoever owns it.
async fn restore(globals: &Globals, folder: &SessionFolder, plan: Plan) -> CliResult {
    let services = globals.in_folder_of(folder).services()?;
    let link = Link::open(services.clone(), Opening::Resume(folder.clone())).await?;
    let restored = async {
        let Restored { extent: restored, command, failures } = plan.apply(&services.host)?;
        failures.iter().for_each(|failure| say("warning", failure));
        let Some(command) = command else { return Ok(()) };
        let id = folder.id();
        say("note", &format!("put back {}; `omp undo {id}` takes that back", extent(restored)));
        link.peer.send(command).await
    };
    let restored = restored.await;
    Ok(restored.and(link.peer.close().await)?)
}
