//! Rows to choose from, for pickers and completion.

use std::cmp::Reverse;
use std::sync::Arc;

use crossterm::event::KeyEvent;

use crate::terminal::{chord, fuzzy};
use omp_text::theme::Theme;
use omp_text::{Line, Style, width};

const PAGE: usize = 10;
/// In a narrower window, a description would be only a few letters.
const COLUMNS_FOR_ABOUT: usize = 60;
const EXCERPT_LEAD_BYTES: usize = 24;
const MAX_EXCERPT_BYTES: usize = 400;

/// One row of a list, with the value that choosing it gives.
#[derive(Clone)]
pub struct Item<T> {
    pub label: String,
    /// Beside the label, where there is room.
    pub about: String,
    /// At the right edge: a current value, a key, an age.
    pub note: String,
    /// More text to search, in lower case. It is not shown.
    pub content: Arc<str>,
    /// `content` as it was written, from which the line that matches is shown. It may be left empty.
    pub quotable: Arc<str>,
    pub value: T,
}

impl<T> Item<T> {
    pub fn new(label: impl Into<String>, value: T) -> Self {
        Self {
            label: label.into(),
            about: String::new(),
            note: String::new(),
            content: Arc::default(),
            quotable: Arc::default(),
            value,
        }
    }

    #[must_use]
    pub fn about(self, about: impl Into<String>) -> Self {
        Self { about: about.into(), ..self }
    }

    #[must_use]
    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    /// Whether each word of the query, which is in lower case, stands somewhere in the item.
    fn holds(&self, query: &str) -> bool {
        let shown = format!("{} {} {}", self.label, self.about, self.note).to_lowercase();
        query.split_whitespace().all(|word| shown.contains(word) || self.content.contains(word))
    }

    /// The line of its content that has most of the query's words, from just before the first, with the words marked.
    fn excerpt(&self, query: &str, theme: &Theme) -> Option<Line> {
        let words = || query.split_whitespace();
        let found = |line: &str| words().filter(|word| line.contains(word)).count();
        let lines = self
            .content
            .lines()
            .zip(self.quotable.lines())
            .map(|(lower, line)| (found(lower), line));
        let (_, line) =
            lines.filter(|(found, _)| *found > 0).min_by_key(|(found, _)| Reverse(*found))?;
        let first = words()
            .filter_map(|word| fuzzy::occurrences(line, word).first().map(|it| it.start))
            .min();
        let start = line.floor_char_boundary(first.unwrap_or(0).saturating_sub(EXCERPT_LEAD_BYTES));
        let lead = if start > 0 { theme.symbols.ellipsis } else { "" };
        let shown = line[start..line.floor_char_boundary(start + MAX_EXCERPT_BYTES)].trim();
        let mut excerpt = Line::plain(format!("    {lead}{shown}"));
        let text = excerpt.to_string();
        for bytes in words().flat_map(|word| fuzzy::occurrences(&text, word)) {
            excerpt = excerpt.marked(bytes, theme.warning);
        }
        Some(excerpt)
    }
}

/// Items that can be searched, of which one is selected.
pub struct List<T> {
    items: Vec<Item<T>>,
    /// Positions in `items`.
    shown: Vec<usize>,
    /// A position in `shown`.
    selected: usize,
    /// In lower case.
    query: String,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self::new([])
    }
}

impl<T> List<T> {
    pub fn new(items: impl IntoIterator<Item = Item<T>>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        Self { shown: (0..items.len()).collect(), items, selected: 0, query: String::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.shown.is_empty()
    }

    /// The selected row's number, and how many there are.
    pub fn place(&self) -> (usize, usize) {
        (self.selected + 1, self.shown.len())
    }

    pub fn selected(&self) -> Option<&Item<T>> {
        self.shown.get(self.selected).map(|&index| &self.items[index])
    }

    /// Selects the first item that is `wanted`, and says whether there is one.
    pub fn select(&mut self, wanted: impl Fn(&T) -> bool) -> bool {
        let found = self.shown.iter().position(|&index| wanted(&self.items[index].value));
        self.selected = found.unwrap_or(self.selected);
        found.is_some()
    }

    /// Shows only what matches. Labels match fuzzily. After them come the items that hold every word somewhere else.
    pub fn search(&mut self, query: &str) {
        let labels: Vec<_> = self.items.iter().map(|item| item.label.as_str()).collect();
        self.shown = fuzzy::rank(query, &labels, |_| 0);
        self.selected = 0;

        let mut unmatched = vec![true; self.items.len()];
        for &index in &self.shown {
            unmatched[index] = false;
        }
        self.query = query.to_lowercase();
        let holds = |index: &usize| unmatched[*index] && self.items[*index].holds(&self.query);
        self.shown.extend((0..self.items.len()).filter(holds));
    }

    /// Whether an item holds the search's words as they are spelled, and not only their letters.
    pub fn has_exact_match(&self) -> bool {
        self.shown.iter().any(|&index| self.items[index].holds(&self.query))
    }

    /// Moves the selection. False if the key is not one that does.
    pub fn key(&mut self, key: KeyEvent) -> bool {
        let (at, last) = (self.selected, self.shown.len().saturating_sub(1));
        self.selected = match key {
            _ if chord::is(key, "up ctrl+p") => at.checked_sub(1).unwrap_or(last),
            _ if chord::is(key, "down ctrl+n ctrl+r") => (at + 1) % (last + 1),
            _ if chord::is(key, "pageup") => at.saturating_sub(PAGE),
            _ if chord::is(key, "pagedown") => (at + PAGE).min(last),
            _ => return false,
        };
        true
    }

    /// At most `height` rows around the selection.
    pub fn rows(&self, theme: &Theme, columns: usize, height: usize) -> Vec<Line> {
        let is_quoting = height > 1
            && !self.query.is_empty()
            && self.items.iter().any(|item| !item.quotable.is_empty());
        let height = if is_quoting { height / 2 } else { height };
        let first =
            self.selected.saturating_sub(height / 2).min(self.shown.len().saturating_sub(height));
        let visible = || {
            self.shown
                .iter()
                .enumerate()
                .skip(first)
                .take(height)
                .map(|(at, &index)| (at, &self.items[index]))
        };
        let described = visible().filter(|(_, item)| !item.about.is_empty());
        let labels =
            described.map(|(_, item)| width(&item.label)).max().unwrap_or(0).min(columns / 2);
        let ellipsis = theme.symbols.ellipsis;
        let row = |(at, item): (usize, &Item<T>)| {
            let (mark, style) = if at == self.selected {
                (theme.symbols.pointer, theme.accent.bold())
            } else {
                (" ", Style::PLAIN)
            };
            let label = Line::new(format!("{mark} {}", item.label), style);
            let note = Line::new(&item.note, theme.muted)
                .truncated((columns / 3).max(columns.saturating_sub(label.width() + 2)), ellipsis);
            let room = columns.saturating_sub(if note.is_empty() { 0 } else { note.width() + 2 });
            let has_about = !item.about.is_empty() && columns >= COLUMNS_FOR_ABOUT;
            let left = if has_about {
                label
                    .truncated(labels + 2, ellipsis)
                    .padded(labels + 2)
                    .with(format!("  {}", item.about), theme.muted)
            } else {
                label
            };
            left.truncated(room, ellipsis).spread(&note, columns)
        };
        let mut rows = Vec::new();
        for (at, item) in visible() {
            rows.push(row((at, item)));
            let excerpt = is_quoting.then(|| item.excerpt(&self.query, theme)).flatten();
            let is_news = |excerpt: &Line| excerpt.to_string().trim() != item.label;
            rows.extend(excerpt.filter(is_news).map(|line| line.truncated(columns, ellipsis)));
        }
        rows
    }
}
