//! `@path`: a file that goes with a message.

use omp_engine::{Attachment, Message, UserError};

use crate::{Environment, text_file};

const MOST_BYTES: u64 = 4 << 20;

/// `path` is as the user wrote it, without the `@`.
pub fn file(message: &mut Message, path: &str, environment: &Environment) -> Result<(), UserError> {
    let text = text_file::read(&environment.resolve(path), MOST_BYTES)?;
    message.attachments.push(Attachment { path: path.to_owned(), text });
    Ok(())
}
