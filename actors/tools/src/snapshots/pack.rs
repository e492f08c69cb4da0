//! Packing a store between turns, so that the versions of a file are stored as their differences.
//!
//! A round packs what is new, together with earlier packs of about its size. So its work is in proportion to what the
//! turns wrote, and not to the size of the store.
//!
//! Invariant: a file is deleted only once all of its objects are on disk in another. Others go on reading and writing.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use omp_host::process::Exit;
use omp_host::{Workspace, blocking};
use omp_store::sync;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::SnapshotRepo;
use super::object_files::{ObjectFile, move_all};
use super::pack_file;
use super::repo::{SyncTime, git_arguments};

/// A round is due at this many new bytes besides the largest new file, of which one copy is needed anyway.
const DUE_BYTES: u64 = 12 << 20;
/// Or at this many new packs, each of which every git process opens.
const DUE_PACKS: usize = 100;
/// What one round takes on. A file of over half of it is never packed, as no second version would fit beside it.
const MAX_ROUND_BYTES: u64 = 128 << 20;
/// How long a session that closes waits for the round under way.
const MAX_CLOSING_WAIT: Duration = Duration::from_secs(5);
/// Starts the name of a pack that a round wrote. The others hold whole files.
const PACKED: &str = "deltas";

/// Syncs and packs the stores that a session has written to.
#[derive(Default)]
pub(crate) struct Packer {
    grown: Mutex<BTreeSet<PathBuf>>,
    /// The packs that are to be synced at the turn's end.
    unsynced: Mutex<BTreeSet<PathBuf>>,
    /// Held during a round.
    round: tokio::sync::Mutex<()>,
    /// Ends the rounds that a closing session has given up on.
    closing: Mutex<CancellationToken>,
}

impl Packer {
    /// Notes that objects were added to the store in this folder.
    pub(super) fn note_growth(&self, folder: PathBuf) {
        self.grown.lock().insert(folder);
    }

    /// Syncs a new pack, or notes it for [`Self::pack`].
    pub(super) fn sync_pack(&self, pack: PathBuf, time: SyncTime) -> io::Result<()> {
        if time == SyncTime::TurnEnd {
            self.unsynced.lock().insert(pack);
            return Ok(());
        }
        self.unsynced.lock().remove(&pack);
        sync_with(sync::barrier, &pack)?;
        pack.parent().map_or(Ok(()), sync::folder_barrier)
    }

    /// Syncs what has waited, and runs the rounds that are due, after any that is under way. A failure only leaves the store larger.
    pub async fn pack(&self, workspace: &Arc<Workspace>) {
        let overdue = self.closing.lock().clone();
        let _alone = self.round.lock().await;
        let unsynced = std::mem::take(&mut *self.unsynced.lock());
        let sync_all = |packs: Vec<PathBuf>| {
            packs.iter().try_for_each(|pack| sync_with(sync::barrier, pack))?;
            // One wait for the drive covers them all, and their names.
            let folders: BTreeSet<_> = packs.iter().filter_map(|pack| pack.parent()).collect();
            folders.into_iter().try_for_each(|folder| sync_with(sync::full, folder))
        };
        if !unsynced.is_empty()
            && let Err(error) = blocking(move || sync_all(Vec::from_iter(unsynced))).await
        {
            tracing::warn!(%error, "the snapshots were not synced");
        }
        let grown = std::mem::take(&mut *self.grown.lock());
        for folder in grown {
            if let Some(Err(error)) = overdue.run_until_cancelled(round(workspace, folder)).await {
                tracing::warn!(%error, "the snapshots were not packed");
            }
        }
    }

    /// As [`Self::pack`], but ends git if that takes long.
    pub async fn close(&self, workspace: &Arc<Workspace>) {
        let _ = tokio::time::timeout(MAX_CLOSING_WAIT, self.pack(workspace)).await;
        std::mem::take(&mut *self.closing.lock()).cancel();
    }
}

/// A pack that is gone has been taken by a round, which syncs what it writes.
fn sync_with(how: fn(&File) -> io::Result<()>, pack: &Path) -> io::Result<()> {
    match File::open(pack) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        file => how(&file?),
    }
}

async fn round(workspace: &Arc<Workspace>, folder: PathBuf) -> io::Result<()> {
    let shared = workspace.clone();
    let begin = move || Round::begin(SnapshotRepo::at(&shared, folder.clone(), &folder)?);
    let Some(round) = tokio::task::spawn_blocking(begin).await?? else { return Ok(()) };
    round.write(workspace).await?;
    tokio::task::spawn_blocking(move || round.finish()).await?
}

/// One packing, from the choice of its files to their deletion.
struct Round {
    repo: SnapshotRepo,
    files: Vec<ObjectFile>,
    /// Holds the list of objects, and then the new pack.
    scratch: tempfile::TempDir,
    _alone: File,
}

impl Round {
    /// `None` if no round is due, or another process is at it.
    fn begin(repo: SnapshotRepo) -> io::Result<Option<Self>> {
        let alone = repo.packing_lock()?;
        if alone.try_lock().is_err() {
            return Ok(None);
        }
        // Snapshots are written as packs, and a store may have borrowed loose objects by the ten thousand.
        let objects = repo.folder.join("objects");
        if !is_due(&pieces(&objects, ObjectFile::packs(&objects)?)) {
            return Ok(None);
        }
        repo.repair()?;
        let mut pieces = pieces(&objects, ObjectFile::list(&objects)?);
        weigh_unpacked(&repo, &mut pieces)?;
        let files = choose(pieces);
        if files.len() < 2 {
            return Ok(None);
        }
        let mut ids = String::new();
        for file in &files {
            ids.extend(ids_in(&repo, file)?.into_iter().map(|id| id + "\n"));
        }
        let scratch = repo.scratch()?;
        fs::write(scratch.path().join("ids"), ids)?;
        Ok(Some(Self { repo, files, scratch, _alone: alone }))
    }

    /// Git may work for seconds without touching a pipe, so it runs as a child that cannot outlive omp.
    async fn write(&self, workspace: &Workspace) -> io::Result<()> {
        let scratch = self.scratch.path();
        let options = ["pack-objects", "-q", "--delta-base-offset", "--threads=1", "--window=4"];
        let git = omp_host::git::long_running(workspace)
            .args(git_arguments(&options))
            .args([scratch.join("pack").join(PACKED)])
            .inheriting(|_| false)
            .variables(self.repo.variables(Some(scratch)))
            .cwd(&self.repo.folder)
            .stdin(File::open(scratch.join("ids"))?);
        match git.spawn()?.wait().await? {
            Exit::Code(0) => Ok(()),
            exit => Err(io::Error::other(format!("git failed ({exit})"))),
        }
    }

    fn finish(self) -> io::Result<()> {
        let objects = self.repo.folder.join("objects");
        let written = ObjectFile::list(self.scratch.path())?;
        move_all(self.scratch.path(), &objects)?;
        sync::folder_barrier(&objects.join("pack"))?;
        let mut replaced = self.files.iter().filter(|file| !written.contains(file));
        replaced.try_for_each(|file| file.remove(&objects))?;
        self.repo.remove_abandoned_scratch()
    }
}

/// A file that a round may take.
#[derive(Debug)]
struct PackInput {
    file: ObjectFile,
    bytes: u64,
}

impl PackInput {
    fn is_new(&self) -> bool {
        !matches!(&self.file, ObjectFile::Pack(name) if name.starts_with(PACKED))
    }
}

/// Leaves out what is a hard link into a repository or another store, as that takes no room.
fn pieces(objects: &Path, files: Vec<ObjectFile>) -> Vec<PackInput> {
    let piece = |file: ObjectFile| {
        let metadata = fs::metadata(objects.join(file.data())).ok()?;
        let fits = metadata.nlink() == 1 && metadata.size() <= MAX_ROUND_BYTES / 2;
        fits.then_some(PackInput { file, bytes: metadata.size() })
    };
    files.into_iter().filter_map(piece).collect()
}

/// Gives each loose object the size that it has uncompressed, since git's time goes by that.
fn weigh_unpacked(repo: &SnapshotRepo, pieces: &mut [PackInput]) -> io::Result<()> {
    let (ids, weights): (Vec<_>, Vec<_>) = (pieces.iter_mut())
        .filter_map(|PackInput { file, bytes }| match file {
            ObjectFile::Loose(id) => Some((id.as_str(), bytes)),
            ObjectFile::Pack(_) => None,
        })
        .unzip();
    for (bytes, size) in weights.into_iter().zip(repo.sizes(&ids)?) {
        // A damaged object would fail every round that took it.
        *bytes = size.unwrap_or(u64::MAX);
    }
    Ok(())
}

fn ids_in(repo: &SnapshotRepo, file: &ObjectFile) -> io::Result<Vec<String>> {
    if let ObjectFile::Loose(id) = file {
        return Ok(vec![id.clone()]);
    }
    let index = fs::read(repo.folder.join("objects").join(file.index().unwrap_or_default()))?;
    let ids = pack_file::ids_in(&index).ok_or_else(|| io::Error::other("an index is damaged"))?;
    Ok(ids.iter().map(hex::encode).collect())
}

fn is_due(pieces: &[PackInput]) -> bool {
    let new: Vec<_> = pieces.iter().filter(|piece| piece.is_new()).collect();
    let sizes = || new.iter().map(|piece| piece.bytes);
    sizes().sum::<u64>() - sizes().max().unwrap_or(0) >= DUE_BYTES || new.len() >= DUE_PACKS
}

/// The files of one round: the new ones that fit, and each earlier pack of at most twice the size of all before it.
fn choose(mut pieces: Vec<PackInput>) -> Vec<ObjectFile> {
    pieces.retain(|piece| piece.bytes <= MAX_ROUND_BYTES / 2);
    pieces.sort_by_key(|piece| (!piece.is_new(), piece.bytes));
    let (mut chosen, mut total) = (Vec::new(), 0);
    for piece in pieces {
        // An earlier pack is mostly copied, which is quick, so it has room of its own.
        let room = if piece.is_new() { MAX_ROUND_BYTES - total } else { 2 * total };
        if piece.bytes <= room && total <= 2 * MAX_ROUND_BYTES {
            total += piece.bytes;
            chosen.push(piece.file);
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loose(name: &str, mib: u64) -> PackInput {
        PackInput { file: ObjectFile::Loose(name.into()), bytes: mib << 20 }
    }

    fn pack(name: &str, mib: u64) -> PackInput {
        PackInput { file: ObjectFile::Pack(name.into()), bytes: mib << 20 }
    }

    #[test]
    fn a_first_snapshot_and_earlier_rounds_make_no_round_due() {
        assert!(!is_due(&[pack("pack-first", 60), loose("a", 1), pack("deltas-1", 50)]));
        assert!(is_due(&[loose("a", 8), loose("b", 8), loose("c", 8)]));
    }

    #[test]
    fn a_round_takes_what_is_new_up_to_its_limit_and_no_much_larger_pack() {
        let small = choose(vec![pack("deltas-1", 60), pack("deltas-2", 8), loose("a", 8)]);
        assert_eq!(small, [loose("a", 8).file, pack("deltas-2", 8).file]);
        let backlog = (0..100).map(|number| loose(&number.to_string(), 8));
        assert_eq!(choose(backlog.chain([loose("huge", 900)]).collect()).len(), 16);
    }
}
