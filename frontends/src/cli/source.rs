//! The session that a reading command was given.

use omp_engine::UserError;
use omp_host::Host;
use omp_store::SessionFolder;

use super::say;
use crate::archive;

/// Finds a session by its name or its file. A file's warnings go to stderr.
pub fn session_to_read(host: &Host, name: &str) -> Result<SessionFolder, UserError> {
    let opened = archive::open(host, name)?;
    opened.warnings.iter().for_each(|warning| say("warning", warning));
    Ok(opened.folder)
}
