//! Private files and folders, atomic writes, and files that carry their own checksum.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) type Checksum = [u8; 8];

pub(crate) fn checksum(bytes: &[u8]) -> Checksum {
    let hash = blake3::hash(bytes);
    std::array::from_fn(|index| hash.as_bytes()[index])
}

/// Opens a file for writing, without truncating it, and creates it for the user's eyes alone.
pub fn open_private(path: &Path) -> io::Result<File> {
    private_options().open(path)
}

/// Options that open a file as [`open_private`] does, for a caller that also reads, appends or truncates.
pub fn private_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(false).mode(0o600);
    options
}

/// Creates a folder and its missing parents, for the user's eyes alone.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Creates the folder that is to hold `path`, as [`create_private_folder`] does, and returns it.
pub fn create_private_parent(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    create_private_folder(folder).map(|()| folder)
}

/// Replaces a file atomically by a private one, so that others see the old bytes or the new. It does not sync.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with(path, |mut file| file.write_all(bytes))
}

/// As [`replace`], where `fill` writes the new file, and syncs it if it must outlive a power cut.
pub fn replace_with<T>(path: &Path, fill: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
    let file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    let result = fill(file.as_file())?;
    file.persist(path)?;
    Ok(result)
}

/// How many threads should share work on many files: one for each core, up to `max`.
pub fn thread_count(max: usize) -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(max)
}

/// Folders that have gained an entry which a power cut could still take away.
#[derive(Debug, Default)]
pub(crate) struct UnsyncedFolders(Vec<PathBuf>);

impl UnsyncedFolders {
    /// Creates a private folder and any missing parents.
    pub fn create(&mut self, folder: &Path) -> io::Result<()> {
        let missing = folder.ancestors().take_while(|folder| !folder.exists());
        for parent in missing.filter_map(Path::parent) {
            self.add(parent);
        }
        create_private_folder(folder)
    }

    pub fn add(&mut self, folder: &Path) {
        if !folder.as_os_str().is_empty() && !self.0.iter().any(|known| known == folder) {
            self.0.push(folder.to_owned());
        }
    }

    /// Syncs each with `how`, which is one of the functions of [`crate::sync`].
    pub fn sync(&mut self, how: fn(&File) -> io::Result<()>) -> io::Result<()> {
        self.0.iter().try_for_each(|folder| how(&File::open(folder)?))?;
        self.0.clear();
        Ok(())
    }
}

/// The names in a folder, which may be absent.
pub fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

/// A file's size and time, which change whenever it is written to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub(crate) bytes: u64,
    pub(crate) modified: SystemTime,
}

impl Stamp {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self { bytes: metadata.len(), modified: metadata.modified().ok()? })
    }
}

/// Writes a checksum, a length and MessagePack over the start of the file.
///
/// There is no rename and no sync, which would cost more than the log's own. A reader that meets half a write sees a
/// wrong checksum, and does without the file.
pub(crate) fn write_checked(path: &Path, value: &impl Serialize) -> io::Result<File> {
    let mut bytes = vec![0; 16];
    rmp_serde::encode::write_named(&mut bytes, value).map_err(io::Error::other)?;
    let (header, body) = bytes.split_at_mut(16);
    header[..8].copy_from_slice(&checksum(body));
    header[8..].copy_from_slice(&(body.len() as u64).to_be_bytes());
    let mut file = open_private(path)?;
    file.write_all(&bytes)?;
    Ok(file)
}

/// Reads what [`write_checked`] wrote, or `None` if the file is absent or damaged.
pub(crate) fn read_checked<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let bytes = fs::read(path).ok()?;
    let (expected, rest) = bytes.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let body = rest.get(..usize::try_from(u64::from_be_bytes(*length)).ok()?)?;
    (checksum(body) == *expected).then(|| rmp_serde::from_slice(body).ok())?
}
