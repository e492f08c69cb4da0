//! The pager's place in the conversation, its search, and what keys do to them.

use crossterm::event::KeyEvent;
use omp_draw::Unfolded;
use omp_text::theme::Theme;
use omp_text::{Line, Style};

use crate::terminal::editor::Editor;
use crate::terminal::panels::{field, field_width, legend};
use crate::terminal::screen::View;
use crate::terminal::tty::Size;
use crate::terminal::window::title_bar;
use crate::terminal::{chord, fuzzy};

/// The heading and the line of keys.
const FRAME_ROWS: usize = 2;
const KEYS: [&str; 6] =
    ["q back", "/ search", "n N matches", "[ ] folded output", "{ } prompts", "g G ends"];

/// A window onto the unfolded conversation.
pub struct Reader {
    pub is_closed: bool,
    text: Unfolded,
    theme: Theme,
    size: Size,
    /// The row that the reader was last taken to. It is the window's first, unless it is near the end.
    place: usize,
    /// The search that is being typed.
    typing: Option<Editor>,
    /// In lower case.
    query: String,
    /// The rows that match.
    matches: Vec<usize>,
    /// A position in `matches`.
    current: usize,
}

impl Reader {
    /// Starts at the last turn's last folded output, which is the one whose hint is in sight, or else at the end.
    pub fn new(text: Unfolded, theme: Theme, size: Size) -> Self {
        let last_fold = text.folds.last().filter(|&fold| Some(fold) >= text.prompts.last());
        let place = last_fold.copied().unwrap_or(text.rows.len());
        let (query, matches) = (String::new(), Vec::new());
        Self {
            is_closed: false,
            text,
            theme,
            size,
            place,
            typing: None,
            query,
            matches,
            current: 0,
        }
    }

    /// Takes the same conversation at another width, and stays in the same block.
    pub fn replace(&mut self, text: Unfolded) {
        let block = self.text.blocks.iter().rposition(|&start| start <= self.place).unwrap_or(0);
        if let (Some(old), Some(new)) = (self.text.blocks.get(block), text.blocks.get(block)) {
            let end = text.blocks.get(block + 1).copied().unwrap_or(text.rows.len());
            self.place = end.min(new + self.place.saturating_sub(*old));
        }
        self.text = text;
        self.find();
    }

    pub fn key(&mut self, key: KeyEvent) {
        let is = |names| chord::is(key, names);
        if let Some(mut editor) = self.typing.take() {
            if is("enter") {
                self.search(&editor.text());
            } else if !is("esc ctrl+c") {
                editor.key(key, field_width(self.size.columns));
                self.typing = Some(editor);
            }
            return;
        }
        let (top, page, place) = (self.top(), self.page(), self.place);
        let before =
            |rows: &[usize]| rows.iter().rfind(|&&row| row < place).copied().unwrap_or(place);
        let after =
            |rows: &[usize]| rows.iter().find(|&&row| row > place).copied().unwrap_or(place);
        match key {
            _ if is("q esc ctrl+c") => self.is_closed = true,
            _ if is("/ ctrl+f") => self.typing = Some(Editor::default()),
            _ if is("n") => self.show_match(self.current + 1),
            _ if is("N") => self.show_match((self.current + self.matches.len()).saturating_sub(1)),
            _ if is("up k") => self.place = top.saturating_sub(1),
            _ if is("down j enter") => self.place = top + 1,
            _ if is("pageup b") => self.place = top.saturating_sub(page),
            _ if is("pagedown space f") => self.place = top + page,
            _ if is("ctrl+u u") => self.place = top.saturating_sub(page / 2),
            _ if is("ctrl+d d") => self.place = top + page / 2,
            _ if is("home g") => self.place = 0,
            _ if is("end G") => self.place = self.text.rows.len(),
            _ if is("[") => self.place = before(&self.text.folds),
            _ if is("]") => self.place = after(&self.text.folds),
            _ if is("{") => self.place = before(&self.text.prompts),
            _ if is("}") => self.place = after(&self.text.prompts),
            _ => {}
        }
    }

    /// Adds a paste to the search. It is never taken for keys.
    pub fn paste(&mut self, text: &str) {
        if let Some(editor) = &mut self.typing {
            editor.insert(text.lines().next().unwrap_or_default());
        }
    }

    pub fn view(&mut self, size: Size) -> View {
        self.size = size;
        let (top, total) = (self.top(), self.text.rows.len());
        let end = total.min(top + self.page());
        let place = format!("rows {} to {end} of {total}", top + 1);
        let mut rows = vec![title_bar(&self.theme, "conversation", &[], &place, size.columns)];
        rows.extend((top..end).map(|row| self.row(row)));
        rows.resize(1 + self.page(), Line::default());
        let mut view = View::from(rows);
        match &self.typing {
            Some(editor) => view.append(field(editor, &self.theme, Size { rows: 1, ..size })),
            None => view.append(vec![self.foot()]),
        }
        view
    }

    fn page(&self) -> usize {
        self.size.rows.saturating_sub(FRAME_ROWS).max(1)
    }

    fn top(&self) -> usize {
        self.place.min(self.text.rows.len().saturating_sub(self.page()))
    }

    fn row(&self, index: usize) -> Line {
        let mut row = self.text.rows[index].clone();
        if let Ok(position) = self.matches.binary_search(&index) {
            let style = if position == self.current { self.theme.warning } else { Style::PLAIN };
            for bytes in self.occurrences(index) {
                row = row.marked(bytes, style.reverse());
            }
        }
        row
    }

    fn foot(&self) -> Line {
        let found = match self.matches.len() {
            _ if self.query.is_empty() => Line::default(),
            0 => Line::new("nothing matches", self.theme.warning),
            count => Line::plain(format!("match {} of {count}", self.current + 1)),
        };
        let room = self.size.columns.saturating_sub(found.width() + 2);
        legend(&self.theme, &KEYS, room).spread(&found, self.size.columns)
    }

    /// Goes to the first match from the top of the window on or, without one, to the nearest above.
    fn search(&mut self, typed: &str) {
        self.query = typed.to_lowercase();
        self.find();
        let above = self.matches.partition_point(|&row| row < self.top());
        self.show_match(above.min(self.matches.len().saturating_sub(1)));
    }

    fn find(&mut self) {
        let rows = if self.query.is_empty() { 0 } else { self.text.rows.len() };
        self.matches = (0..rows).filter(|&row| !self.occurrences(row).is_empty()).collect();
        self.current = self.current.min(self.matches.len().saturating_sub(1));
    }

    /// The matches that start in a row. One may go on in the next, after a break between words or within one.
    fn occurrences(&self, row: usize) -> Vec<std::ops::Range<usize>> {
        let own = self.text.rows[row].to_string();
        let next = self.text.rows.get(row + 1).map(Line::to_string).unwrap_or_default();
        let next = next.trim_start().trim_start_matches(self.theme.symbols.continued).trim_start();
        for joint in [" ", ""] {
            let joined = [&own, joint, next].concat();
            if joined.to_lowercase().contains(&self.query) {
                let mut found = fuzzy::occurrences(&joined, &self.query);
                found.retain(|bytes| bytes.start < own.len());
                if !found.is_empty() {
                    return found;
                }
            }
        }
        Vec::new()
    }

    fn show_match(&mut self, position: usize) {
        let Some(position) = position.checked_rem(self.matches.len()) else { return };
        self.current = position;
        let row = self.matches[position];
        if !(self.top()..self.top() + self.page()).contains(&row) {
            self.place = row.saturating_sub(self.page() / 3);
        }
    }
}
