//! A file's name as it was typed, and as its folder spells it.

use std::path::{Path, PathBuf};

use omp_store::files::names_in;

use super::accents;

/// Whether a name could be spelt in another way that looks the same.
pub fn has_lookalikes(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().iter().any(|byte| *byte == b' ' || !byte.is_ascii())
}

/// The path with each part that does not exist replaced by its one lookalike: macOS writes accents apart from their
/// letters, and a narrow space into the name of each screenshot.
pub fn as_spelt(path: &Path) -> PathBuf {
    let looks = |name: &str| accents::composed(name).replace(['\u{a0}', '\u{202f}'], " ");
    path.iter().fold(PathBuf::new(), |folder, part| {
        let typed = folder.join(part);
        if !has_lookalikes(part.as_ref()) || is_there(&typed) {
            return typed;
        }
        let wanted = part.to_str().map(looks);
        let mut alike = names_in(&folder).unwrap_or_default();
        alike.retain(|name| Some(looks(name)) == wanted);
        match &alike[..] {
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
        .ok()?
        .into_iter()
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
