//! `@path` and `@"a path"` in a prompt.

use omp_engine::{Message, UserError};
use omp_host::Workspace;
use omp_tools::attach;
use omp_tools::attach::mentions::in_prompt;

const IMAGE_EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];
const MAX_DROPPED_BYTES: usize = 16_384;

pub fn write(path: &str) -> String {
    if path.contains(char::is_whitespace) { format!("@\"{path}\"") } else { format!("@{path}") }
}

/// A terminal pastes the files that are dropped on it as paths: bare, quoted for a shell, or as URLs. If all of them
/// are images, these are their mentions.
pub fn of_dropped_images(pasted: &str) -> Option<String> {
    let mention = |word: &str| {
        let path = match word.starts_with("file://") {
            true => url::Url::parse(word).ok()?.to_file_path().ok()?.to_str()?.to_owned(),
            false => word.to_owned(),
        };
        let extension = path.rsplit_once('.')?.1.to_ascii_lowercase();
        let is_path =
            (path.starts_with('/') || path.starts_with("~/")) && !path.contains(['"', '\n']);
        (is_path && IMAGE_EXTENSIONS.contains(&&*extension)).then(|| write(&path) + " ")
    };
    let pasted = Some(pasted.trim()).filter(|text| (1..MAX_DROPPED_BYTES).contains(&text.len()))?;
    let quoted = shlex::split(pasted).filter(|words| !words.is_empty());
    quoted
        .and_then(|words| words.iter().map(|word| mention(word)).collect())
        .or_else(|| mention(pasted))
}

/// Attaches each file that the user named. Any other `@word`, such as a decorator or a folder, is only text, and so is
/// whatever a server's prompt or a command's file put in the message.
pub fn attach(message: &mut Message, typed: &str, workspace: &Workspace) -> Result<(), UserError> {
    for mention in in_prompt(typed) {
        let path = attach::named_by(mention, workspace);
        if let Some(path) =
            path.filter(|path| message.attachments.iter().all(|attached| attached.path != *path))
        {
            attach::file(message, path, workspace).map_err(|error| {
                error.hint("to name the file without attaching it, leave out the @")
            })?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropped_images_become_mentions_however_the_terminal_spells_them() {
        for pasted in ["/a b/c.PNG", r"/a\ b/c.PNG ", "'/a b/c.PNG'", "file:///a%20b/c.PNG\n"] {
            assert_eq!(of_dropped_images(pasted).as_deref(), Some(r#"@"/a b/c.PNG" "#), "{pasted}");
        }
        assert_eq!(of_dropped_images("/a.jpg ~/b.gif").as_deref(), Some("@/a.jpg @~/b.gif "));
        for text in ["", "# /a.png", "see /a.png", "/a.rs", "logo.png", "https://a.test/b.png"] {
            assert_eq!(of_dropped_images(text), None, "{text}");
        }
    }
}
