//! A new session that begins as a copy of another, and owes it nothing afterwards.

use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::mpsc;
use std::{fs, io};

use omp_engine::{Record, Seq, State, UserError, rules};
use omp_store::{Cause, Damage, SessionFolder, Writer};

use super::actor::now;
use crate::Environment;
use crate::tools::artifact;

/// Small enough that a frame of deltas needs no blob.
const FRAME_RECORDS: usize = 256;
/// Frames that are handed to the writer before it is waited for.
const FRAMES_AHEAD: u64 = 64;

pub struct Fork {
    pub folder: SessionFolder,
    /// The last event that it has from its parent.
    pub at: Seq,
    /// Why that is not the parent's last.
    pub damage: Option<Damage>,
}

/// Forks after the event `at` or, without one, after the last that can be read. It blocks, and only reads `parent`.
pub fn fork(
    environment: &Environment,
    parent: &SessionFolder,
    at: Option<Seq>,
) -> Result<Fork, UserError> {
    let folder = environment.store().folder(&uuid::Uuid::now_v7().to_string());
    let cannot = |error: io::Error| {
        UserError::new(format!("cannot make the fork in {}: {error}", environment.home.display()))
            .hint("check that folder, or set OMP_HOME to one that omp can write to")
    };
    // Out of sight until it is whole, so that a failure or a kill leaves no half of a session.
    let workshop =
        tempfile::Builder::new().prefix("fork-").tempdir_in(&environment.home).map_err(cannot)?;
    let draft = SessionFolder::at(workshop.path().join(folder.id()));
    let (at, damage) = copy_log(environment, parent, &draft, at)?;
    link_artifacts(parent.path(), draft.path(), at).map_err(cannot)?;
    publish(draft.path(), folder.path()).map_err(cannot)?;
    Ok(Fork { folder, at, damage })
}

fn copy_log(
    environment: &Environment,
    parent: &SessionFolder,
    fork: &SessionFolder,
    at: Option<Seq>,
) -> Result<(Seq, Option<Damage>), UserError> {
    let (commit, commits) = mpsc::channel();
    let writer = Writer::start(fork.lock()?, move |result| drop(commit.send(result)));
    let (mut state, mut frame, mut written, mut damage) = (State::default(), Vec::new(), 0, None);
    for record in omp_replay::Playback::new(parent, at) {
        let Ok(record) = record.map_err(|found| damage = Some(found)) else { break };
        state.apply(&record);
        frame.push(record);
        if frame.len() == FRAME_RECORDS {
            writer.append(frame.drain(..).collect(), None);
            while written + FRAMES_AHEAD * (FRAME_RECORDS as u64) < state.seq {
                written = commits.recv().unwrap_or(Ok(Seq::MAX >> 1))?;
            }
        }
    }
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
    let events = rules::fork(&state, fork.id());
    let closing: Vec<Record> = rules::advance(&mut state, events, now(), environment).records;
    writer.append(frame.into_iter().chain(closing).collect(), None);
    writer.close(state);
    commits.try_iter().last().transpose()?;
    Ok((last, damage))
}

/// A link costs no room, and outlives the parent's own name for the file.
fn link_artifacts(parent: &Path, fork: &Path, at: Seq) -> io::Result<()> {
    let Ok(files) = fs::read_dir(parent.join(artifact::FOLDER)) else { return Ok(()) };
    fs::DirBuilder::new().mode(0o700).create(fork.join(artifact::FOLDER))?;
    for file in files {
        let file = file?;
        let call = file.file_name().to_str().and_then(|name| name.parse().ok());
        if let Some(call) = call.filter(|call| *call <= at) {
            let to = artifact::path(fork, call);
            fs::hard_link(file.path(), &to).or_else(|_| fs::copy(file.path(), &to).map(drop))?;
        }
    }
    Ok(())
}

fn publish(draft: &Path, place: &Path) -> io::Result<()> {
    let sessions = place.parent().unwrap_or(place);
    fs::DirBuilder::new().recursive(true).mode(0o700).create(sessions)?;
    fs::rename(draft, place)?;
    fs::File::open(sessions)?.sync_all()
}
