//! The commits and staged files that a call left unreachable. A copy in the store outlasts `git gc`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use bstr::{BStr, ByteSlice, ByteVec};
use omp_host::git::exchange;
use omp_host::repository::Repository;

use super::state::{GitState, Item};
use crate::snapshots::SnapshotRepo;
use crate::snapshots::object_files::move_all;
use crate::snapshots::repo::DROPPED;

const ALTERNATES: &str = "GIT_ALTERNATE_OBJECT_DIRECTORIES";
/// A partial clone lacks objects by design.
const UNFETCHED: &str = "--missing=allow-promisor";
const PACK: [&str; 5] = ["pack-objects", "-q", "--revs", "--non-empty", UNFETCHED];

/// Copies what `before` reaches and `after` does not. The packs' names start with `prefix`.
pub fn keep(
    repo: &SnapshotRepo,
    repository: &Repository,
    prefix: &str,
    (before, after): (&GitState, &GitState),
) -> io::Result<()> {
    let (mut tips, mut blobs) = (Vec::new(), Vec::new());
    for item in before.differences(after) {
        let objects = before.get(item).into_iter().flat_map(|it| item.objects(it.as_bstr()));
        match item {
            Item::Staged(_) => blobs.extend(objects),
            _ => tips.extend(objects),
        }
    }
    let head_tree = before.head_commit().map(|commit| format!("{commit}^{{tree}}"));
    let lists =
        [(tips, after.tips().collect()), (blobs, Vec::from_iter(head_tree.iter().map(BStr::new)))];
    for (wanted, reachable) in lists.into_iter().filter(|(wanted, _)| !wanted.is_empty()) {
        let scratch = repo.scratch()?;
        let mut git = repository.git(&PACK);
        git.arg(scratch.path().join("pack").join(prefix));
        git.env("GIT_OBJECT_DIRECTORY", scratch.path());
        git.env(ALTERNATES, quoted(&repository.common.join("objects")));
        feed(&mut git, &revisions(wanted, reachable))?;
        move_all(scratch.path(), &repo.folder.join(DROPPED))?;
    }
    Ok(())
}

/// Whether these objects, and all that they need, are in the repository or in the store's copy.
pub fn exist(repo: &SnapshotRepo, repository: &Repository, objects: &[&BStr]) -> bool {
    are_whole(|arguments| with_copy(repo, repository.git(arguments)), objects)
}

/// Puts back into the repository those of the objects that it has lost.
pub fn bring_back(
    repo: &SnapshotRepo,
    repository: &Repository,
    now: &GitState,
    objects: &[&BStr],
) -> io::Result<()> {
    if are_whole(|arguments| repository.git(arguments), objects) {
        return Ok(());
    }
    let mut git = with_copy(repo, repository.git(&PACK));
    git.arg(repository.common.join("objects/pack/pack"));
    feed(&mut git, &revisions(objects.iter().copied(), now.tips())).map(drop)
}

fn are_whole(git: impl Fn(&[&str]) -> Command, objects: &[&BStr]) -> bool {
    if objects.is_empty() {
        return true;
    }
    let list = revisions(objects.iter().copied(), []);
    // The walk passes over an object that is missing at its very start.
    let found = feed(&mut git(&["cat-file", "--batch-check"]), &list);
    let walk = ["rev-list", "--objects", "--quiet", UNFETCHED, "--stdin", "--not", "--all"];
    found.is_ok_and(|found| !found.contains_str(" missing")) && feed(&mut git(&walk), &list).is_ok()
}

fn with_copy(repo: &SnapshotRepo, mut git: Command) -> Command {
    let copy = repo.folder.join(DROPPED);
    git.envs(copy.exists().then(|| (ALTERNATES, quoted(&copy))));
    git
}

/// The lines that ask git for what `wanted` reach and `excluded` do not.
pub fn revisions<'a>(
    wanted: impl IntoIterator<Item = &'a BStr>,
    excluded: impl IntoIterator<Item = &'a BStr>,
) -> Vec<u8> {
    let wanted = wanted.into_iter().map(|object| format!("{object}\n"));
    let excluded = excluded.into_iter().map(|object| format!("^{object}\n"));
    wanted.chain(excluded).collect::<String>().into_bytes()
}

fn feed(git: &mut Command, input: &[u8]) -> io::Result<Vec<u8>> {
    exchange(git, |out| out.write_all(input))
}

/// A folder as an entry of git's list of alternates, which a colon would otherwise split.
fn quoted(folder: &Path) -> OsString {
    let escaped = folder.as_os_str().as_encoded_bytes().replace("\\", "\\\\").replace("\"", "\\\"");
    [b"\"", &escaped[..], b"\""].concat().into_os_string_lossy()
}
