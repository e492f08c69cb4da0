//! Private files and folders, and files that carry their own checksum.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub type Checksum = [u8; 8];

pub fn checksum(bytes: &[u8]) -> Checksum {
    let hash = blake3::hash(bytes);
    std::array::from_fn(|index| hash.as_bytes()[index])
}

/// Opens a file for writing, without truncating it, and creates it for the user's eyes alone.
pub fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Folders that have gained an entry which a power cut could still take away.
#[derive(Debug, Default)]
pub struct UnsyncedFolders(Vec<PathBuf>);

impl UnsyncedFolders {
    /// Creates a private folder and any missing parents.
    pub fn create(&mut self, folder: &Path) -> io::Result<()> {
        let missing = folder.ancestors().take_while(|folder| !folder.exists());
        missing.filter_map(Path::parent).for_each(|parent| self.add(parent));
        DirBuilder::new().recursive(true).mode(0o700).create(folder)
    }

    pub fn add(&mut self, folder: &Path) {
        if !folder.as_os_str().is_empty() && !self.0.iter().any(|known| known == folder) {
            self.0.push(folder.to_owned());
        }
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.0.iter().try_for_each(|folder| File::open(folder)?.sync_all())?;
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

/// Changes whenever a file is written to.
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
pub fn write_checked(path: &Path, value: &impl Serialize) -> io::Result<File> {
    let mut bytes = vec![0; 16];
    rmp_serde::encode::write_named(&mut bytes, value).map_err(io::Error::other)?;
    let (header, body) = bytes.split_at_mut(16);
    header[..8].copy_from_slice(&checksum(body));
    header[8..].copy_from_slice(&(body.len() as u64).to_be_bytes());
    let mut file = open_private(path)?;
    file.write_all(&bytes)?;
    Ok(file)
}

pub fn read_checked<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let bytes = fs::read(path).ok()?;
    let (expected, rest) = bytes.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let body = rest.get(..usize::try_from(u64::from_be_bytes(*length)).ok()?)?;
    (checksum(body) == *expected).then(|| rmp_serde::from_slice(body).ok())?
}
