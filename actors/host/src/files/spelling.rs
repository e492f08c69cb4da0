//! A file's name as it was typed, and as its folder spells it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::accents;

/// Whether a name could be spelt in another way that looks the same.
pub fn has_lookalikes(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().iter().any(|byte| *byte == b' ' || !byte.is_ascii())
}

/// The path with each part that does not exist replaced by its one lookalike: macOS writes accents apart from their
/// letters, and a narrow space into the name of each screenshot.
pub fn as_spelt(path: &Path) -> PathBuf {
    let looks = |name: &OsString| {
        name.to_str().map(|name| accents::composed(name).replace(['\u{a0}', '\u{202f}'], " "))
    };
    path.iter().fold(PathBuf::new(), |folder, part| {
        let typed = folder.join(part);
        if !has_lookalikes(part.as_ref()) || is_there(&typed) {
            return typed;
        }
        let wanted = looks(&part.to_owned());
        let alike = names_in(&folder).filter(|name| wanted.is_some() && looks(name) == wanted);
        match &alike.collect::<Vec<_>>()[..] {
            [only] => folder.join(only),
            _ => typed,
        }
    })
}

/// Why there is nothing at `path`. `advice` follows where no name is near.
pub fn no_such_file(path: &Path, advice: &str) -> String {
    near_miss(path).unwrap_or_else(|| format!("there is no such file; {advice}"))
}

/// Names what the first part of `path` that does not exist may have meant, such as the same in another letter case.
pub fn near_miss(path: &Path) -> Option<String> {
    let missing = path.ancestors().take_while(|it| !is_there(it)).last()?;
    let typed = missing.file_name()?.to_string_lossy();
    let wanted = typed.to_lowercase();
    let (distance, name) = names_in(missing.parent()?)
        .map(|name| name.to_string_lossy().into_owned())
        .map(|name| (strsim::damerau_levenshtein(&name.to_lowercase(), &wanted), name))
        .filter(|(distance, _)| *distance <= 2.min(wanted.len() / 3))
        .min()?;
    Some(if distance == 0 && name.contains('\u{fffd}') {
        "its name is not UTF-8; reach it with `bash` and a wildcard".into()
    } else {
        format!("there is no `{typed}`, but its folder has `{name}`")
    })
}

fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn names_in(folder: &Path) -> impl Iterator<Item = OsString> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name())
}
