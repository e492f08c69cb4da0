//! Finds the secrets that only the text around them gives away: a value after a telling name, a password in a URL.
//!
//! Every rule starts at a keyword that the prefilter has found, so text without one costs nothing more. A rule reads ahead
//! only through [`Reader`], which is how a stream knows that the answer depends on text to come.

mod assignment;
mod formats;
mod kubernetes;
mod multiline;
mod names;
#[cfg(test)]
mod tests;
mod url;
mod values;

use std::cell::Cell;
use std::ops::Range;

use bstr::ByteSlice;

use super::OPENING;

pub(super) use names::{is_secret_name, is_secret_word};
pub(super) use values::is_random;

/// The most bytes from a keyword to the start of its first value. A stream reads so many again with each piece.
pub(super) const MAX_REACH: usize = 8192;
/// The most bytes in a value, or in a block of them. A key store in base64 can have tens of thousands.
const MAX_VALUE_BYTES: usize = 64 << 10;
/// The most bytes before a keyword that a rule looks at.
pub(super) const MAX_LOOK_BEHIND: usize = 1024;
/// Within a run of this length a keyword counts only so many times, or each of a flood would read the whole run.
const LONG_RUN: usize = 512;
const MAX_READS_OF_A_RUN: usize = 16;
const QUOTES: &[&str] = &["\"", "'", "\\\"", "&quot;"];

/// Gives the values that belong to the keyword at a position.
type Rule = fn(&Reader, usize) -> Option<Vec<Range<usize>>>;

/// The keywords, each with the rule that starts at it. Each keyword counts in small letters, capitalised and in
/// capitals.
const RULES: &[(&str, Rule)] = &[
    ("pass", assignment::value),
    ("pwd", assignment::value),
    ("_pw", assignment::value),
    ("rootpw", assignment::value),
    ("bindpw", assignment::value),
    ("psk", assignment::value),
    ("secret", assignment::value),
    ("token", assignment::value),
    ("key", assignment::value),
    ("auth", assignment::value),
    ("credential", assignment::value),
    ("salt", assignment::value),
    ("pepper", assignment::value),
    ("bearer", assignment::value),
    ("cookie", assignment::value),
    ("dockerconfigjson", assignment::value),
    ("sig", assignment::value),
    ("_pat", assignment::value),
    ("identified by ", formats::sql_password),
    ("://", url::secrets),
    ("dsn", url::data_source_password),
    ("_url", url::data_source_password),
    ("data", kubernetes::secret_data),
    (" -u", formats::curl_password),
    (" --user", formats::curl_password),
    (" -p", formats::short_flag_password),
    (" -a ", formats::short_flag_password),
    (" -w ", formats::short_flag_password),
    (":54", formats::pgpass_password),
    (":64", formats::pgpass_password),
    (":65", formats::pgpass_password),
    (":25", formats::pgpass_password),
    (":15", formats::pgpass_password),
    (":*:", formats::pgpass_password),
];

/// The spellings of the keywords, for the prefilter.
pub(super) fn keywords() -> impl Iterator<Item = String> {
    RULES.iter().flat_map(|(keyword, _)| {
        let capitalised = keyword[..1].to_uppercase() + &keyword[1..];
        [(*keyword).to_owned(), capitalised, keyword.to_uppercase()]
    })
}

/// What the rules found in a text.
#[derive(Default)]
pub(super) struct Found {
    /// In the order of their starts, and the longest first.
    pub values: Vec<Range<usize>>,
    /// A value may start here, but more text is needed to tell.
    pub undecided: Option<usize>,
}

/// Applies the rules at `starts`, the ascending positions where a keyword may be.
pub(super) fn find(text: &[u8], starts: &[usize], is_whole: bool) -> Found {
    let mut found = Found::default();
    // For each rule, the end of the last long run that it has read, and how often it has.
    let mut runs = [(0, 0); RULES.len()];
    for &at in starts {
        // All from there on is read again with the next piece.
        if found.undecided.is_some_and(|undecided| undecided <= at) {
            break;
        }
        let is_here = |keyword: &str| {
            keyword.as_bytes()[0] == text[at].to_ascii_lowercase()
                && text[at..]
                    .get(..keyword.len())
                    .is_some_and(|word| word.eq_ignore_ascii_case(keyword.as_bytes()))
        };
        let Some(index) = RULES.iter().position(|(keyword, _)| is_here(keyword)) else { continue };
        let (run_end, reads) = &mut runs[index];
        if at >= *run_end {
            *reads = 0;
        } else if *reads == MAX_READS_OF_A_RUN {
            continue;
        }
        let reader = Reader { text, ..Reader::default() };
        let values = RULES[index].1(&reader, at);
        if reader.ran_out.get() && !is_whole {
            found.undecided = found.undecided.into_iter().chain(reader.candidate.get()).min();
            continue;
        }
        if let Some(end) = reader.long_run_end.get() {
            (*run_end, *reads) = (end, *reads + 1);
        }
        let values =
            values.filter(|it| it.first().is_some_and(|first| first.start - at <= MAX_REACH));
        let is_unmasked = |value: &Range<usize>| !text[value.clone()].contains_str(OPENING);
        found.values.extend(values.into_iter().flatten().filter(is_unmasked));
    }
    found.values.sort_unstable_by_key(|value| (value.start, usize::MAX - value.end));
    found.values.dedup();
    found
}

/// A text that takes note of how far a rule has read.
#[derive(Default)]
struct Reader<'a> {
    text: &'a [u8],
    ran_out: Cell<bool>,
    /// The first position that the rule has considered as the start of a value.
    candidate: Cell<Option<usize>>,
    long_run_end: Cell<Option<usize>>,
}

impl<'a> Reader<'a> {
    /// The byte at a position. The end of the text reads as the end of a line.
    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or_else(|| {
            self.ran_out.set(true);
            b'\n'
        })
    }

    /// The position after `word`, if that stands at `at` in any letter case.
    fn after(&self, at: usize, word: &str) -> Option<usize> {
        let mut letters = word.bytes().zip(at..);
        let is_here = letters.all(|(letter, at)| self.byte(at).eq_ignore_ascii_case(&letter));
        is_here.then_some(at + word.len())
    }

    fn after_any(&self, at: usize, words: &[&str]) -> Option<usize> {
        words.iter().find_map(|word| self.after(at, word))
    }

    /// The end of the run of bytes that `belong`, within the line and within `limit` bytes.
    fn skip(&self, from: usize, limit: usize, belong: impl Fn(u8) -> bool) -> usize {
        let ends = |at: &usize| {
            let byte = self.byte(*at);
            is_line_end(byte) || !belong(byte)
        };
        (from..from + limit).find(ends).unwrap_or(from + limit)
    }

    fn skip_blanks(&self, from: usize) -> usize {
        self.skip(from, 80, |byte| byte == b' ' || byte == b'\t')
    }

    /// Reads a word that may be a value. It ends at a space, an escaped line break, or a byte of `ends`.
    fn word(&self, start: usize, ends: &[u8]) -> Range<usize> {
        self.consider(start);
        let is_end = |at: &usize| match self.byte(*at) {
            b'\\' => b"nr\"".contains(&self.byte(at + 1)) && ends.contains(&b'"'),
            byte => byte <= b' ' || ends.contains(&byte),
        };
        let end = (start..start + MAX_VALUE_BYTES).find(is_end);
        if end.is_none_or(|end| end - start >= LONG_RUN) {
            self.long_run_end.set(end.or(Some(start + MAX_VALUE_BYTES)));
        }
        start..end.unwrap_or(start)
    }

    /// Reads the string whose opening quote is at `at`. Within JSON, the quote may be escaped.
    fn quoted(&self, at: usize) -> Option<Range<usize>> {
        let quotes = ["\"\"\"", "\"", "'", "`", "\\\"", "&quot;"];
        let quote = quotes.into_iter().find(|quote| self.after(at, quote).is_some())?;
        let (start, mut end) = (at + quote.len(), at + quote.len());
        self.consider(start);
        while end - start < MAX_VALUE_BYTES && !is_line_end(self.byte(end)) {
            if quote == "'" && end > start && self.after(end, "''").is_some() {
                end += 2;
            } else if self.after(end, quote).is_some() {
                return Some(start..end);
            } else if quote == "\"" && self.byte(end) == b'\\' && !is_line_end(self.byte(end + 1)) {
                end += 2;
            } else {
                end += 1;
            }
        }
        None
    }

    /// Says that a value may start here. A rule does so before it reads the value, so that a stream holds it back.
    fn consider(&self, start: usize) {
        self.candidate.set(self.candidate.get().or(Some(start)));
    }

    /// The start of the next line, if this one ends at `at`.
    fn next_line(&self, at: usize) -> Option<usize> {
        let at = self.after(at, "\r").unwrap_or(at);
        (self.byte(at) == b'\n' && at < self.text.len()).then_some(at + 1)
    }

    /// What precedes `at` in its line, or the last of it.
    fn line_before(&self, at: usize) -> &'a [u8] {
        let before = &self.text[at.saturating_sub(MAX_LOOK_BEHIND / 4)..at];
        &before[before.rfind_byte(b'\n').map_or(0, |end| end + 1)..]
    }

    /// As [`Self::line_before`], with the lines that a backslash joins to this one.
    fn command_before(&self, at: usize) -> &'a [u8] {
        let before = &self.text[at.saturating_sub(MAX_LOOK_BEHIND)..at];
        let is_joined = |end: &usize| before[..*end].trim_ascii_end().ends_with(b"\\");
        &before[before.rfind_iter("\n").find(|end| !is_joined(end)).map_or(0, |end| end + 1)..]
    }

    fn slice(&self, range: &Range<usize>) -> &'a [u8] {
        &self.text[range.clone()]
    }
}

fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}
