//! A new session that begins as a copy of another, and owes it nothing afterwards.

use std::{fs, io};

use omp_engine::{Event, Seq, UserError, rules};
use omp_host::now;
use omp_store::{Cause, Damage, Draft, SessionFolder};
use omp_tools::tool::artifact;

use super::Services;

/// A session that [`fork`] has made.
pub struct Fork {
    pub folder: SessionFolder,
    /// The last event that it has from its parent.
    pub at: Seq,
    /// Why that is not the parent's last.
    pub damage: Option<Damage>,
}

/// Forks after the event `at` or, without one, after the last that can be read. It blocks, and only reads `parent`.
pub fn fork(
    services: &Services,
    parent: &SessionFolder,
    at: Option<Seq>,
) -> Result<Fork, UserError> {
    let store = services.host.workspace.store();
    let mut draft = store.draft(&uuid::Uuid::now_v7().to_string())?;
    let (at, damage) = copy_log(services, parent, &mut draft, at)?;
    let draft = draft.finish()?;
    link_artifacts(parent, &draft, at).map_err(|error| draft.cannot_write(&error))?;
    Ok(Fork { folder: store.publish(&draft)?, at, damage })
}

fn copy_log(
    services: &Services,
    parent: &SessionFolder,
    fork: &mut Draft,
    at: Option<Seq>,
) -> Result<(Seq, Option<Damage>), UserError> {
    let mut damage = None;
    for record in omp_replay::Playback::new(parent, at) {
        let Ok(record) = record.map_err(|found| damage = Some(found)) else { break };
        fork.push(record)?;
    }
    let mut state = fork.state().clone();
    let last = state.seq;
    match (damage.clone(), at) {
        (Some(damage @ Damage { cause: Cause::NewerFormat { .. }, .. }), _)
        | (Some(damage @ Damage { seq: ..2, .. }), _)
        | (Some(damage), Some(_)) => return Err(damage.into()),
        _ if last < at.unwrap_or(1) => {
            return Err(omp_replay::no_such_event(parent, at.unwrap_or(1), last));
        }
        _ => {}
    }
    let imported = parent.is_temporary().then(|| Event::SessionImported { id: state.id.clone() });
    let events = imported.into_iter().chain(rules::fork(&state, fork.folder().id())).collect();
    let closing = rules::advance(&mut state, events, now(), services).records;
    closing.into_iter().try_for_each(|record| fork.push(record))?;
    Ok((last, damage))
}

/// Links the parent's artifacts into the fork. A link costs no room, and outlives the parent's own name for the file.
fn link_artifacts(parent: &SessionFolder, fork: &SessionFolder, at: Seq) -> io::Result<()> {
    let Ok(files) = fs::read_dir(parent.artifacts()) else { return Ok(()) };
    omp_store::files::create_private_folder(&fork.artifacts())?;
    for file in files {
        let file = file?;
        let call = file.file_name().to_str().and_then(|name| name.parse().ok());
        if let Some(call) = call.filter(|call| *call <= at) {
            let to = artifact::path(fork.path(), call);
            fs::hard_link(file.path(), &to).or_else(|_| fs::copy(file.path(), &to).map(drop))?;
        }
    }
    Ok(())
}
