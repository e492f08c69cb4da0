//! The session that a reading command was given.

use omp_actors::{Environment, archive};
use omp_engine::UserError;
use omp_store::SessionFolder;

use super::say;

/// A file's warnings go to stderr.
pub fn session_to_read(environment: &Environment, name: &str) -> Result<SessionFolder, UserError> {
    let opened = archive::open(environment, name)?;
    opened.warnings.iter().for_each(|warning| say("warning", warning));
    Ok(opened.folder)
}
