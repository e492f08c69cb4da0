//! The rules about files, applied to those that go with a message.

use omp_engine::{Attachment, Message, UserError};
use omp_host::Config;

use super::Permissions;

/// Refuses a message with a file that the rules keep from the model, whoever attached it.
pub fn check_attachments(message: &Message, config: &Config) -> Result<(), UserError> {
    if message.attachments.is_empty() {
        return Ok(());
    }
    let permissions = Permissions::load(config)?;
    for Attachment { path, .. } in &message.attachments {
        if let Some(why) = permissions.denial_of(&config.workspace.resolve(path), config) {
            return Err(UserError::new(format!("cannot attach `{path}`: {why}"))
                .hint("leave out the file, or change that rule"));
        }
    }
    Ok(())
}
