//! Values that run over several lines. Each line is a secret by itself, so that line numbers stay true.

use std::ops::Range;

use bstr::ByteSlice;

use super::names::Kind;
use super::values::{Syntax, is_secret};
use super::{MAX_VALUE_BYTES, Reader, is_line_end};

/// The lines of the string that `=` at `sign` assigns, if its quote closes in a later line, as a dotenv file allows.
pub(super) fn quoted(reader: &Reader, kind: Kind, sign: usize) -> Option<Vec<Range<usize>>> {
    let opening = reader.after(sign, "=")?;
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
    is_secret(&joined, kind, Syntax::Setting).then_some(lines)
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
