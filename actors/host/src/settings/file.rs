//! Small files that people edit and omp rewrites: reading them, and replacing them safely.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::path::Path;

use omp_engine::UserError;
use omp_store::files;

use crate::files::disk::{broken_link, real_path};
use crate::files::text_file::Text;

const MAX_BYTES: u64 = 4 << 20;

/// A small file's text, or `None` when there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, UserError> {
    match Text::found(path, MAX_BYTES) {
        Err(_) if path.canonicalize().is_ok_and(|real| real == Path::new("/dev/null")) => {
            Ok(Some(String::new()))
        }
        Ok(None) => check_absent(path).map(|()| None),
        found => found?.map(Text::exact).transpose(),
    }
}

/// Fails if a link to nothing is why `path` was not found: its maker believes that what it led to counts.
pub fn check_absent(path: &Path) -> Result<(), UserError> {
    broken_link(path).map_or(Ok(()), |link| {
        Err(UserError::new(format!("`{}` links to nothing", link.display()))
            .hint("restore what it led to, or remove the link"))
    })
}

/// As [`read`], but a `Config.yml`, `config.yaml` or `config.yml.txt` in the place of `config.yml` is an error: its
/// writer believes that it counts.
pub fn read_expected(path: &Path) -> Result<Option<String>, UserError> {
    if let Some(text) = read(path)? {
        return Ok(Some(text));
    }
    let right = path.file_name().unwrap_or_default().to_string_lossy();
    let is_meant = |name: &String| {
        *name != right
            && name.to_lowercase().trim_end_matches(".txt").replace(".yaml", ".yml") == right
    };
    let beside = path.parent().and_then(|folder| files::names_in(folder).ok());
    match beside.into_iter().flatten().find(is_meant) {
        Some(name) => Err(UserError::new(format!(
            "omp reads `{right}`, not {}",
            path.with_file_name(name).display()
        ))
        .hint("rename it")),
        None => Ok(None),
    }
}

/// The error for a file that does not parse: the parser's `reason`, and the likely slip, which may be hard to see in an
/// editor.
pub fn invalid(path: &Path, text: &str, reason: &str) -> UserError {
    let is_yaml = path.extension().is_none_or(|end| end != "json");
    let slip = |line: &str| {
        let content = line.trim_start();
        let is_odd_space = |c: char| c.is_whitespace() && !c.is_ascii();
        Some(match () {
            _ if content.starts_with(['#', '/']) => return None,
            _ if line.contains(is_odd_space) => "has a no-break or wide space, not a plain one",
            _ if line.contains(['“', '”']) => "has curly quotes, not straight ones",
            _ if is_yaml && line[..line.len() - content.len()].contains('\t') => {
                "is indented with a tab, not spaces"
            }
            _ if is_yaml && line.contains(": !") => {
                "has a value that starts with `!`, which needs quotes"
            }
            _ => return None,
        })
    };
    let found = text.lines().zip(1..).find_map(|(line, number)| Some((number, slip(line)?)));
    let slip = found.map(|(number, slip)| format!(" (line {number} {slip})")).unwrap_or_default();
    UserError::new(format!("{} is not valid: {reason}{slip}", path.display()))
        .hint("correct the file; omp has not changed it")
}

/// Replaces a file by `change(its text)`, atomically and privately, while other omp processes wait their turn. A
/// missing file reads as empty, a symbolic link stays one, and the encoding and line ends stay as they were.
pub fn update(
    path: &Path,
    change: impl FnOnce(&str) -> Result<String, UserError>,
) -> Result<(), UserError> {
    let _lock = lock(path).map_err(|error| unsaved(path, &error))?;
    rewrite(path, None, change)
}

/// As [`update`], for a file in a project, where a lock file would be litter. Others may read it too, so it keeps its
/// mode.
pub fn update_shared(
    path: &Path,
    change: impl FnOnce(&str) -> Result<String, UserError>,
) -> Result<(), UserError> {
    rewrite(path, path.metadata().ok().map(|found| found.permissions()), change)
}

fn rewrite(
    path: &Path,
    mode: Option<Permissions>,
    change: impl FnOnce(&str) -> Result<String, UserError>,
) -> Result<(), UserError> {
    let found = Text::found(path, MAX_BYTES)?;
    let form = found.as_ref().map(|text| text.form).unwrap_or_default();
    let old = found.map(Text::exact).transpose()?.unwrap_or_default();
    let new = change(&old)?;
    if new == old { Ok(()) } else { replace_bytes(path, &form.encode(&new), mode) }
}

/// Writes a whole file, atomically and privately.
pub fn replace(path: &Path, text: &str) -> Result<(), UserError> {
    replace_bytes(path, text.as_bytes(), None)
}

/// Empties a file, if there is one.
pub fn clear(path: &Path) -> Result<(), UserError> {
    if path.exists() { replace(path, "") } else { Ok(()) }
}

fn replace_bytes(path: &Path, bytes: &[u8], mode: Option<Permissions>) -> Result<(), UserError> {
    let fill = |mut file: &File| {
        file.write_all(bytes)?;
        if let Some(mode) = mode {
            file.set_permissions(mode)?;
        }
        omp_store::sync::full(file)
    };
    let written = real_path(path).and_then(|target| {
        files::create_private_parent(&target)?;
        files::replace_with(&target, fill)
    });
    written.map_err(|error| unsaved(path, &error))
}

/// The error for a file that could not be written.
pub fn unsaved(path: &Path, error: &io::Error) -> UserError {
    UserError::new(format!("cannot save {}: {error}", path.display()))
        .hint("check that its folder can be written to, and that the disk has room")
}

/// Waits for the lock on `path`. That is a file of its own, since a lock on the one that is replaced would go with it.
pub fn lock(path: &Path) -> io::Result<File> {
    let name = format!(".{}.lock", path.file_name().unwrap_or_default().display());
    let file = files::open_private(&files::create_private_parent(path)?.join(name))?;
    file.lock()?;
    Ok(file)
}
