//! Lines that are not code.

use super::Language;

/// A language as it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Dialect {
    pub language: Language,
    pub syntax: &'static str,
}

impl Dialect {
    pub fn named(token: &str) -> Option<Self> {
        match token.to_ascii_lowercase().as_str() {
            "py" | "python" | "ipy" | "ipython" => Some(Language::Python.into()),
            "js" | "javascript" => Some(Language::Js.into()),
            "ts" | "typescript" => Some(Self { language: Language::Js, syntax: "ts" }),
            _ => None,
        }
    }
}

impl From<Language> for Dialect {
    fn from(language: Language) -> Self {
        Self { language, syntax: language.tag() }
    }
}

/// A line that begins a cell, ends one, or gives up the rest of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Marker<'a> {
    /// With its attributes.
    Header(&'a str),
    End,
    /// Drops the open cell and all that follows.
    Abort,
}

pub(super) fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

/// The marker on `lines[index]`. Two stars also begin `**kwargs` and Markdown's bold, so they need more proof.
pub(super) fn at<'a>(lines: &[&'a str], index: usize) -> Option<Marker<'a>> {
    let line = lines[index];
    opening_or_abort(line).or_else(|| {
        let rest = after_word(line, "end")?.trim();
        let is_last = || {
            let next = lines[index + 1..].iter().find(|line| !is_blank(line));
            next.is_none_or(|next| opening_or_abort(next).is_some())
        };
        let is_plain = rest.is_empty() || Dialect::named(rest).is_some();
        (line.starts_with("***") || (is_plain && is_last())).then_some(Marker::End)
    })
}

fn opening_or_abort(line: &str) -> Option<Marker<'_>> {
    if after_word(line, "abort").is_some_and(is_blank) {
        return Some(Marker::Abort);
    }
    let attributes = after_word(line, "cell")?;
    let names_language = || {
        let first = attributes.split_whitespace().next().and_then(|token| token.split(':').next());
        attributes.starts_with(char::is_whitespace) && first.and_then(Dialect::named).is_some()
    };
    (line.starts_with("***") || names_language()).then_some(Marker::Header(attributes))
}

/// What follows two or more stars and the whole `word`, in any letter case.
pub(super) fn after_word<'a>(line: &'a str, word: &str) -> Option<&'a str> {
    let text = line.strip_prefix("**")?.trim_start_matches('*').trim_start_matches([' ', '\t']);
    let (found, rest) = text.split_at_checked(word.len())?;
    let is_whole = !rest.starts_with(|next: char| next.is_alphanumeric() || next == '_');
    (is_whole && found.eq_ignore_ascii_case(word)).then_some(rest)
}
