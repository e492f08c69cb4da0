//! Markdown, drawn as it streams.
//!
//! A parser wants the whole document, so the text is first divided here, a line at a time, into containers
//! ([`outline`]), code, and small leaves that pulldown-cmark parses once each ([`leaf`]). A line break in the source
//! is a line break on the screen.
//!
//! Invariant: the lines depend on the text alone, not on how it was split into deltas, and what is held back is
//! bounded.

mod diagram;
mod leaf;
mod outline;
mod syntax;
mod table;

use omp_diagram::MAX_SOURCE_BYTES;

use crate::Line;
use crate::RenderOptions;
use crate::highlight::Highlighter;
use outline::Outline;
use syntax::Fence;

/// A longer line is broken, so that it can settle.
const MAX_LINE_BYTES: usize = 8_000;
/// How much of a paragraph may wait for the end of an emphasis or a link.
const MAX_PENDING_BYTES: usize = 2_000;
/// A longer table is drawn as several, each under the same head.
const MAX_TABLE_BYTES: usize = 16_000;

/// Draws a text that is whole.
pub fn draw(text: &str, options: &RenderOptions) -> Vec<Line> {
    let (mut markdown, mut lines) = (Markdown::new(false, false), Vec::new());
    markdown.feed(text, options, &mut lines);
    markdown.finish(options, &mut lines);
    lines
}

/// Draws one Markdown text, piece by piece.
#[derive(Clone)]
pub struct Markdown {
    /// The line that has not ended.
    partial: String,
    /// `partial` is the rest of a line that was too long.
    broken: bool,
    outline: Outline,
    open: Open,
}

#[derive(Clone, Default)]
enum Open {
    #[default]
    Nothing,
    Prose(String),
    /// The first `head` bytes end with the row of dashes.
    Table {
        source: String,
        head: usize,
    },
    Fenced(Fence, Box<Highlighter>),
    /// Mermaid source, which waits for the end of its fence.
    Diagram(Fence, String),
    Indented,
}

impl Markdown {
    /// Starts a text. With `follows`, a blank line goes before the first.
    pub fn new(thinking: bool, follows: bool) -> Self {
        let outline = Outline::new(thinking, follows);
        Self { partial: String::new(), broken: false, outline, open: Open::Nothing }
    }

    /// Adds to `out` the lines that `text` makes final.
    pub fn feed(&mut self, mut text: &str, options: &RenderOptions, out: &mut Vec<Line>) {
        while !text.is_empty() {
            let near = &text[..text.ceil_char_boundary(MAX_LINE_BYTES + 1 - self.partial.len())];
            let end = near.find('\n');
            self.partial.push_str(&near[..end.unwrap_or(near.len())]);
            text = &text[end.map_or(near.len(), |end| end + 1)..];
            if end.is_some() {
                self.end_line(options);
            } else if self.partial.len() > MAX_LINE_BYTES {
                let edge = self.partial.floor_char_boundary(MAX_LINE_BYTES);
                let space = self.partial[..edge].rfind(' ').filter(|&at| at > edge / 2);
                let rest = self.partial.split_off(space.map_or(edge, |at| at + 1));
                self.end_line(options);
                self.partial = rest;
                self.broken = true;
            }
        }
        out.append(&mut self.outline.lines);
    }

    /// Adds to `out` all that was held back.
    pub fn finish(mut self, options: &RenderOptions, out: &mut Vec<Line>) {
        if !self.partial.is_empty() {
            self.end_line(options);
        }
        self.close(options);
        out.append(&mut self.outline.lines);
    }

    /// Finishes text that is still arriving, in the way that it will most likely go on, so that no mark flashes by.
    pub fn preview(mut self, options: &RenderOptions, out: &mut Vec<Line>) {
        let marks =
            if let Open::Fenced(..) | Open::Diagram(..) = self.open { "`~" } else { "`~#*_-+=>|:" };
        if self
            .partial
            .chars()
            .all(|character| character.is_whitespace() || marks.contains(character))
        {
            self.partial.clear();
        } else {
            self.end_line(options);
        }
        if let Open::Prose(source) | Open::Table { source, .. } = &mut self.open {
            syntax::complete(source);
        }
        self.finish(options, out);
    }

    fn end_line(&mut self, options: &RenderOptions) {
        let line = std::mem::take(&mut self.partial);
        let line = line.trim_end_matches('\r');
        match (std::mem::take(&mut self.broken), &self.open) {
            (false, _) => self.line(line, options),
            (true, Open::Fenced(..) | Open::Indented) => {
                self.outline.code(Line::plain(line), options)
            }
            (true, _) => {
                self.close(options);
                self.outline.prose(Line::plain(line), options);
            }
        }
    }

    fn line(&mut self, line: &str, options: &RenderOptions) {
        let (depth, rest) = self.outline.follow(line);
        if let Open::Diagram(fence, source) = &mut self.open
            && !self.outline.has_quote_from(depth)
        {
            if fence.is_closed_by(rest) {
                diagram::draw(source, &mut self.outline, options);
                source.clear();
                return self.close(options);
            }
            if source.len() + rest.len() < MAX_SOURCE_BYTES {
                return source.extend([syntax::unindent(rest, fence.indent), "\n"]);
            }
            diagram::as_source(source, &mut self.outline, options);
            self.open = Open::Fenced(*fence, Box::new(Highlighter::new("")));
        }
        // Models often fail to indent the code in a list item, so only the end of a quote ends a fence early.
        if let Open::Fenced(fence, highlighter) = &mut self.open
            && !self.outline.has_quote_from(depth)
        {
            if fence.is_closed_by(rest) {
                return self.close(options);
            }
            let source = syntax::unindent(rest, fence.indent);
            let code = highlighter.line(source, &options.theme).with_tabs_of(source, options.width);
            return self.outline.code(code, options);
        }
        if rest.trim().is_empty() {
            self.close(options);
            self.outline.leave(depth);
            return self.outline.space();
        }
        let in_text = matches!(self.open, Open::Prose(_) | Open::Table { .. });
        if self.outline.depth() == 0 && !in_text && syntax::indent(rest) >= 4 {
            if !matches!(std::mem::replace(&mut self.open, Open::Indented), Open::Indented) {
                self.outline.space();
            }
            return self.outline.code(Line::plain(syntax::unindent(rest, 4)), options);
        }
        if !self.continues(rest.trim_start(), depth == self.outline.depth(), options) {
            self.close(options);
            self.outline.leave(depth);
            let rest = self.outline.enter(rest);
            self.begin(rest, options);
        }
    }

    /// Adds the line to the open paragraph or table, if it belongs there.
    fn continues(&mut self, line: &str, same_depth: bool, options: &RenderOptions) -> bool {
        match &mut self.open {
            Open::Prose(source) if same_depth && syntax::is_table_rule(line) => {
                let source = format!("{source}\n{line}");
                self.open = Open::Table { head: source.len(), source };
            }
            Open::Prose(source) if same_depth && syntax::is_underline(line) => {
                source.extend(["\n", line]);
                self.close(options);
            }
            _ if syntax::opens_block(line) => return false,
            Open::Prose(_) if !same_depth && line.starts_with('|') => return false,
            Open::Prose(source)
                if source.len() < MAX_PENDING_BYTES && syntax::is_unfinished(source) =>
            {
                source.extend(["\n", line])
            }
            Open::Prose(_) => {
                self.close(options);
                self.open = Open::Prose(line.into());
            }
            Open::Table { source, head } if same_depth && line.contains('|') => {
                if source.len() - *head > MAX_TABLE_BYTES {
                    leaf::draw(source, &mut self.outline, options);
                    source.truncate(*head);
                }
                source.extend(["\n", &syntax::with_code_guarded(line)]);
            }
            _ => return false,
        }
        true
    }

    fn begin(&mut self, line: &str, options: &RenderOptions) {
        if let Some((fence, language)) = Fence::opened_by(line) {
            self.outline.space();
            let language = if self.outline.is_thinking() { "" } else { language };
            self.open = if options.diagrams && language.eq_ignore_ascii_case("mermaid") {
                Open::Diagram(fence, String::new())
            } else {
                Open::Fenced(fence, Box::new(Highlighter::new(language)))
            };
        } else if line.trim().is_empty() {
            self.outline.prose(Line::default(), options);
        } else if syntax::opens_block(line.trim_start()) {
            leaf::draw(line.trim_start(), &mut self.outline, options);
        } else {
            self.open = Open::Prose(line.trim_start().into());
        }
    }

    fn close(&mut self, options: &RenderOptions) {
        match std::mem::take(&mut self.open) {
            Open::Nothing => {}
            Open::Prose(source) | Open::Table { source, .. } => {
                leaf::draw(&source, &mut self.outline, options)
            }
            // Its fence has not ended, so there may be more to it than a picture would show.
            Open::Diagram(_, source) => {
                diagram::as_source(&source, &mut self.outline, options);
                self.outline.space();
            }
            Open::Fenced(..) | Open::Indented => self.outline.space(),
        }
    }
}
