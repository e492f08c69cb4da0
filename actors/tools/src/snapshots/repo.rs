//! One workspace's private git directory.
//!
//! git is only a store of objects here. It never sees the work tree or a setting of the user's, so no
//! filter, hook or monitor can run.
//!
//! Any number of processes can share it, and none waits for another. Each writes into a scratch folder of its own,
//! whose files are then renamed into place. Only `omp gc` takes objects away, while it has the store to itself.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use omp_host::Workspace;
use omp_host::git::{self, exchange};
use omp_host::process::find_program;
use omp_host::project::Project;
use omp_host::repository::Repository;
use omp_store::files::{create_private_folder, names_in, open_private, private_options, replace};
use omp_store::sync;

use super::Packer;
use super::object_files::link_all;
use super::pack_file::{Id, is_sound, is_whole};

const SETTINGS: [&str; 6] = [
    "core.sharedRepository=0600",
    "core.compression=1",
    "core.fsync=objects",
    "core.protectNTFS=false",
    "core.protectHFS=false",
    "repack.writeBitmaps=false",
];

/// What a `git` that is a wrapper needs to find the real one, as Apple's and those of version managers do.
const PASSED_VARIABLES: [&str; 4] = ["PATH", "HOME", "TMPDIR", "DEVELOPER_DIR"];

/// Its time of modification says when the store was last opened.
pub(super) const LOCK: &str = "lock";
/// The folder of the scratch folders.
pub(super) const SCRATCH: &str = "scratch";
/// A folder of the repository's objects that calls left unreachable, in packs named for the states that need them.
pub(super) const DROPPED: &str = "dropped";
/// Starts the name of a snapshot's pack. Its tree and its checksum follow.
const SNAPSHOT: &str = "snapshot";
/// A scratch folder of this age belongs to a process that was killed.
const ABANDONED: Duration = Duration::from_secs(86_400);
/// A file tool's pack, which may not have been synced, is no larger than this. So a repair reads no larger one through.
const MAX_UNSYNCED_BYTES: u64 = 32 << 20;

/// When a new snapshot is made safe from a power cut. It is safe from a crash of omp at once.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SyncTime {
    Now,
    TurnEnd,
}

/// An open store of snapshots.
pub struct SnapshotRepo {
    pub(super) root: PathBuf,
    pub(super) folder: PathBuf,
    pub(super) omp_home: PathBuf,
    pub(super) user_home: Option<PathBuf>,
    pub(super) added: Vec<PathBuf>,
    git: PathBuf,
    passed: Vec<(&'static str, OsString)>,
    packer: Arc<Packer>,
    sync_time: SyncTime,
    /// Shared by all who use the store. Pruning takes it alone.
    _lock: File,
}

impl SnapshotRepo {
    /// The folder that holds every workspace's.
    pub fn shelf(workspace: &Workspace) -> PathBuf {
        workspace.home.join("snapshots")
    }

    pub fn folder_for(workspace: &Workspace, root: &Path) -> PathBuf {
        Self::shelf(workspace).join(Project::at(root).id())
    }

    pub fn open(workspace: &Workspace, root: &Path) -> io::Result<Self> {
        Self::at(workspace, Self::folder_for(workspace, root), root)
    }

    /// Has `packer` told when the store grows, and of what is to be synced at the turn's end.
    pub(super) fn packed_by(self, packer: Arc<Packer>, sync_time: SyncTime) -> Self {
        Self { packer, sync_time, ..self }
    }

    pub(super) fn at(workspace: &Workspace, folder: PathBuf, root: &Path) -> io::Result<Self> {
        let lock = enter(&folder).map_err(|error| {
            io::Error::other(format!("{} cannot be written: {error}", folder.display()))
        })?;
        Self::holding(lock, workspace, folder, root)
    }

    /// The store whose lock the caller has taken.
    pub(super) fn holding(
        lock: File,
        workspace: &Workspace,
        folder: PathBuf,
        root: &Path,
    ) -> io::Result<Self> {
        let git = find_program("git", workspace)
            .ok_or_else(|| io::Error::other("git is not installed"))?;
        Ok(Self {
            root: root.to_owned(),
            folder,
            omp_home: workspace.home.canonicalize()?,
            user_home: workspace.variable("HOME").map(Into::into),
            added: workspace.added.clone(),
            git,
            passed: PASSED_VARIABLES
                .into_iter()
                .filter_map(|name| Some((name, workspace.variables.get(OsStr::new(name))?.clone())))
                .collect(),
            packer: Arc::default(),
            sync_time: SyncTime::Now,
            _lock: lock,
        })
    }

    /// Makes the snapshots whose recorded root is `earlier` readable here, as is needed once a project has moved.
    ///
    /// Their own store stays, so a snapshot's root always names a store that holds it.
    pub fn adopt(&self, workspace: &Workspace, earlier: &Path) -> io::Result<()> {
        let folder = Self::folder_for(workspace, earlier);
        if folder == self.folder || !folder.exists() {
            return Ok(());
        }
        let other = Self::at(workspace, folder, earlier)?;
        let unpacked = other.packing_lock()?;
        unpacked.lock()?;
        other.repair()?;
        link_all(&other.folder.join("objects"), &self.folder.join("objects"))?;
        link_all(&other.folder.join(DROPPED), &self.folder.join(DROPPED))
    }

    /// The repository whose work tree the workspace is, if it is one.
    pub(super) fn repository(&self) -> Option<Repository> {
        Repository::with_program(self.git.clone(), &self.root)
    }

    pub(super) fn git(&self, arguments: &[&str]) -> Command {
        let mut git = git::command(&self.git, &self.folder, self.variables(None));
        git.args(git_arguments(arguments));
        git
    }

    /// Runs git, and returns its output.
    pub(super) fn run(&self, arguments: &[&str]) -> io::Result<Vec<u8>> {
        exchange(&mut self.git(arguments), |_| Ok(()))
    }

    /// The uncompressed size of each object. One that is missing or damaged has none.
    pub(super) fn sizes(&self, ids: &[&str]) -> io::Result<Vec<Option<u64>>> {
        let mut measure = self.git(&["cat-file", "--buffer", "--batch-check=%(objectsize)"]);
        let sizes =
            exchange(&mut measure, |out| ids.iter().try_for_each(|id| writeln!(out, "{id}")))?;
        Ok(String::from_utf8_lossy(&sizes).lines().map(|size| size.parse().ok()).collect())
    }

    /// All of git's variables. With a scratch folder, git reads the store and writes there.
    pub(super) fn variables<'a>(
        &'a self,
        scratch: Option<&'a Path>,
    ) -> Vec<(&'static str, &'a OsStr)> {
        let mut variables =
            vec![("GIT_DIR", self.folder.as_os_str()), ("GIT_CONFIG_NOSYSTEM", "1".as_ref())];
        let nothing = OsStr::new("/dev/null");
        variables.extend([("GIT_CONFIG_GLOBAL", nothing), ("XDG_CONFIG_HOME", nothing)]);
        variables.extend(self.passed.iter().map(|(name, value)| (*name, value.as_os_str())));
        if let Some(scratch) = scratch {
            variables.push(("GIT_OBJECT_DIRECTORY", scratch.as_os_str()));
            // It is relative to the store, whose path may hold the list's separator.
            variables.push(("GIT_ALTERNATE_OBJECT_DIRECTORIES", "objects".as_ref()));
        }
        variables
    }

    /// Moves the pack of the snapshot `tree` into the store, with the index beside it.
    pub(super) fn add_pack(&self, new: &Path, tree: &str, checksum: &Id) -> io::Result<()> {
        let pack = self.packs().join(format!("{SNAPSHOT}-{tree}-{}.pack", hex::encode(checksum)));
        // One that is there already may have been synced.
        if !is_sound(&pack) {
            create_private_folder(&self.packs())?;
            fs::rename(new, &pack)?;
            fs::rename(new.with_extension("idx"), pack.with_extension("idx"))?;
        }
        self.packer.note_growth(self.folder.clone());
        self.packer.sync_pack(pack, self.sync_time)
    }

    /// Asks git only about a tree whose own pack is gone.
    pub(super) fn holds(&self, tree: &str) -> io::Result<bool> {
        let own = self.packs_named(&format!("{SNAPSHOT}-{tree}"))?;
        Ok(own.iter().any(|pack| is_whole(pack)) || self.objects()?.read(tree)?.is_some())
    }

    /// Makes again the indexes that a power cut took. A pack that it damaged gets none, and so git passes over it.
    pub(super) fn repair(&self) -> io::Result<()> {
        let is_intact = |pack: &Path| match fs::metadata(pack) {
            Ok(found) if found.len() <= MAX_UNSYNCED_BYTES => is_sound(pack),
            _ => is_whole(pack),
        };
        for pack in self.packs_named(SNAPSHOT)?.into_iter().filter(|pack| !is_intact(pack)) {
            let (scratch, index) = (self.scratch()?, pack.with_extension("idx"));
            let new = scratch.path().join("new.idx");
            match exchange(self.git(&["index-pack", "-o"]).args([&new, &pack]), |_| Ok(())) {
                Ok(_) => fs::rename(new, index)?,
                // Its writer has put the index in place meanwhile.
                Err(_) if is_intact(&pack) => {}
                Err(error) => {
                    tracing::warn!(%error, "a snapshot is damaged");
                    let _ = fs::remove_file(index);
                }
            }
        }
        Ok(())
    }

    fn packs(&self) -> PathBuf {
        self.folder.join("objects/pack")
    }

    fn packs_named(&self, prefix: &str) -> io::Result<Vec<PathBuf>> {
        let names = names_in(&self.packs())?.into_iter();
        let names = names.filter(|name| name.starts_with(prefix) && name.ends_with(".pack"));
        Ok(names.map(|name| self.packs().join(name)).collect())
    }

    /// An empty folder of objects, which goes when it is dropped.
    pub(super) fn scratch(&self) -> io::Result<tempfile::TempDir> {
        let all = self.folder.join(SCRATCH);
        create_private_folder(&all)?;
        let scratch = tempfile::tempdir_in(all)?;
        create_private_folder(&scratch.path().join("pack"))?;
        Ok(scratch)
    }

    pub(super) fn remove_abandoned_scratch(&self) -> io::Result<()> {
        for entry in fs::read_dir(self.folder.join(SCRATCH))?.flatten() {
            let changed = entry.metadata().and_then(|metadata| metadata.modified());
            if changed.is_ok_and(|changed| changed.elapsed().is_ok_and(|age| age > ABANDONED)) {
                fs::remove_dir_all(entry.path())?;
            }
        }
        Ok(())
    }

    /// The file that whoever packs the store has locked.
    pub(super) fn packing_lock(&self) -> io::Result<File> {
        open_private(&self.folder.join("packing"))
    }

    pub(super) fn objects(&self) -> io::Result<Objects> {
        let mut child = self.git(&["cat-file", "--batch"]).stderr(Stdio::null()).spawn()?;
        let answers = child.stdout.take().map(BufReader::new).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Objects { child, answers })
    }
}

/// A git command's arguments, after the settings that every store has.
pub(super) fn git_arguments<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    let settings = SETTINGS.into_iter().flat_map(|setting| ["-c", setting]);
    settings.chain(arguments.iter().copied()).collect()
}

/// Takes a share of the store's lock, and makes the store if there is none.
fn enter(folder: &Path) -> io::Result<File> {
    let path = folder.join(LOCK);
    let lock = loop {
        create_private_folder(folder)?;
        // NFS grants a shared lock only on a file that is open for reading.
        let lock = match private_options().read(true).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !folder.exists() => continue,
            lock => lock?,
        };
        lock.lock_shared()?;
        // `omp gc` may have deleted the store while this process waited.
        let held = lock.metadata()?.ino();
        if fs::metadata(&path).is_ok_and(|found| found.ino() == held) {
            break lock;
        }
    };
    lock.set_modified(SystemTime::now())?;
    // Git takes a folder for a repository once it has a `HEAD`, so that comes last. A power cut can leave it empty.
    if !fs::read(folder.join("HEAD"))
        .is_ok_and(|head| head.starts_with(b"ref: ") && head.ends_with(b"\n"))
    {
        create_private_folder(&folder.join("objects/pack"))?;
        create_private_folder(&folder.join("refs"))?;
        // Up to omp's home.
        folder.join("objects").ancestors().take(4).try_for_each(sync::folder_barrier)?;
        replace(&folder.join("HEAD"), b"ref: refs/heads/none\n")?;
    }
    Ok(lock)
}

/// Ids come from logs, and a log may have been imported.
pub(super) fn is_id(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Reads objects through one process.
pub(super) struct Objects {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Objects {
    /// So many names fit in a pipe, so that asking never waits for git while git waits to be read.
    const MAX_ASKED_TOGETHER: usize = 128;

    /// `None` if the store lacks it.
    pub fn read(&mut self, name: &str) -> io::Result<Option<Vec<u8>>> {
        self.read_up_to(name, usize::MAX)
    }

    /// As [`Self::read`], but also `None` if it is larger than this.
    pub fn read_up_to(&mut self, name: &str, max_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        self.ask(&[name])?;
        self.answer(max_bytes)
    }

    /// Reads many objects, with far less waiting than one at a time.
    pub fn read_all(&mut self, names: &[impl AsRef<str>]) -> io::Result<Vec<Option<Vec<u8>>>> {
        let mut objects = Vec::with_capacity(names.len());
        for names in names.chunks(Self::MAX_ASKED_TOGETHER) {
            self.ask(names)?;
            for _ in names {
                objects.push(self.answer(usize::MAX)?);
            }
        }
        Ok(objects)
    }

    fn ask(&mut self, names: &[impl AsRef<str>]) -> io::Result<()> {
        let lines: String = names.iter().flat_map(|name| [name.as_ref(), "\n"]).collect();
        self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(lines.as_bytes())
    }

    fn answer(&mut self, max_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        let mut header = String::new();
        self.answers.read_line(&mut header)?;
        // For a missing object it repeats the name, which may have any words, and ends in `missing`.
        let size = header.split_whitespace().last().and_then(|size| size.parse::<usize>().ok());
        let Some(size) = size else { return Ok(None) };
        if size > max_bytes {
            io::copy(&mut (&mut self.answers).take(size as u64 + 1), &mut io::sink())?;
            return Ok(None);
        }
        let mut bytes = vec![0; size + 1];
        self.answers.read_exact(&mut bytes)?;
        bytes.pop();
        Ok(Some(bytes))
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
