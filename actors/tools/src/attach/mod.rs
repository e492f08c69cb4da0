//! `@path`: a file that goes with a message.

pub mod mentions;

use std::io::{self, Read};
use std::path::Path;

use mentions::Mention;
use omp_engine::{Attachment, Message, UserError};
use omp_host::Workspace;
use omp_host::files::text_file;

use crate::picture::{self, Fault};

const MAX_BYTES: u64 = 4 << 20;

/// The file that a mention in a prompt means, as it is written there.
pub fn named_by<'a>(mention: Mention<'a>, workspace: &Workspace) -> Option<&'a str> {
    mention.readings().into_iter().find(|path| workspace.resolve(path).is_file())
}

/// Attaches a text file or an image to a message. `path` is as the user wrote it, without the `@`. It blocks.
pub fn file(message: &mut Message, path: &str, workspace: &Workspace) -> Result<(), UserError> {
    let place = workspace.resolve(path);
    if let Ok(Some(bytes)) = image_bytes(&place) {
        let picture =
            picture::fit(&bytes).map_err(|fault| refusal(&format!("`{path}`"), &fault))?;
        let dimensions = picture.dimensions();
        let text = format!("[An attached image: {dimensions}]");
        message.attachments.push(Attachment {
            path: path.to_owned(),
            text,
            dimensions: Some(dimensions),
        });
        message.images.push(picture.image);
    } else {
        let text = text_file::read(&place, MAX_BYTES)?;
        message.attachments.push(Attachment { path: path.to_owned(), text, dimensions: None });
    }
    Ok(())
}

/// Attaches each file that the user named. Any other `@word`, such as a decorator or a folder, is only text, and so is
/// whatever a server's prompt or a command's file put in the message. It blocks.
pub fn mentioned(
    message: &mut Message,
    typed: &str,
    workspace: &Workspace,
) -> Result<(), UserError> {
    for mention in mentions::in_prompt(typed) {
        let path = named_by(mention, workspace);
        if let Some(path) =
            path.filter(|path| message.attachments.iter().all(|attached| attached.path != *path))
        {
            file(message, path, workspace).map_err(|error| {
                error.hint("to name the file without attaching it, leave out the @")
            })?;
        }
    }
    Ok(())
}

/// Checks a message's images and fits them to what providers take, since a client may send anything.
pub async fn check_images(message: &mut Message) -> Result<(), UserError> {
    for (image, number) in message.images.iter_mut().zip(1..) {
        let admitted = picture::admit(std::mem::take(&mut image.base64)).await;
        *image = admitted.map_err(|fault| refusal(&format!("image {number}"), &fault))?.image;
    }
    Ok(())
}

/// The file's bytes, if it is a regular file that begins as an image. Of one too large, enough to tell so.
pub(crate) fn image_bytes(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let (mut file, mut bytes) = (omp_host::files::disk::open(path)?, Vec::new());
    file.by_ref().take(16).read_to_end(&mut bytes)?;
    if !picture::is_image(&bytes) {
        return Ok(None);
    }
    file.take(picture::MAX_SOURCE_BYTES).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

fn refusal(name: &str, fault: &Fault) -> UserError {
    UserError::new(format!("cannot attach {name}: {fault}"))
        .hint("save it again as a PNG or a JPEG, smaller if need be")
}
