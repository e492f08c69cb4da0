//! The draft as rows of a given width, and the caret's place among them.

use std::borrow::Cow;
use std::ops::Range;

use omp_text::{Line, Style};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{Editor, Last, Selection, chips};

/// The draft as it is drawn.
#[derive(Debug, PartialEq)]
pub struct Layout {
    pub rows: Vec<Line>,
    /// Row and column.
    pub caret: (usize, usize),
}

/// One place where the caret can be, and what is drawn there.
struct Cell<'a> {
    offset: usize,
    shown: Cow<'a, str>,
    width: usize,
    is_chip: bool,
}

impl Editor {
    /// Lays the draft out, with its chips in the style `chip`.
    pub fn layout(&self, width: usize, chip: Style) -> Layout {
        let rows = self.rows(width);
        let selected = self.selected();
        let add = |line: Line, cell: &Cell| {
            let style = if cell.is_chip { chip } else { Style::PLAIN };
            line.with(
                &cell.shown,
                if selected.contains(&cell.offset) { style.reverse() } else { style },
            )
        };
        let lines = rows.iter().map(|row| row.iter().fold(Line::default(), add));
        Layout { caret: self.locate(&rows), rows: lines.collect() }
    }

    /// The offsets at which the selected graphemes start.
    fn selected(&self) -> Range<usize> {
        let Some(Selection { anchor, is_lines }) = self.selection else { return 0..0 };
        let (first, last) = (anchor.min(self.now.caret), anchor.max(self.now.caret));
        if !is_lines {
            return first..last + 1;
        }
        let text = &self.now.text;
        text[..first].rfind('\n').map_or(0, |at| at + 1)
            ..text[last..].find('\n').map_or(text.len(), |at| last + at)
    }

    pub(super) fn move_vertically(&mut self, by: isize, width: usize) -> bool {
        let rows = self.rows(width);
        let (row, here) = self.locate(&rows);
        let column = if let Last::MovedVertically { column } = self.last { column } else { here };
        let Some(target) = row.checked_add_signed(by).and_then(|row| rows.get(row)) else {
            return false;
        };
        let mut end = 0;
        let reached = target.iter().find(|cell| {
            end += cell.width;
            end > column
        });
        let caret = reached.or(target.last()).map_or(0, |cell| cell.offset);
        self.now.caret = caret;
        self.last = Last::MovedVertically { column };
        true
    }

    /// The draft's cells, in rows. Breaks after a space where it can. A line's end is a cell too, so the caret has room
    /// there.
    fn rows(&self, width: usize) -> Vec<Vec<Cell<'_>>> {
        let text = &self.now.text;
        let (mut rows, mut row, mut used) = (Vec::new(), Vec::<Cell>::new(), 0);
        for (offset, grapheme) in text.grapheme_indices(true).chain([(text.len(), "\n")]) {
            let cell = self.cell(offset, grapheme, width);
            while used + cell.width > width && !row.is_empty() {
                let space = row.iter().rposition(|cell| cell.shown == " ");
                let carried = row.split_off(space.map_or(row.len(), |space| space + 1));
                rows.push(std::mem::replace(&mut row, carried));
                used = row.iter().map(|cell| cell.width).sum();
            }
            used += cell.width;
            row.push(cell);
            if grapheme.ends_with('\n') {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
        }
        rows
    }

    fn cell<'a>(&'a self, offset: usize, grapheme: &'a str, room: usize) -> Cell<'a> {
        let label = self.chips.label(grapheme);
        let shown: Cow<str> = match (label, grapheme) {
            (Some(label), _) if label.width() < room => label.into(),
            (Some(_), _) => "[paste]".into(),
            (None, "\n" | "\r\n") => {
                return Cell { offset, shown: "".into(), width: 1, is_chip: false };
            }
            (None, "\t") => "    ".into(),
            (None, _) if grapheme.contains(chips::is_handle) => self.chips.expand(grapheme).into(),
            // What takes no room, or would steer the terminal, has to be seen to be deleted.
            (None, _) if grapheme.contains(char::is_control) || grapheme.width() == 0 => {
                "\u{fffd}".into()
            }
            (None, _) => grapheme.into(),
        };
        Cell { offset, width: shown.width(), shown, is_chip: label.is_some() }
    }

    fn locate(&self, rows: &[Vec<Cell>]) -> (usize, usize) {
        let caret = self.now.caret;
        let row = rows.partition_point(|row| row[0].offset <= caret) - 1;
        (row, rows[row].iter().take_while(|cell| cell.offset < caret).map(|cell| cell.width).sum())
    }
}
