//! Git's state as a file of a snapshot, which is written anew only when something under `.git` has changed.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::state::GitState;
use super::{dropped, read};
use crate::snapshots::SnapshotRepo;
use crate::snapshots::repo::Objects;

/// The file's name in a snapshot's tree.
pub const FILE: &str = "git";
/// The file's content once a workspace is no repository any more. One that never was has no such file.
const NO_REPOSITORY: &[u8] = b"none";
/// The file's content if git could not read the repository, whose files are still worth their snapshot.
const UNREADABLE: &[u8] = b"unreadable";

/// A number that changes whenever the state does, and is 0 outside a repository. It starts no process.
///
/// `watch` is given each folder in which a change could happen, before that folder is looked at.
pub fn stamp(repo: &SnapshotRepo, watch: &dyn Fn(&Path)) -> u64 {
    repo.repository().map_or(0, |repository| read::stamp(&repository, watch))
}

/// The content of [`FILE`] as of now. With an `earlier` snapshot, it saves the objects that were dropped since.
pub fn record(repo: &SnapshotRepo, earlier: Option<&str>) -> Vec<u8> {
    let Some(repository) = repo.repository() else { return NO_REPOSITORY.into() };
    let read = read::read(&repository).inspect_err(|error| tracing::warn!(%error, "no git state"));
    let Ok(now) = read else { return UNREADABLE.into() };
    let bytes = now.to_bytes();
    let keep_dropped = |tree: &str| {
        let stored = stored(&mut repo.objects()?, tree)?.filter(|stored| *stored != bytes);
        let Some(stored) = stored else { return Ok(()) };
        let Some(before) = GitState::from_bytes(&stored) else { return Ok(()) };
        dropped::keep(repo, &repository, &digest(&stored), (&before, &now))
    };
    if let Some(Err(error)) = earlier.map(keep_dropped) {
        tracing::warn!(%error, "dropped commits were not copied");
    }
    bytes
}

/// What starts the names of the packs of dropped objects that this snapshot's state may need.
pub(in crate::snapshots) fn pack_prefix(
    objects: &mut Objects,
    tree: &str,
) -> io::Result<Option<String>> {
    Ok(stored(objects, tree)?.map(|bytes| digest(&bytes)))
}

fn stored(objects: &mut Objects, tree: &str) -> io::Result<Option<Vec<u8>>> {
    objects.read(&format!("{tree}:{FILE}"))
}

fn digest(stored: &[u8]) -> String {
    blake3::hash(stored).to_string()
}

/// What a snapshot says of git's state.
#[derive(Clone)]
pub enum Recorded {
    /// There was no repository, or the snapshot is only of some files, or version 0.1 took it.
    Nothing,
    Unreadable,
    State(Arc<GitState>),
}

/// Reads the states of snapshots. Most of a session's are the same, and those are held once.
pub struct States {
    objects: Objects,
    known: HashMap<String, Recorded>,
}

impl States {
    pub fn new(repo: &SnapshotRepo) -> io::Result<Self> {
        Ok(Self { objects: repo.objects()?, known: HashMap::new() })
    }

    pub fn of(&mut self, tree: &str) -> io::Result<Recorded> {
        let bytes = stored(&mut self.objects, tree)?.filter(|bytes| bytes != NO_REPOSITORY);
        let Some(bytes) = bytes else { return Ok(Recorded::Nothing) };
        let parse = || match GitState::from_bytes(&bytes) {
            Some(state) => Recorded::State(state.into()),
            None => Recorded::Unreadable,
        };
        Ok(self.known.entry(digest(&bytes)).or_insert_with(parse).clone())
    }
}
