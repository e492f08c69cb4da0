//! An editor's prompt, as a message.

use agent_client_protocol::v1::schema as acp;
use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource};
use omp_actors::session::Services;
use omp_engine::request::SlashCommand;
use omp_engine::{Attachment, Image, Message, UserError};
use omp_host::Workspace;
use omp_tools::attach;

/// The slash commands to offer the editor.
pub fn commands(services: &Services) -> Vec<acp::AvailableCommand> {
    let command = |SlashCommand { name, arguments, about }| {
        let hint = Some(arguments).filter(|hint| !hint.is_empty());
        let input = hint.map(acp::UnstructuredCommandInput::new);
        acp::AvailableCommand::new(name, about)
            .input(input.map(acp::AvailableCommandInput::Unstructured))
    };
    super::commands::with_own(services.commands()).into_iter().map(command).collect()
}

/// The message that an editor's blocks stand for. A mention stays where the editor put it, and its file is attached. It
/// blocks.
pub fn message(blocks: Vec<ContentBlock>, workspace: &Workspace) -> Result<Message, UserError> {
    let mut message = Message::default();
    let mut follows_text = false;
    for block in blocks {
        let is_text = matches!(block, ContentBlock::Text(_));
        if std::mem::replace(&mut follows_text, is_text) && is_text {
            message.text.push('\n');
        }
        match block {
            ContentBlock::Text(block) => message.text.push_str(&block.text),
            ContentBlock::Image(block) => {
                message.images.push(Image { mime: block.mime_type, base64: block.data })
            }
            ContentBlock::ResourceLink(link) => {
                let path = mention(&mut message, &link.uri, workspace);
                // The model can look into a folder or a large file itself.
                if link.uri.starts_with("file:") {
                    let _ = attach::file(&mut message, &path, workspace);
                }
            }
            ContentBlock::Resource(block) => match block.resource {
                EmbeddedResourceResource::TextResourceContents(file) => {
                    let path = mention(&mut message, &file.uri, workspace);
                    let attachment = Attachment { path, text: file.text, dimensions: None };
                    message.attachments.push(attachment);
                }
                EmbeddedResourceResource::BlobResourceContents(file) => {
                    mention(&mut message, &file.uri, workspace);
                    let mime = file.mime_type.filter(|mime| mime.starts_with("image/"));
                    message.images.extend(mime.map(|mime| Image { mime, base64: file.blob }));
                }
                _ => return Err(unsupported()),
            },
            _ => return Err(unsupported()),
        }
    }
    Ok(message)
}

/// Gives the name that it wrote: a file's path with its selection, if any, or else the URI.
fn mention(message: &mut Message, uri: &str, workspace: &Workspace) -> String {
    let as_path = || {
        let url = url::Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
        let path = url.to_file_path().ok()?;
        let lines = url.fragment().map(|lines| format!("#{lines}")).unwrap_or_default();
        Some(format!("{}{lines}", path.strip_prefix(&workspace.cwd).unwrap_or(&path).display()))
    };
    let name = as_path().unwrap_or_else(|| uri.to_owned());
    let is_apart = message.text.is_empty() || message.text.ends_with(char::is_whitespace);
    message.text.push_str(&format!("{}`{name}`", if is_apart { "" } else { " " }));
    name
}

fn unsupported() -> UserError {
    UserError::usage("a prompt can hold text, images and files, and this has something else")
}
