//! One workspace's private git directory.
//!
//! git is only a store of objects here. It never sees the work tree, a setting or a variable of the user's, so no
//! filter, hook or monitor can run. Objects are only added, so any number of processes can share it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use bstr::ByteSlice;

use crate::Environment;
use crate::process::find_program;
use crate::project::Project;

const SETTINGS: [&str; 7] = [
    "core.sharedRepository=0600",
    "core.compression=1",
    "core.fsync=objects",
    "core.fsyncMethod=batch",
    "core.protectNTFS=false",
    "core.protectHFS=false",
    "repack.writeBitmaps=false",
];

pub struct Vault {
    pub(super) root: PathBuf,
    pub(super) folder: PathBuf,
    pub(super) omp_home: PathBuf,
    pub(super) user_home: Option<PathBuf>,
    git: PathBuf,
    /// Shared by all who use the vault. Pruning takes it alone.
    pub(super) lock: File,
}

impl Vault {
    /// The folder that holds every workspace's.
    pub fn shelf(environment: &Environment) -> PathBuf {
        environment.home.join("snapshots")
    }

    pub fn folder_for(environment: &Environment, root: &Path) -> PathBuf {
        Self::shelf(environment).join(Project::at(root).id())
    }

    pub fn open(environment: &Environment, root: &Path) -> io::Result<Self> {
        Self::at(environment, Self::folder_for(environment, root), root)
    }

    pub(super) fn at(environment: &Environment, folder: PathBuf, root: &Path) -> io::Result<Self> {
        let git = find_program("git", environment)
            .ok_or_else(|| io::Error::other("git is not installed"))?;
        let lock = create(&folder).map_err(|error| {
            io::Error::other(format!("{} cannot be written: {error}", folder.display()))
        })?;
        lock.lock_shared()?;
        Ok(Self {
            root: root.to_owned(),
            folder,
            omp_home: environment.home.canonicalize()?,
            user_home: environment.variable("HOME").map(Into::into),
            git,
            lock,
        })
    }

    pub(super) fn git(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new(&self.git);
        git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        git.env_clear().env("GIT_DIR", &self.folder).env("GIT_CONFIG_NOSYSTEM", "1");
        // A group of its own keeps Ctrl+C from it. It ends with its pipes, so it cannot outlive omp for long.
        git.current_dir(&self.folder).process_group(0);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        git
    }

    pub(super) fn objects(&self) -> io::Result<Objects> {
        let mut child = self.git(&["cat-file", "--batch"]).stderr(Stdio::null()).spawn()?;
        let answers = child.stdout.take().map(BufReader::new).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Objects { child, answers })
    }
}

fn create(folder: &Path) -> io::Result<File> {
    if !folder.join("HEAD").exists() {
        for inner in ["objects/pack", "refs"] {
            DirBuilder::new().recursive(true).mode(0o700).create(folder.join(inner))?;
        }
        replace(&folder.join("HEAD"), b"ref: refs/heads/none\n")?;
    }
    private_file(&folder.join("lock"))
}

fn private_file(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Others see the old bytes or the new, and never a part.
pub(super) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    fs::write(&file, bytes)?;
    file.persist(path)?;
    Ok(())
}

/// Ids come from logs, and a log may have been imported.
pub(super) fn is_id(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Runs git to its end, and returns its output.
pub(super) fn exchange(
    git: &mut Command,
    feed: impl FnOnce(&mut BufWriter<ChildStdin>) -> io::Result<()> + Send,
) -> io::Result<Vec<u8>> {
    let mut child = git.spawn()?;
    let mut input = BufWriter::new(child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?);
    let (output, fed) = std::thread::scope(|scope| {
        let feeding = scope.spawn(move || feed(&mut input).and_then(|()| input.flush()));
        (child.wait_with_output(), feeding.join())
    });
    let output = output?;
    if !output.status.success() {
        let complaint = output.stderr.split_str("\n").next().unwrap_or_default();
        return Err(io::Error::other(format!("git failed ({})", complaint.as_bstr())));
    }
    fed.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    Ok(output.stdout)
}

/// Reads objects one at a time, through one process.
pub(super) struct Objects {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Objects {
    /// `None` if the vault lacks it.
    pub fn read(&mut self, name: &str) -> io::Result<Option<Vec<u8>>> {
        let questions = self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        questions.write_all(format!("{name}\n").as_bytes())?;
        let mut header = String::new();
        self.answers.read_line(&mut header)?;
        // For a missing object it repeats the name, which may have any words, and ends in `missing`.
        let size = header.split_whitespace().last().and_then(|size| size.parse::<usize>().ok());
        let Some(size) = size else { return Ok(None) };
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
