//! Who changed which file from which version to which, read from the steps in a session's log.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use omp_engine::undo::{ChangeAuthor, Scope, Step};
use omp_engine::{Millis, State};
use omp_host::Workspace;
use omp_store::Listing;

use super::SnapshotRepo;
use super::changes::{Evidence, FileChange, Version, own_changes};
use super::coverage::{MAX_FILE_BYTES, is_generated};
use super::differences::{Differences, Reader};
use super::named::is_among;
use super::scanner::Scanner;
use crate::files::Intent;

/// A file's time comes from a clock that can be this far behind.
pub const FILE_CLOCK_LAG: Millis = 10;

/// The changes that these steps of a session made, without those that are known to be somebody else's.
pub fn changes_of(
    workspace: &Workspace,
    state: &State,
    steps: &[Step],
    reader: &mut Reader,
) -> io::Result<Vec<FileChange>> {
    let mut scanner = Scanner::new(SnapshotRepo::open(workspace, &reader.repo.root)?);
    let intents = Intent::all(state, workspace);
    let mut leftovers: Vec<_> = intents.iter().flat_map(Intent::leftovers).collect();
    let mut seen = Vec::new();
    let pairs = steps.iter().filter_map(|it| Some((&*it.before.tree, &*it.after.as_ref()?.tree)));
    let mut compared = reader.differences_of(&pairs.collect::<Vec<_>>())?;
    // From the last, since a step without a second snapshot ends where the next change of each file begins.
    for (number, step) in steps.iter().enumerate().rev() {
        let known = step.after.as_ref().and_then(|_| compared.pop());
        let mut changes = read_step(step, number, known, &leftovers, reader, &mut scanner)?;
        if step.after.is_none() {
            // A crash cuts several steps off at once, and only one may answer for these.
            leftovers.clear();
            let goes_on = state.running_jobs().any(|it| step.author == ChangeAuthor::Job(it.call));
            changes.retain_mut(|change| {
                if goes_on {
                    change.ended = Millis::MAX;
                }
                let place = reader.repo.place(&change.path);
                let is_intended = intents.iter().any(|intent| intent.accounts_for(&place));
                is_intended || is_in_time(change, &place, &seen)
            });
        }
        seen.append(&mut changes);
    }
    seen.reverse();

    let mut others = Vec::new();
    for step in steps_of_others(workspace, state, steps) {
        // A snapshot that is gone proves nothing.
        others.extend(read_step(&step, 0, None, &[], reader, &mut scanner).unwrap_or_default());
    }
    Ok(own_changes(seen, &others))
}

/// What a step's snapshots show. The present stands in for a second snapshot that was never taken, with the
/// `leftovers` of a file tool that was cut off. `known` are its differences, if they have been read.
fn read_step(
    step: &Step,
    number: usize,
    known: Option<Differences>,
    leftovers: &[PathBuf],
    reader: &mut Reader,
    scanner: &mut Scanner,
) -> io::Result<Vec<FileChange>> {
    let is_exact = step.scope == Scope::Named && step.after.is_some();
    let (mut named, has_workspace) =
        if is_exact { Default::default() } else { reader.named(&step.before.tree)? };
    let places: Vec<_> = named.iter().map(|path| reader.repo.place(path)).collect();
    let after = match &step.after {
        Some(after) => after.clone(),
        None if has_workspace => scanner.save_with(&places)?.snapshot,
        None => reader.repo.save_only(&[&places, leftovers].concat(), None)?,
    };
    named.extend(step.named.iter().map(|path| path.as_str().into()));
    let differences = match known {
        Some(known) => known,
        None => reader.differences(&step.before.tree, &after.tree)?,
    };
    let changes = differences.into_iter().map(|(path, (old, new))| {
        let evidence = match step.author {
            ChangeAuthor::Job(_) => Evidence::DuringJob,
            _ if is_exact => Evidence::Exact,
            _ if is_among(path.as_ref(), &named) => Evidence::NamedByCommand,
            _ if step.only_checks && may_be_typed(&path, &new, reader) => Evidence::Doubtful,
            _ => Evidence::DuringCommand,
        };
        FileChange {
            path,
            old,
            new,
            evidence,
            started: step.started,
            ended: step.ended,
            step: number,
        }
    });
    Ok(changes.collect())
}

/// Whether this version of a file is text that a person may have saved in an editor.
///
/// No system tells an ordinary user which process wrote a file, so the kind of file is all there is to go by.
fn may_be_typed(path: &[u8], version: &Version, reader: &mut Reader) -> bool {
    let Reader { repo, objects } = reader;
    let blob = version.blob().filter(|_| !is_generated(&repo.root, &repo.place(path)));
    let bytes = blob.and_then(|blob| objects.read_up_to(blob, MAX_FILE_BYTES as usize).ok()?);
    bytes.is_some_and(|bytes| !bytes.contains(&0))
}

/// Judges a change of a step that has no second snapshot by the file's time. False if it cannot be that step's.
///
/// `later` are the changes of the steps after it, the last first.
fn is_in_time(change: &mut FileChange, place: &Path, later: &[FileChange]) -> bool {
    let at = changed_at(place).unwrap_or(Millis::MAX);
    if change.evidence == Evidence::DuringJob {
        let may_be_earlier = at <= change.ended || change.new == Version::Absent;
        return change.started <= at.saturating_add(FILE_CLOCK_LAG) && may_be_earlier;
    }
    if at > change.ended {
        change.evidence = Evidence::Doubtful;
        if let Some(next) = later.iter().rev().find(|next| next.path == change.path) {
            change.new = next.old.clone();
        }
    }
    change.old != change.new
}

/// For a file that is gone, the nearest folder tells: it changed then, or later.
fn changed_at(place: &Path) -> Option<Millis> {
    let metadata = place.ancestors().find_map(|place| fs::symlink_metadata(place).ok())?;
    (metadata.ctime() * 1000 + metadata.ctime_nsec() / 1_000_000).try_into().ok()
}

/// The steps that other sessions took in the same workspace at the same time as one of these.
pub fn steps_of_others(workspace: &Workspace, state: &State, own: &[Step]) -> Vec<Step> {
    let store = workspace.store();
    let may_overlap = |Listing { id, live, meta, .. }: &Listing| {
        *id != state.id
            && own.iter().any(|step| {
                Path::new(&meta.cwd).starts_with(&step.before.root)
                    && (*live || step.started <= meta.updated_at)
                    && meta.started_at <= step.ended
            })
    };
    let mut found = Vec::new();
    for listing in store.try_list().unwrap_or_default().into_iter().filter(may_overlap) {
        let Ok(loaded) = store.folder(&listing.id).load() else { continue };
        let undo = &loaded.state.undo;
        for step in undo.spans().flat_map(|span| span.steps()) {
            let is_running =
                listing.live && undo.open().is_some_and(|it| it.running.contains(step));
            let ended = if is_running { Millis::MAX } else { step.ended };
            let overlaps = |own: &Step| {
                own.before.root == step.before.root
                    && own.started <= ended
                    && step.started <= own.ended
            };
            // A fork has its parent's steps too.
            let is_shared = || state.undo.spans().flat_map(|it| it.steps()).any(|own| own == step);
            if own.iter().any(overlaps) && !is_shared() {
                found.push(Step { ended, ..step.clone() });
            }
        }
    }
    found
}
