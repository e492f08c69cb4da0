//! Reading git's state, and telling without git whether it can have changed.

use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bstr::{BString, ByteSlice, ByteVec};
use jiff::Timestamp;
use omp_host::files::disk;
use omp_host::repository::Repository;

use super::state::{GitState, Item, SYMBOLIC};

pub const STASH: &str = "refs/stash";

/// What holds refs, in the folder that all worktrees share.
const SHARED_FILES: [&str; 6] =
    ["packed-refs", "refs/heads", "refs/tags", STASH, "logs/refs/stash", TABLES];
/// What holds a worktree's own state, apart from an unfinished operation.
const OWN_FILES: [&str; 3] = ["HEAD", "index", TABLES];
/// Lists the tables of a reftable repository, and is replaced at every change.
const TABLES: &str = "reftable/tables.list";

/// The files and folders of an unfinished merge, rebase, cherry-pick, revert or `git am`.
pub const OPERATION_FILES: [&str; 10] = [
    "MERGE_HEAD",
    "MERGE_MSG",
    "MERGE_MODE",
    "SQUASH_MSG",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
    OPERATION_REFS[0],
    OPERATION_REFS[1],
    OPERATION_REFS[2],
];
const OPERATION_REFS: [&str; 3] = ["CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"];

/// The coarsest tick of a file system that keeps no fractions of a second.
const COARSE_TICK_SECONDS: i64 = 2;

/// A number that changes whenever the state does. It starts no process.
pub fn stamp(repository: &Repository, watch: &dyn Fn(&Path)) -> u64 {
    for folder in [&repository.own, &repository.common] {
        for name in ["", "refs", "reftable"] {
            watch(&folder.join(name));
        }
    }
    let shared = SHARED_FILES.iter().map(|name| repository.common.join(name));
    let own = OWN_FILES.iter().chain(&OPERATION_FILES).map(|name| repository.own.join(name));
    let (mut hasher, now) = (DefaultHasher::new(), Timestamp::now());
    for top in shared.chain(own) {
        visit_files(&top, watch, &mut |path, it| {
            (path, it.ino(), it.size(), it.ctime(), it.ctime_nsec()).hash(&mut hasher);
            // Another change within this tick would not show, so no later stamp may equal this one.
            if it.ctime_nsec() == 0 && (now.as_second() - it.ctime()).abs() <= COARSE_TICK_SECONDS {
                now.hash(&mut hasher);
            }
        });
    }
    hasher.finish()
}

/// Calls `enter` for each folder at or below `path`, and `visit` for all else.
fn visit_files(path: &Path, enter: &dyn Fn(&Path), visit: &mut dyn FnMut(&Path, &Metadata)) {
    let Ok(metadata) = fs::symlink_metadata(path) else { return };
    if !metadata.is_dir() {
        return visit(path, &metadata);
    }
    enter(path);
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        visit_files(&entry.path(), enter, visit);
    }
}

/// The state as it is now.
pub fn read(repository: &Repository) -> io::Result<GitState> {
    let (state, staged) = std::thread::scope(|scope| {
        let staged = scope.spawn(|| staged(repository));
        (refs(repository), staged.join())
    });
    let mut state = state?;
    let staged = staged.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    for entry in staged.split_str("\0").filter_map(|entry| entry.split_once_str("\t")) {
        let (stage, path) = entry;
        let stages = state.items.entry(Item::Staged(path.into())).or_default();
        stages.push_str(stage);
        stages.push(b'\n');
    }
    for name in OPERATION_FILES {
        visit_files(&repository.own.join(name), &|_| {}, &mut |path, metadata| {
            let name = path.strip_prefix(&repository.own).unwrap_or(path).as_os_str();
            if let Some(Ok(bytes)) = metadata.is_file().then(|| fs::read(path)) {
                state.add(Item::OperationFile(name.as_bytes().into()), bytes.into());
            }
        });
    }
    Ok(state)
}

fn staged(repository: &Repository) -> io::Result<Vec<u8>> {
    if !repository.own.join("index").exists() {
        return Ok(Vec::new());
    }
    repository.run(&["ls-files", "-t", "--stage", "-z"])
}

fn refs(repository: &Repository) -> io::Result<GitState> {
    let is_reftable = repository.common.join(TABLES).exists();
    let mut arguments = vec!["for-each-ref", "--format=%(refname) %(objectname) %(symref)"];
    if is_reftable {
        arguments.extend(["--include-root-refs", "HEAD"].into_iter().chain(OPERATION_REFS));
    }
    arguments.extend(["refs/heads", "refs/tags", STASH]);
    let mut state = GitState::default();
    for line in repository.run(&arguments)?.lines() {
        // A symbolic ref has a third word, and follows the ref that it names.
        let [name, object] =
            line.split_str(" ").filter(|it| !it.is_empty()).collect::<Vec<_>>()[..]
        else {
            continue;
        };
        match name {
            b"HEAD" => state.add(Item::Head, object.into()),
            _ if name == STASH.as_bytes() => add_stashes(repository, &mut state)?,
            _ if name.starts_with(b"refs/") => state.add(Item::Ref(name.into()), object.into()),
            _ => state.add(Item::OperationRef(name.into()), object.into()),
        }
    }
    if !is_reftable {
        state.add(Item::Head, disk::read(&repository.own.join("HEAD"))?.trim_ascii().into());
    } else if state.get(&Item::Head).is_none() {
        let branch = repository.run(&["symbolic-ref", "HEAD"])?;
        state.add(Item::Head, BString::from([SYMBOLIC.as_bytes(), branch.trim_ascii()].concat()));
    }
    Ok(state)
}

fn add_stashes(repository: &Repository, state: &mut GitState) -> io::Result<()> {
    let list = repository.run(&["log", "--walk-reflogs", "--format=%H %gs", STASH, "--"])?;
    for (commit, message) in list.lines().rev().filter_map(|line| line.split_once_str(" ")) {
        state.add(Item::Stash(commit.into()), message.into());
    }
    Ok(())
}
