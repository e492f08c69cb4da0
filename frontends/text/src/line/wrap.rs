//! Fitting a line to a width.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::sanitize::TAB_STOP;
use super::{Line, Style, TERMINAL_TAB_COLUMNS, grapheme_width, width};

impl Line {
    /// Rows of at most `columns`, broken between words where that is possible. There is always one.
    pub fn wrap(&self, columns: usize) -> Vec<Self> {
        self.rows(columns, word_rows)
    }

    /// The rows that a terminal would make of the line: broken at the edge, with every space kept.
    pub fn chop(&self, columns: usize) -> Vec<Self> {
        self.rows(columns, edge_rows)
    }

    /// Wraps the line after `first`, and indents its other rows as far.
    pub fn hang(&self, first: &Self, columns: usize) -> Vec<Self> {
        let indent = Self::default().padded(first.width());
        let rows = self.wrap(columns.saturating_sub(first.width()));
        let margins = std::iter::once(first).chain(std::iter::repeat(&indent));
        margins.zip(&rows).map(|(margin, row)| margin.clone().then(row)).collect()
    }

    /// Prose, broken only between words, and not within [`Style::unbroken`] text. A word that is wider than `columns`
    /// is left for the terminal to wrap, so an address or a command is always copied whole.
    pub fn flowed(self, columns: usize) -> Vec<Self> {
        if self.width() <= columns {
            return vec![self];
        }
        let text = self.to_string();
        let (mut rows, mut row, mut used) = (Vec::new(), 0..0, 0);
        for word in self.words() {
            let own = width(&text[word.clone()]);
            used += width(&text[row.end..word.start]) + own;
            if used <= columns {
                row.end = word.end;
            } else if own > columns || row.is_empty() || starts_wide(&text[word.clone()]) {
                row.end = word.end;
                let wrapped = &text[row.clone()];
                used = edge_rows(wrapped, columns).pop().map_or(0, |last| width(&wrapped[last]));
            } else {
                rows.push(self.slice(std::mem::replace(&mut row, word)));
                used = own;
            }
        }
        rows.push(self.slice(row));
        rows
    }

    /// For a line made from `source`: the tabs that indent it reach the terminal as tabs, so that a copy can have them.
    /// A terminal does not wrap tabs, so they stay spaces if they would reach its edge.
    #[must_use]
    pub fn with_tabs_of(self, source: &str, columns: usize) -> Self {
        let tabs = source.bytes().take_while(|&byte| byte == b'\t').count();
        let indent = tabs * TERMINAL_TAB_COLUMNS;
        if tabs == 0 || indent >= columns {
            return self;
        }
        Self { tabs, ..Self::default().padded(indent) }
            .then(&self.slice(tabs * TAB_STOP..usize::MAX))
    }

    /// At most `columns` wide, ending in `ellipsis` if anything was cut.
    #[must_use]
    pub fn truncated(self, columns: usize, ellipsis: &str) -> Self {
        if self.width() <= columns {
            return self;
        }
        let Some(room) = columns.checked_sub(width(ellipsis)) else {
            return self.truncated(columns, "");
        };
        let kept = self.slice(0..fitting(&self.to_string(), room));
        let style = kept.spans.last().map_or(Style::PLAIN, |span| span.style);
        kept.with(ellipsis, style)
    }

    /// Lays `style` over these bytes of the line's text.
    #[must_use]
    pub fn marked(&self, bytes: Range<usize>, style: Style) -> Self {
        let mut line = self.slice(0..bytes.start);
        for span in &self.slice(bytes.clone()).spans {
            line.push_sanitized(&span.text, span.style.and(style));
        }
        line.then(&self.slice(bytes.end..usize::MAX))
    }

    fn words(&self) -> impl Iterator<Item = Range<usize>> {
        let (mut words, mut start, mut offset) = (Vec::new(), 0, 0);
        for span in &self.spans {
            for (at, _) in span.text.match_indices(' ').filter(|_| !span.style.is_unbroken()) {
                words.push(std::mem::replace(&mut start, offset + at + 1)..offset + at);
            }
            offset += span.text.len();
        }
        words.into_iter().chain(std::iter::once(start..offset)).filter(|word| !word.is_empty())
    }

    fn rows(&self, columns: usize, split: fn(&str, usize) -> Vec<Range<usize>>) -> Vec<Self> {
        if self.width() <= columns {
            return vec![self.clone()];
        }
        split(&self.to_string(), columns).into_iter().map(|row| self.slice(row)).collect()
    }

    fn slice(&self, bytes: Range<usize>) -> Self {
        let (mut line, mut start) = (Self { fill: self.fill, ..Self::default() }, 0);
        for span in &self.spans {
            let within = |offset: usize| offset.saturating_sub(start).min(span.text.len());
            line.push_sanitized(&span.text[within(bytes.start)..within(bytes.end)], span.style);
            start += span.text.len();
        }
        line
    }
}

/// How many bytes of whole graphemes fit in `columns`.
fn fitting(text: &str, columns: usize) -> usize {
    let near = &text.as_bytes()[..text.len().min(columns.saturating_add(1))];
    if near.is_ascii() {
        return text.len().min(columns);
    }
    let mut used = 0;
    let overflowing = text.grapheme_indices(true).find(|(_, grapheme)| {
        used += grapheme_width(grapheme);
        used > columns
    });
    overflowing.map_or(text.len(), |(at, _)| at)
}

/// The bytes that fill a row. It is never less than one grapheme, so that a row too narrow for it still makes progress.
fn edge(text: &str, columns: usize) -> usize {
    match fitting(text, columns) {
        0 => text.graphemes(true).next().map_or(0, str::len),
        bytes => bytes,
    }
}

fn edge_rows(text: &str, columns: usize) -> Vec<Range<usize>> {
    let (mut rows, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let end = start + edge(&text[start..], columns);
        rows.push(start..end);
        start = end;
    }
    rows
}

/// Whether the text starts with a wide character. Scripts of wide characters have no spaces, and may break anywhere.
fn starts_wide(text: &str) -> bool {
    text.graphemes(true).next().is_some_and(|first| grapheme_width(first) > 1)
}

fn word_rows(text: &str, columns: usize) -> Vec<Range<usize>> {
    let (mut rows, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let rest = &text[start..];
        let (row, beyond) = rest.split_at(edge(rest, columns));
        let breaks_here = beyond.is_empty() || beyond.starts_with(' ') || starts_wide(beyond);
        let space = row.rfind(' ').filter(|&at| !breaks_here && !row[..at].trim().is_empty());
        let (row, beyond) = rest.split_at(space.unwrap_or(row.len()));
        rows.push(start..start + row.trim_end_matches(' ').len());
        start = text.len() - beyond.trim_start_matches(' ').len();
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(rows: Vec<Line>) -> Vec<String> {
        rows.iter().map(Line::to_string).collect()
    }

    #[test]
    fn rows_break_between_words_and_inside_only_those_that_are_too_long() {
        let line = Line::plain("one two three abcdefghijk l");
        assert_eq!(texts(line.wrap(7)), ["one two", "three", "abcdefg", "hijk l"]);
        assert_eq!(texts(Line::plain("a 漢字漢字").wrap(5)), ["a 漢", "字漢", "字"]);
        assert_eq!(texts(Line::plain("漢字").wrap(0)), ["漢", "字"]);
        assert_eq!(texts(Line::plain("a  b  c").chop(3)), ["a  ", "b  ", "c"]);
    }

    #[test]
    fn styles_survive_a_break() {
        let bold = Style::PLAIN.bold();
        let rows = Line::plain("a ").with("bb cc", bold).wrap(4);
        assert_eq!(rows, [Line::plain("a ").with("bb", bold), Line::new("cc", bold)]);
    }

    #[test]
    fn flowed_prose_has_no_padding_and_keeps_addresses_and_code_whole() {
        let line = Line::plain("one two three four http://a.example/b end");
        assert_eq!(texts(line.flowed(9)), ["one two", "three", "four http://a.example/b end"]);
        let line = Line::plain("then run ").with("rm -r a/b", Style::PLAIN.unbroken());
        assert_eq!(
            texts(line.with(", and go", Style::PLAIN).flowed(14)),
            ["then run", "rm -r a/b, and", "go"]
        );
        assert_eq!(texts(Line::plain("ab 漢字漢字 漢字").flowed(9)), ["ab 漢字漢字 漢字"]);
    }

    #[test]
    fn truncating_never_splits_a_grapheme() {
        assert_eq!(Line::plain("漢字漢字").truncated(6, "…").to_string(), "漢字…");
        assert_eq!(Line::plain("abe\u{301}cd").truncated(4, "…").to_string(), "abe\u{301}…");
        assert_eq!(Line::plain("abcd").truncated(2, "...").to_string(), "ab");
    }
}
