//! Which of the changes that a session's snapshots show are the session's own.
//!
//! A command's snapshots also show what another session did while it ran. That session's snapshots show it too.

use std::collections::HashMap;

use bstr::BString;
use omp_engine::Millis;

use super::Version;

/// How it is known that a session made a change, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// It happened while one of its background jobs ran.
    DuringJob,
    /// Somebody else may as well have made it.
    Doubtful,
    /// It happened while one of its commands ran.
    DuringCommand,
    /// It happened while a command ran that names the file.
    NamedByCommand,
    /// A file tool or an undo made it.
    Exact,
}

/// One file's way from one version to another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    /// From the workspace's root, or absolute for a file outside it. A folder's ends in `/`.
    pub path: BString,
    pub old: Version,
    pub new: Version,
    pub evidence: Evidence,
    /// The change happened between these two moments.
    pub started: Millis,
    pub ended: Millis,
    /// The place of its step in the list that the changes were read from.
    pub step: usize,
}

/// Takes out of `seen` what `others`, the changes that other sessions saw, prove to be theirs.
///
/// Both lists are in the order in which their steps ended.
pub fn own_changes(seen: Vec<FileChange>, others: &[FileChange]) -> Vec<FileChange> {
    let mut by_path: HashMap<&BString, Vec<&FileChange>> = HashMap::new();
    for other in others {
        by_path.entry(&other.path).or_default().push(other);
    }
    let own = |change: FileChange| match by_path.get(&change.path) {
        Some(others) => without_others(change, others),
        None => Some(change),
    };
    seen.into_iter().filter_map(own).collect()
}

fn without_others(mut change: FileChange, others: &[&FileChange]) -> Option<FileChange> {
    let overlaps =
        |other: &&FileChange| other.started <= change.ended && change.started <= other.ended;
    let mut rivals: Vec<_> = others.iter().copied().filter(overlaps).collect();
    rivals.retain(|other| other.evidence >= change.evidence);
    rivals.sort_by_key(|other| other.ended);

    // What a better witness claims at either end of the change is theirs.
    let weakest_claim = Evidence::NamedByCommand;
    let evidence = change.evidence;
    let is_claim =
        |other: &FileChange| other.evidence > evidence && other.evidence >= weakest_claim;
    let mut is_reduced = false;
    for other in &rivals {
        if is_claim(other) && other.old == change.old {
            change.old = other.new.clone();
            is_reduced = true;
            if change.old == change.new {
                return None;
            }
        }
    }
    for other in rivals.iter().rev() {
        if is_claim(other) && other.new == change.new {
            change.new = other.old.clone();
            is_reduced = true;
        }
    }
    if is_reduced && change.old == change.new {
        return None;
    }

    // The rest is this session's if each rival's change came wholly before it or wholly after it.
    let first_within = rivals.iter().rposition(|it| it.new == change.old).map_or(0, |at| at + 1);
    let within = &rivals[first_within..];
    if within.first().is_some_and(|next| next.old != change.new) {
        change.evidence = change.evidence.min(Evidence::Doubtful);
    }
    Some(change)
}
