//! The whole of an output that was cut, in a file of the session's folder.
//!
//! Invariant: the file is a prefix of the output. After one piece could not be written, no later one is.

use super::excerpt::Kept;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use omp_engine::{CallId, State};
use omp_store::files;

const MAX_BYTES: u64 = 256 << 20;
/// A larger artifact is left for the system to write out, since the next step would wait seconds for it.
const MAX_SYNCED_BYTES: u64 = 8 << 20;
const BATCH_BYTES: usize = 32 * 1024;

/// Where `artifact://<call>` is.
pub fn path(session: &Path, call: CallId) -> PathBuf {
    session.join(omp_store::ARTIFACTS).join(call.to_string())
}

/// The file of `artifact://<call>`, if there is one. An output that the model is not sent whole gets its file here, from
/// the log.
pub fn find(session: &Path, state: &State, call: CallId) -> Option<PathBuf> {
    let path = path(session, call);
    if !path.exists() {
        let output = &state.call(call).filter(|_| state.abridged.contains_key(&call))?.output;
        create_private(&path).and_then(|mut file| file.write_all(output.as_bytes())).ok()?;
    }
    Some(path)
}

/// Has a finished artifact reach the disk before the event that points the model to it.
pub async fn sync(path: PathBuf) {
    let synced = omp_host::blocking(move || {
        if !path.metadata().is_ok_and(|file| file.len() <= MAX_SYNCED_BYTES) {
            return Ok(());
        }
        // The file, its name, and the name of the folder that it may be the first in.
        path.ancestors().take(3).try_for_each(|it| omp_store::sync::barrier(&File::open(it)?))
    });
    if let Err(error) = synced.await {
        tracing::warn!(%error, "an artifact was not synced");
    }
}

/// The file that keeps the whole of one call's output.
pub struct Artifact {
    path: PathBuf,
    file: Option<File>,
    unwritten: String,
    written: u64,
    stopped: Option<String>,
}

impl Artifact {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, unwritten: String::new(), written: 0, stopped: None }
    }

    /// Adds text. Nothing touches the disk until the artifact is `needed`.
    pub fn push(&mut self, text: &str, needed: bool) {
        if self.stopped.is_none() {
            self.unwritten.push_str(text);
        }
        if needed && self.unwritten.len() >= BATCH_BYTES {
            self.write();
        }
    }

    pub fn finish(&mut self, needed: bool) -> Kept {
        if needed {
            self.flush();
        }
        self.stopped.clone().map_or(Kept::All, |why| Kept::First { bytes: self.written, why })
    }

    pub fn flush(&mut self) {
        if !self.unwritten.is_empty() {
            self.write();
        }
    }

    fn write(&mut self) {
        self.stopped = self.append().err().map(|error| error.to_string());
        self.unwritten.clear();
    }

    fn append(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(create_private(&self.path)?),
        };
        let fits = self.unwritten.floor_char_boundary((MAX_BYTES - self.written) as usize);
        file.write_all(&self.unwritten.as_bytes()[..fits])?;
        self.written += fits as u64;
        if fits < self.unwritten.len() {
            return Err(io::Error::other(format!("the limit is {} MiB", MAX_BYTES >> 20)));
        }
        Ok(())
    }
}

/// Creates an empty private file, and its folder.
pub fn create_private(path: &Path) -> io::Result<File> {
    files::create_private_parent(path)?;
    files::private_options().truncate(true).open(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_written_after_the_limit_and_the_limit_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let mut artifact = Artifact::new(path(folder.path(), 1));
        artifact.written = MAX_BYTES - 4;
        artifact.push(&"界".repeat(BATCH_BYTES), true);
        artifact.push("a", true);
        let why = "the limit is 256 MiB".to_owned();
        assert_eq!(artifact.finish(true), Kept::First { bytes: MAX_BYTES - 1, why });
        assert_eq!(std::fs::read_to_string(path(folder.path(), 1)).unwrap(), "界");
    }
}
