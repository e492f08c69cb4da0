//! `omp replay` on a terminal: the scrubber, and then what was chosen in it.

use std::sync::Arc;

use omp_actors::session::{self, Opening, Services};
use omp_engine::Seq;
use omp_engine::request::Undo;
use omp_engine::undo::Restored;
use omp_store::SessionFolder;

use super::run::Run;
use super::{CliResult, Globals, say, warn_all};
use crate::terminal::Launcher;
use crate::terminal::app::look;
use crate::terminal::scrubber::{self, Purpose};
use omp_text::figures::extent;

pub async fn run(
    globals: Globals,
    services: Arc<Services>,
    folder: SessionFolder,
    at: Option<Seq>,
) -> CliResult {
    let look = look(&services.host, 0);
    let chosen =
        scrubber::run(services.host.workspace.clone(), folder.clone(), at, Purpose::Replay, look);
    let Some(mut choice) = chosen.await? else { return Ok(()) };
    if let Some(undo) = choice.files.take() {
        restore(&globals, &folder, undo).await?;
    }
    let Some(then) = &choice.then else { return Ok(()) };
    let fork = session::fork(&services, &folder, Some(then.seq))?;
    say("note", &format!("forked session {} after event {}", folder.id(), fork.at));
    Run::resuming(fork.folder.id().to_owned(), choice.fork_draft().to_owned()).run(globals).await
}

/// The session that made the changes gets the record of it, whoever owns it.
async fn restore(globals: &Globals, folder: &SessionFolder, undo: Undo) -> CliResult {
    let services = globals.in_folder_of(folder)?.services()?;
    let mut link = Launcher::new(services).open(Opening::Resume(folder.clone())).await?;
    let restored = link.peer.ask(undo).await;
    let closed = link.leave(false, |_| {}).await;
    let Restored { extent: restored, failures } = restored?;
    for failure in failures.iter() {
        say("warning", failure);
    }
    if !restored.is_empty() {
        let id = folder.id();
        say("note", &format!("put back {}; `omp undo {id}` takes that back", extent(restored)));
    }
    warn_all(closed?.warnings);
    Ok(())
}
