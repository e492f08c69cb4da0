//! Puts secrets back into the file that they came from, and nowhere else.

use std::borrow::Cow;
use std::collections::HashMap;

use super::scan::Cursor;
use super::{Masker, OPENING};

const LONGEST_LABEL: usize = 200;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{0}` stands for a secret that this file does not hold, and a secret is only put back into the file that it was \
     read from. Nothing was changed. Refer to an environment variable instead, or ask the user to put the value in."
)]
pub struct ForeignPlaceholder(pub String);

pub(super) fn is_label(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_-.:".contains(letter)
}

/// Each placeholder in `text`, with its position.
pub fn placeholders(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices(OPENING).filter_map(|(start, _)| {
        let label = &text[start + OPENING.len()..];
        let length = label.bytes().take(LONGEST_LABEL).position(|byte| !is_label(byte.into()))?;
        let is_closed = length > 0 && label[length..].starts_with(']');
        is_closed.then(|| (start, &text[start..=start + OPENING.len() + length]))
    })
}

impl Masker {
    /// `text`, which is meant for a file that now holds `file`, with that file's secrets in place of their placeholders.
    pub fn restore<'a>(
        &self,
        text: &'a str,
        file: &[u8],
    ) -> Result<Cow<'a, str>, ForeignPlaceholder> {
        if placeholders(text).next().is_none() {
            return Ok(text.into());
        }
        let (mut secrets, mut cursor) = (HashMap::new(), Cursor::default());
        while let Some((range, placeholder)) = self.next_secret(file, &mut cursor, true) {
            secrets.insert(placeholder, String::from_utf8_lossy(&file[range]));
        }
        let (mut restored, mut from) = (String::new(), 0);
        for (start, placeholder) in placeholders(text) {
            let is_the_files_own_text =
                || memchr::memmem::find(file, placeholder.as_bytes()).is_some();
            let value = match secrets.get(placeholder) {
                Some(secret) => secret,
                None if is_the_files_own_text() => placeholder,
                None => return Err(ForeignPlaceholder(placeholder.into())),
            };
            restored.extend([&text[from..start], value]);
            from = start + placeholder.len();
        }
        Ok((restored + &text[from..]).into())
    }
}
