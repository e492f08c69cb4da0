//! All the sessions of one user: listing them, and finding one by name.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use omp_engine::{Status, UserError};

use crate::{Meta, SessionFolder, Stamp, files, meta, recency};

const MIN_ID_CHARACTERS: usize = 8;
const MAX_CANDIDATES_NAMED: usize = 5;
/// File times can be this much coarser than the clock.
const FILE_TIME_SLACK: Duration = Duration::from_secs(2);

/// The folder that holds a user's sessions.
#[derive(Clone, Debug)]
pub struct Store {
    folder: PathBuf,
}

/// One session in a list of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    pub id: String,
    /// The shortest prefix, of 8 characters or more, that no other session has.
    pub short_id: String,
    pub live: bool,
    pub status: Status,
    pub meta: Meta,
}

impl Store {
    pub fn new(sessions_folder: PathBuf) -> Self {
        Self { folder: sessions_folder }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.folder
    }

    /// The folder of the session with this id, whether or not it exists.
    pub fn folder(&self, id: &str) -> SessionFolder {
        SessionFolder::in_store(self.folder.join(id), self.home().join(recency::FILE))
    }

    /// Every session, with the one that was used last first.
    pub fn list(&self) -> Vec<Listing> {
        self.try_list().unwrap_or_default()
    }

    /// As [`Self::list`], but a sessions folder that cannot be read is an error.
    pub fn try_list(&self) -> Result<Vec<Listing>, UserError> {
        let ids = self.ids()?;
        let listing = |(position, id): (usize, &String)| {
            let folder = self.folder(id);
            let (meta, used_at) = folder.meta_and_use()?;
            let (short_id, status) = (short_id(&ids, position), folder.status());
            let live = status != Status::Closed;
            Some((used_at, Listing { id: id.clone(), short_id, live, status, meta }))
        };
        let mut listings: Vec<_> = ids.iter().enumerate().rev().filter_map(listing).collect();
        listings.sort_by_key(|(used_at, _)| Reverse(*used_at));
        Ok(listings.into_iter().map(|(_, listing)| listing).collect())
    }

    /// The session that the user names. `name` is an id, a unique prefix of one, or `last`: the newest session in `cwd`
    /// that is no subagent.
    pub fn find(&self, name: &str, cwd: &Path) -> Result<SessionFolder, UserError> {
        self.find_among(name, cwd, &|meta| meta.is_in(cwd))
    }

    /// As [`Self::find`], but `last` is the newest of the sessions for which `is_here` holds.
    pub fn find_among(
        &self,
        name: &str,
        cwd: &Path,
        is_here: &dyn Fn(&Meta) -> bool,
    ) -> Result<SessionFolder, UserError> {
        let prefix = name.trim().to_ascii_lowercase();
        if prefix == "last" {
            return self.last_in(cwd, is_here);
        }
        let mut ids = self.ids()?;
        ids.retain(|id| !prefix.is_empty() && id.starts_with(&prefix));
        if ids.contains(&prefix) {
            ids = vec![prefix];
        }
        match ids.as_slice() {
            [id] if self.folder(id).meta().is_some() => Ok(self.folder(id)),
            [] if name.ends_with(".jsonl") => {
                Err(UserError::new(format!("`{name}` names a file, which can only be read"))
                    .hint(format!("`omp import {name}` makes a session of it")))
            }
            [] | [_] => Err(UserError::new(format!("there is no session `{name}`"))
                .hint("run `omp sessions --all` to list them")),
            _ => {
                let newest = (0..ids.len()).rev().take(MAX_CANDIDATES_NAMED);
                let named: Vec<_> = newest.map(|position| short_id(&ids, position)).collect();
                Err(UserError::new(format!("{} sessions start with `{name}`", ids.len()))
                    .hint(format!("give more of the id, such as {}", named.join(", "))))
            }
        }
    }

    /// As `last`, but passes over a session that never had a model, such as one of `omp eval`.
    pub fn last_conversation(&self, cwd: &Path) -> Result<SessionFolder, UserError> {
        self.last_in(cwd, &|meta| meta.is_in(cwd) && (meta.model.is_some() || meta.turns > 0))
    }

    /// The session that was used last, of those that count as in `cwd`. A session's `meta` has the time of its last use as
    /// its file time, so only the latest ones need be read.
    fn last_in(
        &self,
        cwd: &Path,
        counts: &dyn Fn(&Meta) -> bool,
    ) -> Result<SessionFolder, UserError> {
        let with_time = |id: String| {
            let folder = self.folder(&id);
            let stamp = Stamp::of(&meta::path(folder.path()));
            (stamp.map_or(meta::time(u64::MAX), |stamp| stamp.modified), folder)
        };
        let mut folders: Vec<_> = self.ids()?.into_iter().map(with_time).collect();
        folders.sort_by_key(|(written, _)| *written);

        let mut newest: Option<(SystemTime, SessionFolder)> = None;
        for (written, folder) in folders.into_iter().rev() {
            if newest.as_ref().is_some_and(|(updated, _)| written + FILE_TIME_SLACK < *updated) {
                break;
            }
            let is_own = |meta: &Meta| counts(meta) && meta.parent.is_none();
            let Some((_, used_at)) = folder.meta_and_use().filter(|(meta, _)| is_own(meta)) else {
                continue;
            };
            let updated = meta::time(used_at);
            if newest.as_ref().is_none_or(|(at, other)| (updated, folder.id()) > (*at, other.id()))
            {
                newest = Some((updated, folder));
            }
        }
        newest.map(|(_, folder)| folder).ok_or_else(|| {
            UserError::new(format!("there is no session in {} yet", cwd.display()))
                .hint("run `omp sessions --all` to list those of other folders")
        })
    }

    /// The ids of all sessions, sorted.
    fn ids(&self) -> Result<Vec<String>, UserError> {
        let mut ids = files::names_in(&self.folder).map_err(|error| {
            UserError::new(format!("cannot read {}: {error}", self.folder.display()))
                .hint("check that folder, or set OMP_HOME to another")
        })?;
        ids.sort_unstable();
        Ok(ids)
    }
}

/// The shortest prefix that tells an id from the others. Among sorted ids, only its two neighbours can share the
/// longest prefix with one.
fn short_id(sorted: &[String], position: usize) -> String {
    let id = &sorted[position];
    let neighbours = [position.wrapping_sub(1), position + 1].map(|index| sorted.get(index));
    let shared = |other: &String| id.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
    let longest_shared = neighbours.into_iter().flatten().map(shared).max().unwrap_or(0);
    id.chars().take(MIN_ID_CHARACTERS.max(longest_shared + 1)).collect()
}
