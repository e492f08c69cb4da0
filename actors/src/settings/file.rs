//! Small files that people edit and omp rewrites: reading them, and replacing them safely.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use omp_engine::UserError;
use serde_json::{Map, Value};

const MAX_MIB: u64 = 4;

/// The text of a file, with its byte order mark if it has one. `None` when there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, UserError> {
    let unreadable = |reason: String| {
        UserError::new(format!("cannot read {}: {reason}", path.display()))
            .hint("correct the file, or move it away")
    };
    // Without `NONBLOCK`, opening a named pipe that a repository has linked to would wait for ever.
    let flags = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
    let file = match File::options().read(true).custom_flags(flags).open(path) {
        Ok(file) => file,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Err(error) => return Err(unreadable(error.to_string())),
    };
    let mut bytes = Vec::new();
    file.take((MAX_MIB << 20) + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| unreadable(error.to_string()))?;
    if bytes.len() as u64 > MAX_MIB << 20 {
        return Err(unreadable(format!("it is larger than {MAX_MIB} MiB")));
    }
    String::from_utf8(bytes).map(Some).map_err(|_| unreadable("it is not saved as UTF-8".into()))
}

/// The keys of a YAML file. `None` when there is no such file.
pub fn read_yaml(path: &Path) -> Result<Option<Map<String, Value>>, UserError> {
    read(path)?.map(|text| keys_of(path, &text)).transpose()
}

pub(crate) fn keys_of(path: &Path, text: &str) -> Result<Map<String, Value>, UserError> {
    let invalid = |reason: &str| {
        UserError::new(format!("{} is not valid: {reason}", path.display()))
            .hint("correct the file; omp has not changed it")
    };
    match parse_yaml(text).map_err(|reason| invalid(&reason))? {
        Value::Object(keys) => Ok(keys),
        Value::Null => Ok(Map::new()),
        _ => Err(invalid("expected lines of `key: value`, from line 1")),
    }
}

/// An error names the line but does not quote it, as it may hold a key.
pub(crate) fn parse_yaml(text: &str) -> Result<Value, String> {
    // `off` and `no` are words here, not booleans, and `007` is not 7.
    let options = serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text.trim_start_matches('\u{feff}'), options)
        .map_err(|error| error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
}

/// Replaces a file by `change(its text)`, atomically and privately, while other omp processes wait their turn. A
/// missing file reads as empty, and a symbolic link stays one.
pub fn update(
    path: &Path,
    change: impl FnOnce(&str) -> Result<String, UserError>,
) -> Result<(), UserError> {
    let _lock = lock(path).map_err(|error| unsaved(path, &error))?;
    let old = read(path)?.unwrap_or_default();
    let new = change(&old)?;
    if new == old { Ok(()) } else { replace(path, &new) }
}

/// Writes a whole file, atomically and privately.
pub fn replace(path: &Path, text: &str) -> Result<(), UserError> {
    let write = || {
        let target = link_target(path);
        let mut file = tempfile::NamedTempFile::new_in(private_parent(&target)?)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&target)?;
        Ok(())
    };
    write().map_err(|error| unsaved(path, &error))
}

pub(crate) fn unsaved(path: &Path, error: &io::Error) -> UserError {
    UserError::new(format!("cannot save {}: {error}", path.display()))
        .hint("check that its folder can be written to, and that the disk has room")
}

pub(crate) fn private_parent(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    Ok(folder)
}

/// A file of its own, since a lock on the one that is replaced would go with it.
pub(crate) fn lock(path: &Path) -> io::Result<File> {
    let name = format!(".{}.lock", path.file_name().unwrap_or_default().display());
    let path = private_parent(path)?.join(name);
    let file = File::options().create(true).append(true).mode(0o600).open(path)?;
    file.lock()?;
    Ok(file)
}

/// Unlike `canonicalize`, follows a link whose target is yet to be made.
fn link_target(path: &Path) -> PathBuf {
    const MAX_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), follow);
    chain.take(MAX_LINKS).last().unwrap_or_default()
}
