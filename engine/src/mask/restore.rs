//! Puts secrets back in place of their placeholders.
//!
//! Invariant: a placeholder that reaches a file as it is takes the place of no secret there.

use std::borrow::Cow;
use std::convert::Infallible;

use bstr::ByteSlice;

use super::scan::Cursor;
use super::{DIGEST_LENGTH, Masker, OPENING, Origin};

const MAX_LABEL: usize = 200;

/// Who is meant to read a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Nobody else so far: git does not track it.
    Private,
    /// All who have the repository: git tracks it, or it is a template such as `.env.example`.
    Shared,
    /// The same, and it is prose, such as Markdown.
    Document,
}

/// The file that a text is meant for. The two questions are asked only when a secret would move.
pub struct Destination<'a> {
    /// What it holds now.
    pub text: &'a [u8],
    pub audience: &'a dyn Fn() -> Audience,
    /// Whether a file that git tracks holds this value, as it does a test's sample token.
    pub is_tracked: &'a dyn Fn(&str) -> bool,
}

/// Why a placeholder cannot be written to a file.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Misplaced {
    #[error(
        "`{0}` stands for a secret of omp's own environment, which is not copied into files. Nothing was changed. \
         Refer to its variable instead, or ask the user to put the value in."
    )]
    OwnSecret(String),
    #[error(
        "`{0}` stands for a secret that git does not hold, and this file is meant to be shared. Nothing was changed. \
         Refer to a variable or write a made-up value. If the user wants the secret there, copy it with a command."
    )]
    WouldBeShared(String),
    #[error(
        "`{0}` stands for a secret that omp no longer has. Nothing was changed. Read the file that holds it again, \
         and use the placeholder that you see then."
    )]
    Unknown(String),
}

pub(super) fn is_label(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_-.:".contains(letter)
}

/// Each placeholder in `text`, with its position.
pub fn placeholders(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices(OPENING).filter_map(|(start, _)| {
        let label = &text[start + OPENING.len()..];
        let length = label.bytes().take(MAX_LABEL).position(|byte| !is_label(byte.into()))?;
        let is_closed = length > 0 && label[length..].starts_with(']');
        is_closed.then(|| (start, &text[start..=start + OPENING.len() + length]))
    })
}

impl Masker {
    /// `text` as it is to be written to a file: with the secrets that may go there in place of their placeholders, and
    /// with the placeholders that it only mentions as they are.
    pub fn restore<'a>(
        &self,
        text: &'a str,
        file: &Destination,
    ) -> Result<Cow<'a, str>, Misplaced> {
        if placeholders(text).next().is_none() {
            return Ok(text.into());
        }
        let held = self.secrets(file.text, &mut Cursor::default(), true);
        substitute(text, |start, placeholder| {
            if let Some((range, _)) = held.iter().find(|(_, it)| it == placeholder) {
                return Ok(Some(file.text[range.clone()].to_str_lossy().into_owned()));
            }
            let secret = self.secret_behind(placeholder);
            if let Some((value, _)) = secret.as_ref().filter(|it| file.text.contains_str(&it.0)) {
                return Ok(Some(value.clone()));
            }
            if file.text.contains_str(placeholder) {
                return Ok(None);
            }
            let is_mention = is_in_prose(&text[..start], &text[start + placeholder.len()..]);
            // A name alone may be an example, where a digest was copied from a real secret's place.
            let may_be_example = kind_with_digest(placeholder).is_none() && held.is_empty();
            match secret {
                Some((value, Origin::Text | Origin::Project))
                    if !is_mention && (file.audience)() == Audience::Private =>
                {
                    Ok(Some(value))
                }
                Some((value, Origin::Text | Origin::Project)) if (file.is_tracked)(&value) => {
                    Ok(Some(value))
                }
                _ if is_mention => Ok(None),
                None if may_be_example => Ok(None),
                None => Err(Misplaced::Unknown(placeholder.into())),
                Some((_, origin)) => match ((file.audience)(), origin) {
                    (Audience::Document, _) if may_be_example => Ok(None),
                    (_, Origin::Process) => Err(Misplaced::OwnSecret(placeholder.into())),
                    _ => Err(Misplaced::WouldBeShared(placeholder.into())),
                },
            }
        })
    }

    /// A tool's result as it was before it was masked, for a program that may write it to a file. The placeholders that
    /// stand in `source`, the file that was read, are that file's own text.
    pub fn reveal<'a>(&self, text: &'a str, source: &[u8]) -> Cow<'a, str> {
        let Ok(revealed) = substitute::<Infallible>(text, |_, placeholder| {
            let value = self.secret_behind(placeholder).map(|(value, _)| value);
            Ok(value
                .filter(|value| source.contains_str(value) || !source.contains_str(placeholder)))
        });
        revealed
    }

    /// The first placeholder that a command would use in a secret's stead. A search for `[masked:NAME]` has none.
    pub fn placeholder_in_use<'a>(&self, command: &'a str) -> Option<&'a str> {
        let mut used = placeholders(command).filter(|(start, placeholder)| {
            is_assigned(&command[..*start])
                || kind_with_digest(placeholder).is_some()
                || self.memory().has_placeholder(placeholder)
        });
        used.next().map(|(_, placeholder)| placeholder)
    }

    fn secret_behind(&self, placeholder: &str) -> Option<(String, Origin)> {
        let memory = self.memory();
        // An earlier run may have met in a text what this one knows by name.
        let value = memory.value_of(placeholder).or_else(|| {
            let kind = kind_with_digest(placeholder)?;
            memory.known_values().find(|value| self.placeholder(kind, value) == placeholder)
        })?;
        let origin = memory.get(value).map_or(Origin::Text, |secret| secret.origin);
        Some((value.to_str_lossy().into_owned(), origin))
    }
}

/// Replaces each placeholder for which `value_of` has a value.
fn substitute<'a, E>(
    text: &'a str,
    value_of: impl Fn(usize, &str) -> Result<Option<String>, E>,
) -> Result<Cow<'a, str>, E> {
    let (mut result, mut from) = (String::new(), 0);
    for (start, placeholder) in placeholders(text) {
        if let Some(value) = value_of(start, placeholder)? {
            result.extend([&text[from..start], &value]);
            from = start + placeholder.len();
        }
    }
    Ok(if from == 0 { text.into() } else { (result + &text[from..]).into() })
}

/// The `kind` of `[masked:kind:1a2b3c4d]`.
fn kind_with_digest(placeholder: &str) -> Option<&str> {
    let (kind, digest) = placeholder.strip_prefix(OPENING)?.strip_suffix(']')?.rsplit_once(':')?;
    let is_hex = digest.bytes().all(|byte| byte.is_ascii_hexdigit());
    (digest.len() == DIGEST_LENGTH && is_hex).then_some(kind)
}

/// Whether what follows `before` is the value of a name.
fn is_assigned(before: &str) -> bool {
    before.trim_end_matches([' ', '"', '\'', '`', '\\']).ends_with(['=', ':'])
}

/// Whether what lies between these two is quoted with backticks, or is a word in a sentence.
fn is_in_prose(before: &str, after: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();
    let is_word = |word: &&str| !word.is_empty() && word.chars().all(char::is_alphabetic);
    let follows_words = line
        .strip_suffix(' ')
        .is_some_and(|line| line.rsplit(' ').take(2).filter(is_word).count() == 2);
    let goes_on = after.starts_with(['.', ','])
        || after.strip_prefix(' ').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    let is_quoted = line.ends_with('`') && !line.ends_with("(`") && !is_assigned(line);
    is_quoted || follows_words && goes_on
}
