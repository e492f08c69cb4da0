//! Putting git's state back. Time has passed since the preview, so nothing is written unless it is still as it was.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::{BString, ByteSlice, ByteVec};
use omp_host::git::exchange;
use omp_host::repository::Repository;
use tempfile::TempPath;

use super::compare::{Change, stashes_after};
use super::dropped;
use super::obstacles::wanted_objects;
use super::read::{STASH, read};
use super::state::{GitState, Item, branch_of};
use crate::snapshots::SnapshotRepo;

/// The message in the reflog of each ref that goes back.
const REASON: &str = "omp undo";

/// Undoes these changes, provided that they and `HEAD` are still as in `previewed`.
///
/// All that can be foreseen to fail comes before the refs, which change in one transaction.
pub fn restore(
    repo: &SnapshotRepo,
    repository: &Repository,
    previewed: &GitState,
    undone: &[&Change],
) -> io::Result<()> {
    // Git's own lock on the index keeps out every commit, checkout, reset and stash meanwhile.
    let _lock = lock_index(repository)?;
    let now = read(repository)?;
    let mut items = undone.iter().map(|change| &change.item).chain([&Item::Head]);
    if items.any(|item| now.get(item) != previewed.get(item))
        || now.head_commit() != previewed.head_commit()
    {
        return Err(io::Error::other("the repository has changed since the preview"));
    }
    let objects: Vec<_> = undone.iter().flat_map(|change| wanted_objects(change)).collect();
    dropped::bring_back(repo, repository, &now, &objects)?;
    let index = new_index(repository, undone)?;

    restore_refs(repository, &now, undone)?;
    for change in undone {
        match (&change.item, change.wanted()) {
            (Item::Head, Some(head)) => restore_head(repository, head)?,
            (Item::OperationFile(name), wanted) => restore_file(&repository.own, name, wanted)?,
            _ => {}
        }
    }
    if let Some(index) = index {
        index.persist(repository.own.join("index"))?;
    }
    restore_stashes(repository, &now, undone)
}

fn lock_index(repository: &Repository) -> io::Result<TempPath> {
    let path = repository.own.join("index.lock");
    match File::create_new(&path) {
        Ok(_) => TempPath::try_from_path(path),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Err(io::Error::other(format!("git is at work, or has left {}", path.display())))
        }
        Err(error) => Err(error),
    }
}

/// A copy of the index with the entries put back. `None` if none is.
fn new_index(repository: &Repository, undone: &[&Change]) -> io::Result<Option<TempPath>> {
    let (mut entries, mut sparse) = (Vec::new(), Vec::new());
    for change in undone {
        let Item::Staged(path) = &change.item else { continue };
        if entries.is_empty() {
            entries = removals(repository, undone)?;
        }
        for stage in change.wanted().into_iter().flat_map(|stages| stages.lines()) {
            let Some((tag, entry)) = stage.split_once_str(" ") else { continue };
            entries.push_str([entry, b"\t", path, b"\0"].concat());
            if tag == b"S" {
                sparse.push_str([path, &b"\0"[..]].concat());
            }
        }
    }
    if entries.is_empty() {
        return Ok(None);
    }
    let copy = tempfile::NamedTempFile::new_in(&repository.own)?.into_temp_path();
    let index = repository.own.join("index");
    if index.exists() {
        fs::copy(&index, &copy)?;
        // Git trusts an entry's times only if they are older than the index.
        File::open(&copy)?.set_modified(fs::metadata(&index)?.modified()?)?;
    } else {
        fs::remove_file(&copy)?;
    }
    let update = |options: &[&str], input: &[u8]| {
        let mut git = repository.git_without_filters(&["update-index", "-z"])?;
        exchange(git.args(options).env("GIT_INDEX_FILE", &copy), |out| out.write_all(input))
    };
    update(&["--index-info"], &entries)?;
    if !sparse.is_empty() {
        update(&["--skip-worktree", "--stdin"], &sparse)?;
    }
    Ok(Some(copy))
}

/// The lines that take every stage of these paths out of the index. They go first, as a file may give way to a folder.
fn removals(repository: &Repository, undone: &[&Change]) -> io::Result<Vec<u8>> {
    // With the mode 0, any id of the right length will do.
    let id = repository.run(&["hash-object", "--stdin", "--no-filters"])?;
    let line = |change: &&Change| match &change.item {
        Item::Staged(path) => [b"0 ", id.trim_ascii(), b"\t", path, b"\0"].concat(),
        _ => Vec::new(),
    };
    Ok(undone.iter().flat_map(line).collect())
}

fn restore_refs(repository: &Repository, now: &GitState, undone: &[&Change]) -> io::Result<()> {
    let refs = undone.iter().filter_map(|change| match &change.item {
        Item::Ref(name) | Item::OperationRef(name) => Some((name, change)),
        _ => None,
    });
    let nests = |outer: &BString, inner: &BString| {
        inner.strip_prefix(&outer[..]).is_some_and(|rest| rest.starts_with(b"/"))
    };
    let (mut in_the_way, mut orders) = (Vec::new(), Vec::new());
    for (name, change) in refs.clone() {
        let present = now.get(&change.item).map_or(&b""[..], |object| object);
        match change.wanted() {
            Some(wanted) if present.is_empty() => {
                orders.push_str([b"create ", &name[..], b"\0", wanted, b"\0"].concat());
            }
            Some(wanted) => {
                orders.push_str(
                    [b"update ", &name[..], b"\0", wanted, b"\0", present, b"\0"].concat(),
                );
            }
            None => {
                // One transaction cannot delete `a` and create `a/b`.
                let clashes =
                    refs.clone().any(|(other, _)| nests(name, other) || nests(other, name));
                let list = if clashes { &mut in_the_way } else { &mut orders };
                list.push_str([b"delete ", &name[..], b"\0", present, b"\0"].concat());
            }
        }
    }
    for orders in [in_the_way, orders].into_iter().filter(|orders| !orders.is_empty()) {
        repository
            .run_with(&["update-ref", "-m", REASON, "--no-deref", "-z", "--stdin"], &orders)?;
    }
    Ok(())
}

fn restore_head(repository: &Repository, head: &BString) -> io::Result<()> {
    match branch_of(head) {
        Some(Item::Ref(branch)) => {
            run(repository, &["symbolic-ref", "-m", REASON, "HEAD"], &[&branch])
        }
        _ => run(repository, &["update-ref", "-m", REASON, "--no-deref", "HEAD"], &[head]),
    }
}

fn restore_file(git_folder: &Path, name: &BString, wanted: Option<&BString>) -> io::Result<()> {
    let path = git_folder.join(OsStr::from_bytes(name));
    if let Some(bytes) = wanted {
        fs::create_dir_all(path.parent().unwrap_or(git_folder))?;
        return fs::write(path, bytes);
    }
    fs::remove_file(&path)?;
    // Git takes a rebase to be under way while its folder exists. The first that holds something ends this.
    let mut folders = path.ancestors().skip(1).take_while(|folder| *folder != git_folder);
    let _ = folders.try_for_each(fs::remove_dir);
    Ok(())
}

/// Git adds only to the top of the list. So what lies above a returning entry is added again, and then its old line goes.
fn restore_stashes(repository: &Repository, now: &GitState, undone: &[&Change]) -> io::Result<()> {
    let wanted = stashes_after(undone, now);
    let mut list = now.stashes.clone();
    let drop_at = |list: &mut Vec<BString>, index: usize| {
        list.remove(index);
        if list.is_empty() {
            return repository.run(&["update-ref", "-d", STASH]);
        }
        let entry = format!("{STASH}@{{{}}}", list.len() - index);
        repository.run(&["reflog", "delete", "--updateref", "--rewrite", &entry])
    };
    while let Some(index) = list.iter().position(|commit| !wanted.contains(commit)) {
        drop_at(&mut list, index)?;
    }
    let in_place = list.iter().zip(&wanted).take_while(|(one, other)| one == other).count();
    let outdated = list.len() - in_place;
    for commit in &wanted[in_place..] {
        let item = Item::Stash(commit.clone());
        let earlier = || undone.iter().find(|change| change.item == item)?.wanted();
        let message = now.get(&item).or_else(earlier).filter(|message| !message.is_empty());
        let message = message.cloned().unwrap_or_else(|| REASON.into());
        let store = ["update-ref", "--create-reflog", "-m"];
        run(repository, &store, &[&message, &STASH.into(), commit])?;
        list.push(commit.clone());
    }
    for _ in 0..outdated {
        drop_at(&mut list, in_place)?;
    }
    Ok(())
}

/// Runs git with further arguments that need not be UTF-8.
fn run(repository: &Repository, arguments: &[&str], more: &[&BString]) -> io::Result<()> {
    let more = more.iter().map(|argument| OsStr::from_bytes(argument));
    exchange(repository.git(arguments).args(more), |_| Ok(())).map(drop)
}
