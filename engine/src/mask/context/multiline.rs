//! Values that run over several lines, and lists. Each line is a secret by itself, so that line numbers stay true.

use std::ops::Range;

use bstr::ByteSlice;

use super::names::Kind;
use super::values::{Syntax, is_secret};
use super::{MAX_VALUE_BYTES, QUOTES, Reader, is_line_end};

const MAX_ITEMS: usize = 100;

/// The lines of the string that `=` at `sign` assigns, if its quote closes in a later line, as dotenv and TOML allow.
pub(super) fn quoted(reader: &Reader, kind: Kind, sign: usize) -> Option<Vec<Range<usize>>> {
    let spaced = reader.after(sign, " = ").filter(|at| reader.after(*at, "\"\"\"").is_some());
    let opening = spaced.or_else(|| reader.after(sign, "="))?;
    let quote =
        ["\"\"\"", "\"", "'", "`"].into_iter().find(|it| reader.after(opening, it).is_some())?;
    let start = opening + quote.len();
    reader.consider(opening);
    // PEM, JSON and a string of one line have rules of their own.
    if reader.after_any(start, &["-----", "{", "["]).is_some() || reader.quoted(opening).is_some() {
        return None;
    }
    let closes = |at: &usize| reader.after(*at, quote).is_some() && reader.text[at - 1] != b'\\';
    let end = (start..(start + MAX_VALUE_BYTES).min(reader.text.len() + 1)).find(closes)?;
    let text = &reader.text[start..end];
    if !text.contains(&b'\n') || text.contains_str("-----") {
        return None;
    }
    let (mut lines, mut at) = (Vec::new(), start);
    for line in text.split_inclusive(|byte| is_line_end(*byte)) {
        let first = at + line.len() - line.trim_ascii_start().len();
        lines.push(first..first + line.trim_ascii().len());
        at += line.len();
    }
    lines.retain(|line| !line.is_empty());
    let joined = bstr::concat(lines.iter().map(|line| reader.slice(line)));
    // Programs assign whole documents in this way too.
    let is_document = spaced.is_some() && joined.contains(&b' ');
    (!is_document && is_secret(&joined, kind, Syntax::Setting)).then_some(lines)
}

/// A value and, if it has an indented line to itself as in a YAML block, the lone words that stand below it.
pub(super) fn block(reader: &Reader, first: Range<usize>) -> Vec<Range<usize>> {
    let indent = reader.line_before(first.start);
    let is_alone = !indent.is_empty() && indent.iter().all(|byte| *byte == b' ');
    let limit = first.start + MAX_VALUE_BYTES;
    let below = |above: &Range<usize>| {
        let line = reader.next_line(is_alone.then_some(above.end)?)?;
        let start = reader.skip_blanks(line);
        if start - line != indent.len() || start > limit {
            return None;
        }
        let end = reader.skip(start, MAX_VALUE_BYTES, |byte| byte != b' ');
        (end > start && is_line_end(reader.byte(end))).then_some(start..end)
    };
    std::iter::successors(Some(first), below).collect()
}

/// The generated values in the list that is assigned to the name which ends at `name_end`: in brackets, in parentheses
/// or as YAML's dashed lines. Others may be words about the secret, as in `password: [required, "min:8"]`.
pub(super) fn list(reader: &Reader, name_end: usize) -> Option<Vec<Range<usize>>> {
    let sign = reader.skip_blanks(reader.after_any(name_end, QUOTES).unwrap_or(name_end));
    let start = reader.skip_blanks(reader.after_any(sign, &["=>", "=", ":"])?);
    let bracket = reader.after_any(start, &["[", "("]);
    let item_after = |at: usize| {
        let at = reader.skip(at, 4, |byte| b", ".contains(&byte));
        match lone_word(reader, at) {
            Some((word, true)) => reader.quoted(word.start).or(Some(word)),
            Some((word, false)) => bracket.and_then(|_| reader.quoted(word.start)),
            None => bracket.and_then(|_| reader.quoted(at)),
        }
    };
    let next =
        |item: &Range<usize>| item_after(reader.after_any(item.end, QUOTES).unwrap_or(item.end));
    let items = std::iter::successors(item_after(bracket.unwrap_or(start)), next).take(MAX_ITEMS);
    let is_generated =
        |item: &Range<usize>| is_secret(reader.slice(item), Kind::Doubtful, Syntax::Word);
    Some(items.filter(is_generated).collect::<Vec<_>>()).filter(|items| !items.is_empty())
}

/// The indented word that has the next line to itself, if this one ends at `at`, and whether a dash stands before it.
pub(super) fn lone_word(reader: &Reader, at: usize) -> Option<(Range<usize>, bool)> {
    let line = reader.next_line(at)?;
    reader.consider(line);
    let end = reader.skip(line, MAX_VALUE_BYTES, |_| true);
    let gap = line + reader.slice(&(line..end)).rfind_byteset(" \t")?;
    let before = reader.slice(&(line..gap));
    // Only a line's number and a diff's sign may stand before it.
    let is_margin = |text: &[u8]| {
        matches!(
            text.trim_ascii_end(),
            [] | [b'+' | b'-'] | [.., b'0'..=b'9'] | [.., b'0'..=b'9', b':' | b'-']
        )
    };
    let is_item = before.strip_suffix(b"-").is_some_and(is_margin);
    (is_item || is_margin(before)).then_some((gap + 1..end, is_item))
}
