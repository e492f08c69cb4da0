//! The quotes and list items that are open, and the margins and blank lines that they call for.

use super::syntax::{self, indent, unindent};
use crate::RenderOptions;
use crate::{Line, Style};

/// Marks that nest deeper are shown as they are.
const MAX_DEPTH: usize = 12;
const MIN_COLUMNS: usize = 12;

/// Writes lines within the containers that are open.
#[derive(Clone)]
pub struct Outline {
    containers: Vec<Container>,
    /// A blank line is owed, within this many containers.
    space: Option<usize>,
    begun: bool,
    thinking: bool,
    /// The lines that have been written and not yet handed on.
    pub lines: Vec<Line>,
}

#[derive(Clone)]
enum Container {
    Quote,
    Item {
        /// Empty for a bullet.
        number: String,
        /// The columns of the source at which its marker and its content start.
        marker: usize,
        content: usize,
        shown: bool,
    },
}

impl Outline {
    pub fn new(thinking: bool, follows: bool) -> Self {
        Self { containers: Vec::new(), space: Some(0), begun: follows, thinking, lines: Vec::new() }
    }

    pub fn depth(&self) -> usize {
        self.containers.len()
    }

    pub fn is_thinking(&self) -> bool {
        self.thinking
    }

    pub fn has_quote_from(&self, depth: usize) -> bool {
        self.containers[depth..].iter().any(|container| matches!(container, Container::Quote))
    }

    /// How many of the open containers the line stays in, and the line without their marks.
    pub fn follow<'a>(&self, mut line: &'a str) -> (usize, &'a str) {
        for (depth, container) in self.containers.iter().enumerate() {
            line = match *container {
                Container::Quote => match line.trim_start().strip_prefix('>') {
                    Some(rest) => unindent(rest, 1),
                    None => return (depth, line),
                },
                // Two columns are enough, even under `10.`: models write lists that way.
                Container::Item { marker, content, .. }
                    if indent(line) >= marker + 2 || line.trim().is_empty() =>
                {
                    unindent(line, content)
                }
                Container::Item { .. } => return (depth, line),
            };
        }
        (self.depth(), line)
    }

    /// Closes all but the outermost `depth` containers.
    pub fn leave(&mut self, depth: usize) {
        self.containers.truncate(depth);
        self.space = self.space.map(|within| within.min(depth));
    }

    /// Opens the containers that the line starts with, and returns the rest of it.
    pub fn enter<'a>(&mut self, mut line: &'a str) -> &'a str {
        while self.depth() < MAX_DEPTH {
            let text = line.trim_start();
            if let Some(rest) = text.strip_prefix('>') {
                self.containers.push(Container::Quote);
                line = unindent(rest, 1);
            } else if let Some(mark) = syntax::list_marker(text) {
                let (marker, rest) = (indent(line), &text[mark.len()..]);
                let gap = indent(rest).clamp(1, 4);
                let number = if mark.len() > 1 { mark.into() } else { String::new() };
                let content = marker + mark.len() + gap;
                self.containers.push(Container::Item { number, marker, content, shown: false });
                line = unindent(rest, gap);
            } else {
                break;
            }
        }
        line
    }

    /// Asks for a blank line before whatever comes next.
    pub fn space(&mut self) {
        let shown = self.containers.iter().take_while(|container| !container.is_new()).count();
        self.space = Some(self.space.map_or(shown, |within| within.min(shown)));
    }

    /// The columns left beside the margin.
    pub fn room(&self, options: &RenderOptions) -> usize {
        options.width.saturating_sub(self.margin(self.depth(), options).width()).max(MIN_COLUMNS)
    }

    /// Writes a line of prose, wrapped beside its margin. Beside a margin, even a word that is too long for a row
    /// cannot be left to the terminal.
    pub fn prose(&mut self, line: Line, options: &RenderOptions) {
        if self.containers.is_empty() {
            for row in line.flowed(options.width) {
                self.write(row, options);
            }
            return;
        }
        let room = self.room(options);
        for row in line.flowed(room).iter().flat_map(|row| row.wrap(room)) {
            self.write(self.margin(self.depth(), options).then(&row), options);
            for container in &mut self.containers {
                if let Container::Item { shown, .. } = container {
                    *shown = true;
                }
            }
        }
    }

    /// Writes a line of code. It has no margin, wherever it stands, so that it copies clean.
    pub fn code(&mut self, line: Line, options: &RenderOptions) {
        if self.containers.iter().any(Container::is_new) {
            self.prose(Line::default(), options);
        }
        let tint = options.theme.tints.card.filter(|_| !self.thinking);
        self.write(line.tinted(tint), options);
    }

    fn write(&mut self, line: Line, options: &RenderOptions) {
        // A colour that is also dimmed is too faint to read.
        let styled = |line: Line| {
            if self.thinking { line.uncolored().over(options.theme.thinking) } else { line }
        };
        if let Some(within) = self.space.take().filter(|_| self.begun) {
            let quotes =
                self.containers[..within].iter().rposition(|open| matches!(open, Container::Quote));
            self.lines.push(styled(self.margin(quotes.map_or(0, |last| last + 1), options)));
        }
        self.begun = true;
        self.lines.push(styled(line));
    }

    fn margin(&self, depth: usize, options: &RenderOptions) -> Line {
        let symbols = options.theme.symbols;
        let mut bullets = symbols.bullets.iter().cycle();
        self.containers[..depth].iter().fold(Line::default(), |margin, container| {
            let mark = match container {
                Container::Quote => options.muted(symbols.vertical),
                Container::Item { number, .. } if !number.is_empty() => Line::plain(number),
                Container::Item { .. } => options.muted(bullets.next().unwrap_or(&"")),
            };
            let blank = matches!(container, Container::Item { shown: true, .. });
            let mark = if blank { Line::default().padded(mark.width()) } else { mark };
            margin.then(&mark).with(" ", Style::PLAIN)
        })
    }
}

impl Container {
    fn is_new(&self) -> bool {
        matches!(self, Self::Item { shown: false, .. })
    }
}
