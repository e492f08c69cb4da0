//! From lines to cells.

use std::ops::Range;

use super::header::Header;
use super::marker::{self, Dialect, Marker, is_blank};
use super::{Cell, DEFAULT_TIMEOUT_MS, ParseError, Parsed, sniff};

/// Splits the input of `eval` into cells. Input without a header is one cell.
pub fn parse(input: &str) -> Result<Parsed, ParseError> {
    let input = with_plain_line_ends(input);
    let lines: Vec<_> = input.split('\n').collect();
    let (span, fenced) = unfenced(&lines, 0..lines.len());
    let lines = &lines[..span.end];
    let markers: Vec<_> =
        span.clone().filter_map(|index| Some((index, marker::at(lines, index)?))).collect();
    if !markers.iter().any(|(_, marker)| matches!(marker, Marker::Header(_))) {
        return Ok(without_header(lines, span, fenced, &markers));
    }

    let mut parsed = Parsed::default();
    let (mut dialect, mut open, mut from) = (fenced, None::<Header>, span.start);
    for (index, marker) in markers.into_iter().chain([(span.end, Marker::End)]) {
        match open.take() {
            Some(_) if marker == Marker::Abort => {}
            Some(header) => {
                let code = code(&lines[from..index]);
                let chosen =
                    header.dialect.or(dialect).unwrap_or_else(|| sniff::language(&code).into());
                dialect = Some(chosen);
                parsed.cells.push(cell(header, chosen, code));
            }
            None => {
                let stray = trimmed(lines, from..index);
                parsed.stray.extend((!stray.is_empty()).then(|| stray.start + 1..=stray.end));
            }
        }
        from = index + 1;
        match marker {
            Marker::Header(attributes) => {
                let header = Header::parse(attributes);
                open = Some(header.map_err(|fault| ParseError { line: index + 1, fault })?);
            }
            Marker::End => {}
            Marker::Abort => return Ok(Parsed { aborted: true, ..parsed }),
        }
    }
    Ok(parsed)
}

pub(super) fn with_plain_line_ends(input: &str) -> String {
    input.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// A body, less its trailing blank lines.
pub(super) fn code(lines: &[&str]) -> String {
    lines[..trimmed(lines, 0..lines.len()).end].join("\n")
}

fn without_header(
    lines: &[&str],
    mut span: Range<usize>,
    mut fenced: Option<Dialect>,
    markers: &[(usize, Marker)],
) -> Parsed {
    if markers.iter().any(|(_, marker)| *marker == Marker::Abort) {
        return Parsed { aborted: true, ..Parsed::default() };
    }
    if markers.last().is_some_and(|(index, _)| index + 1 == span.end) {
        let (inner, tag) = unfenced(lines, span.start..span.end - 1);
        span = inner;
        fenced = fenced.or(tag);
    }
    let only = (!span.is_empty()).then(|| {
        let code = code(&lines[span]);
        cell(Header::default(), fenced.unwrap_or_else(|| sniff::language(&code).into()), code)
    });
    Parsed { cells: only.into_iter().collect(), ..Parsed::default() }
}

fn cell(header: Header, Dialect { language, syntax }: Dialect, code: String) -> Cell {
    let timeout_ms = header.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS);
    Cell { language, title: header.title, code, timeout_ms, reset: header.reset, syntax }
}

/// The span less outer blank lines and a Markdown fence around all of it, with the language of the fence's tag.
fn unfenced(lines: &[&str], span: Range<usize>) -> (Range<usize>, Option<Dialect>) {
    let span = trimmed(lines, span);
    if let [first, .., last] = &lines[span.clone()] {
        let (first, last) = (first.trim(), last.trim());
        let is_fence = last.starts_with("```") && last.bytes().all(|byte| byte == b'`');
        let tag = first.strip_prefix(last).map(str::trim);
        if let Some(tag) = tag.filter(|tag| is_fence && !tag.contains([' ', '`'])) {
            return (trimmed(lines, span.start + 1..span.end - 1), Dialect::named(tag));
        }
    }
    (span, None)
}

fn trimmed(lines: &[&str], span: Range<usize>) -> Range<usize> {
    let mut filled = span.clone().filter(|&index| !is_blank(lines[index]));
    match filled.next() {
        Some(first) => first..filled.next_back().unwrap_or(first) + 1,
        None => span.start..span.start,
    }
}
