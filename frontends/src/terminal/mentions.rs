//! `@path` and `@"a path"` in a prompt.

const IMAGE_EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];
const MAX_DROPPED_BYTES: usize = 16_384;

/// The mention of a path, quoted if it has to be.
pub fn write(path: &str) -> String {
    if path.contains(char::is_whitespace) { format!("@\"{path}\"") } else { format!("@{path}") }
}

/// A terminal pastes the files that are dropped on it as paths: bare, quoted for a shell, or as URLs. If all of them
/// are images, these are their mentions.
pub fn of_dropped_images(pasted: &str) -> Option<String> {
    let mention = |word: &str| {
        let path = if word.starts_with("file://") {
            url::Url::parse(word).ok()?.to_file_path().ok()?.to_str()?.to_owned()
        } else {
            word.to_owned()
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
