//! Styled lines: all that the terminal frontend ever writes.
//!
//! Invariant: a [`Span`] holds nothing that a terminal would obey. [`Line::push`] sees to that, so text from a
//! model, a tool or a file cannot move the cursor, change a mode or reorder what stands beside it.

mod sanitize;
mod style;
mod wrap;

use std::fmt;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub use sanitize::{as_printed, revealed, sanitize, sanitize_lines};
pub use style::{Color, Rgb, Style, Tint};

/// The columns that sanitized text takes.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.graphemes(true).map(grapheme_width).sum() }
}

fn grapheme_width(grapheme: &str) -> usize {
    if grapheme.len() == 1 { 1 } else { grapheme.width() }
}

/// One line for each line of any text.
pub fn lines(text: &str, style: Style) -> Vec<Line> {
    text.lines().map(|line| Line::new(line, style)).collect()
}

/// A run of sanitized text in one style.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    text: String,
    pub style: Style,
}

impl Span {
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// One line of styled text. Two lines that look the same are equal, however they were put together. `Display` gives the
/// bare text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    spans: Vec<Span>,
    /// The escape sequence that draws an image after the text.
    picture: Option<String>,
    /// So many of the terminal's tab stops of spaces begin the first span, and are written as tabs.
    tabs: usize,
    /// The background from the end of the text to the window's edge.
    fill: Option<Tint>,
}

const TERMINAL_TAB_COLUMNS: usize = 8;

impl Line {
    pub fn new(text: impl AsRef<str>, style: Style) -> Self {
        Self::default().with(text, style)
    }

    pub fn plain(text: impl AsRef<str>) -> Self {
        Self::new(text, Style::PLAIN)
    }

    /// Adds the escape sequence of an image. A line as tall as its image, so only for scrollback. The sequence is
    /// written as it is.
    pub fn picture(self, sequence: String) -> Self {
        Self { picture: Some(sequence), ..self }
    }

    pub fn has_picture(&self) -> bool {
        self.picture.is_some()
    }

    /// Adds any text, through [`sanitize`]. Its tabs stop at the line's own columns.
    pub fn push(&mut self, text: impl AsRef<str>, style: Style) {
        let text = text.as_ref();
        let column = if text.contains('\t') { self.width() } else { 0 };
        self.push_sanitized(&sanitize::from_column(text, column), style);
    }

    #[must_use]
    pub fn with(mut self, text: impl AsRef<str>, style: Style) -> Self {
        self.push(text, style);
        self
    }

    pub fn append(&mut self, other: &Self) {
        for span in &other.spans {
            self.push_sanitized(&span.text, span.style);
        }
        self.picture = self.picture.take().or_else(|| other.picture.clone());
        self.fill = self.fill.or(other.fill);
    }

    /// This line, followed by `other`.
    #[must_use]
    pub fn then(mut self, other: &Self) -> Self {
        self.append(other);
        self
    }

    /// Lays `style` under the styles that the line has.
    #[must_use]
    pub fn over(self, style: Style) -> Self {
        let spans =
            self.spans.into_iter().map(|span| Span { style: style.and(span.style), ..span });
        Self { fill: self.fill, ..spans.collect() }
    }

    /// Lays a background under the whole row, except where it has one. No spaces are added, so the row copies and
    /// wraps as its text does.
    #[must_use]
    pub fn tinted(mut self, tint: Option<Tint>) -> Self {
        for span in &mut self.spans {
            span.style.tint = span.style.tint.or(tint);
        }
        Self { fill: self.fill.or(tint), ..self }
    }

    #[must_use]
    pub fn uncolored(mut self) -> Self {
        for span in &mut self.spans {
            span.style.color = None;
        }
        self.spans.into_iter().collect()
    }

    /// Fills the line with spaces up to `columns`.
    #[must_use]
    pub fn padded(self, columns: usize) -> Self {
        let missing = columns.saturating_sub(self.width());
        self.with(" ".repeat(missing), Style::PLAIN)
    }

    /// Continues a tinted row with spaces up to `columns`. They keep their tint where an erased row loses it: in GNU
    /// screen, and when tmux wraps its rows anew or captures them.
    #[must_use]
    pub fn filled(self, columns: usize) -> Self {
        let (Some(tint), None) = (self.fill, &self.picture) else { return self };
        let missing = columns.saturating_sub(self.width());
        self.with(" ".repeat(missing), Style::PLAIN.on(Some(tint)))
    }

    /// This line on the left and `right` at the edge. Without room for both, `right` is left out.
    #[must_use]
    pub fn spread(self, right: &Self, columns: usize) -> Self {
        match columns.checked_sub(right.width()) {
            Some(room) if !right.is_empty() && self.width() + 2 <= room => {
                self.padded(room).then(right)
            }
            _ => self,
        }
    }

    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty() && self.picture.is_none() && self.fill.is_none()
    }

    pub fn width(&self) -> usize {
        self.spans.iter().map(|span| width(&span.text)).sum()
    }

    /// Appends the line, with no line ending. It expects the plain style and leaves it in force.
    pub fn write_ansi(&self, out: &mut String) {
        // The row is filled first, since erasing after text that reaches the edge would take its last character.
        if let Some(fill) = self.fill {
            out.push_str("\x1b[");
            fill.write_parameters(out);
            out.push_str("m\x1b[K\x1b[0m");
        }
        out.extend(std::iter::repeat_n('\t', self.tabs));
        let mut written = self.tabs * TERMINAL_TAB_COLUMNS;
        for span in &self.spans {
            span.style.write_ansi(&span.text[std::mem::take(&mut written)..], out);
        }
        out.extend(self.picture.as_deref());
    }

    pub fn to_ansi(&self) -> String {
        let mut out = String::new();
        self.write_ansi(&mut out);
        out
    }

    fn push_sanitized(&mut self, text: &str, style: Style) {
        match self.spans.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if last.style == style => last.text.push_str(text),
            _ => self.spans.push(Span { text: text.to_owned(), style }),
        }
    }
}

impl FromIterator<Span> for Line {
    fn from_iter<Spans: IntoIterator<Item = Span>>(spans: Spans) -> Self {
        let mut line = Self::default();
        for span in spans {
            line.push_sanitized(&span.text, span.style);
        }
        line
    }
}

impl fmt::Display for Line {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spans.iter().try_for_each(|span| formatter.write_str(&span.text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn width_follows_graphemes() {
        let widths = ["abc", "漢字", "e\u{301}", "👩‍👩‍👧", "a\u{202f}b"].map(width);
        assert_eq!(widths, [3, 4, 1, 2, 3]);
    }

    #[test]
    fn hostile_text_changes_nothing_but_its_own_cells() {
        let line = Line::plain("a\x1b[2J\x1b]0;owned\x07\rb\u{9b}31m\x08\u{202e}c");
        let mut terminal = vt100::Parser::new(3.try_into().unwrap(), 60.try_into().unwrap(), 0);
        terminal.process(format!("kept\r\n{}", line.to_ansi()).as_bytes());
        assert_eq!(terminal.screen().contents(), "kept\na␛[2J␛]0;owned␇␍b<U+009B>31m␈<U+202E>c");
        assert_eq!(usize::from(terminal.screen().cursor_position().1), line.width());
    }

    #[test]
    fn a_style_ends_with_its_span() {
        let line = Line::new("a", Style::color(Color::Red).bold()).with("b", Style::PLAIN);
        assert_eq!(line.to_ansi(), "\x1b[1;31ma\x1b[0mb");
    }

    #[test]
    fn a_tint_reaches_the_edge_and_spares_the_margin_and_the_last_column() {
        let row = |text| Line::plain(" ").then(&Line::plain(text).tinted(Some(Tint::Indexed(22))));
        let mut terminal = vt100::Parser::new(2.try_into().unwrap(), 4.try_into().unwrap(), 0);
        terminal.process(format!("{}\r\n{}", row("a").to_ansi(), row("abc").to_ansi()).as_bytes());
        let is_tinted =
            |column| terminal.screen().cell(0, column).unwrap().bgcolor() == vt100::Color::Idx(22);
        assert_eq!([0, 1, 2, 3].map(is_tinted), [false, true, true, true]);
        assert_eq!(terminal.screen().contents(), " a\n abc");
    }

    #[test]
    fn tabs_stop_at_the_columns_of_the_whole_line() {
        assert_eq!(Line::plain("漢").with("\ta\tb", Style::PLAIN.dim()).to_string(), "漢  a   b");
    }
}
