//! The folder in which a stored session goes on, and the question about one that came with an import.

use std::io::{IsTerminal, stderr, stdin};
use std::path::{Path, PathBuf};

use omp_engine::UserError;
use omp_store::SessionFolder;
use omp_text::sanitize;

use crate::confirm::agrees;

/// The folder in which a session goes on, if that is not `here`.
///
/// Anyone may have written an imported file, so the folder that it names counts only once the user has agreed to it.
pub fn own_folder(session: &SessionFolder, here: &Path) -> Result<Option<PathBuf>, UserError> {
    let named = session.meta().filter(|meta| !meta.is_in(here));
    let real = named.and_then(|meta| Path::new(&meta.cwd).canonicalize().ok());
    let Some(folder) = real.filter(|it| it != here && it.is_dir()) else { return Ok(None) };
    if !has_foreign_folder(session)? {
        return Ok(Some(folder));
    }
    let [there, here] = [&*folder, here].map(|it| sanitize(&it.to_string_lossy()).to_string());
    let news = format!("session came from a file, which says that it ran in {there}");
    let question = format!("This {news}.\nWork there? If not, it goes on in {here}.");
    let can_ask = stdin().is_terminal() && stderr().is_terminal();
    match can_ask.then(|| agrees(&question)) {
        Some(Ok(Some(is_agreed))) => Ok(is_agreed.then_some(folder)),
        _ => Err(UserError::usage(format!("the {news}"))
            .hint("say where it is to work: give `--cwd` that folder, or `--cwd .` for this one")),
    }
}

/// Whether only an imported file vouches for the session's folder.
pub fn has_foreign_folder(session: &SessionFolder) -> Result<bool, UserError> {
    Ok(session.is_temporary() || session.load()?.state.has_foreign_folder)
}
