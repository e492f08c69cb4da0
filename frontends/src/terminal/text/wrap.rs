//! Fitting a line to a width.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::harmless::TAB_STOP;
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

    /// Still one line, for the terminal to wrap, with spaces added so that the edge falls between words. Unlike
    /// rows, it is copied as one line and flows again when the window changes.
    #[must_use]
    pub fn flowed(self, columns: usize) -> Self {
        if self.width() <= columns {
            return self;
        }
        let text = self.to_string();
        let mut flowed = Self::default();
        let mut rows = word_rows_within(&text, columns, true).into_iter().peekable();
        while let Some(row) = rows.next() {
            let gap_follows = rows.peek().is_some_and(|next| next.start > row.end);
            let row = self.slice(row);
            flowed.append(&if gap_follows { row.padded(columns) } else { row });
        }
        flowed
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

    fn rows(&self, columns: usize, split: fn(&str, usize) -> Vec<Range<usize>>) -> Vec<Self> {
        if self.width() <= columns {
            return vec![self.clone()];
        }
        split(&self.to_string(), columns).into_iter().map(|row| self.slice(row)).collect()
    }

    fn slice(&self, bytes: Range<usize>) -> Self {
        let (mut line, mut start) = (Self::default(), 0);
        for span in &self.spans {
            let within = |offset: usize| offset.saturating_sub(start).min(span.text.len());
            line.push_harmless(&span.text[within(bytes.start)..within(bytes.end)], span.style);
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

/// Never less than one grapheme, so that a row too narrow for it still makes progress.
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

fn word_rows(text: &str, columns: usize) -> Vec<Range<usize>> {
    word_rows_within(text, columns, false)
}

/// With `space_must_fit`, the space at which a row is broken needs a column in that row.
fn word_rows_within(text: &str, columns: usize, space_must_fit: bool) -> Vec<Range<usize>> {
    let (mut rows, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let rest = &text[start..];
        let edge = edge(rest, columns);
        let (row, beyond) = rest.split_at(edge);
        // Scripts of wide characters have no spaces, and may break anywhere.
        let breaks_here = beyond.is_empty()
            || (beyond.starts_with(' ') && !space_must_fit)
            || beyond.graphemes(true).next().is_some_and(|next| grapheme_width(next) > 1);
        let space = row.rfind(' ').filter(|&at| !breaks_here && !row[..at].trim().is_empty());
        let (row, beyond) = rest.split_at(space.unwrap_or(edge));
        if space.is_none() && space_must_fit {
            rows.push(start..start + edge);
            start += edge;
        } else {
            rows.push(start..start + row.trim_end_matches(' ').len());
            start = text.len() - beyond.trim_start_matches(' ').len();
        }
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
    fn a_terminal_breaks_a_flowed_line_between_words() {
        let line = Line::plain("one two three four http://a.example/b end").flowed(9);
        let rows = ["one two  ", "three    ", "four     ", "http://a.", "example/b", " end"];
        assert_eq!(texts(line.chop(9)), rows);
    }

    #[test]
    fn truncating_never_splits_a_grapheme() {
        assert_eq!(Line::plain("漢字漢字").truncated(6, "…").to_string(), "漢字…");
        assert_eq!(Line::plain("abe\u{301}cd").truncated(4, "…").to_string(), "abe\u{301}…");
        assert_eq!(Line::plain("abcd").truncated(2, "...").to_string(), "ab");
    }
}
