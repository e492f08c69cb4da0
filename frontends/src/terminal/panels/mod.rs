//! What can stand in the draft's place and take the keys: a picker, a question, a sheet to read.

mod ask;
mod choice;
mod list;
mod picker;
mod sheet;
mod table;

use std::any::Any;

use crossterm::event::KeyEvent;

pub use ask::Ask;
pub use choice::Choice;
pub use list::{Item, List};
pub use picker::Picker;
pub use sheet::Sheet;
pub use table::{table, undo_table};

use super::app::App;
use super::editor::Editor;
use super::screen::View;
use super::tty::Size;
use omp_text::Line;
use omp_text::theme::Theme;

const MARGIN: usize = 2;

/// Something that stands in the draft's place and takes the keys until it closes.
pub trait Panel: Any {
    /// Handles a key, and gives the panel back if it stays open.
    fn key(self: Box<Self>, app: &mut App, key: KeyEvent) -> Option<Box<dyn Panel>>;
    fn paste(&mut self, _text: &str) {}
    /// Whether it stays open at a paste. If not, the paste goes to the draft.
    fn takes_pastes(&self) -> bool {
        true
    }
    fn view(&self, theme: &Theme, room: Size) -> View;
}

/// The columns that a [`field`] leaves for text.
pub fn field_width(columns: usize) -> usize {
    columns.saturating_sub(MARGIN).max(1)
}

/// An editor behind the prompt's mark. Where it is taller than the room, the rows around the caret.
pub fn field(editor: &Editor, theme: &Theme, room: Size) -> View {
    let layout = editor.layout(field_width(room.columns), theme.accent);
    let (row, column) = layout.caret;
    let first = row.saturating_sub(room.rows / 2).min(layout.rows.len().saturating_sub(room.rows));
    let end = layout.rows.len().min(first + room.rows);
    let draw = |index: usize| {
        let is_cut = (index == first && first > 0) || (index + 1 == end && end < layout.rows.len());
        let mark = match index {
            _ if is_cut => Line::new(theme.symbols.gap, theme.muted),
            0 => Line::new(theme.symbols.prompt, theme.accent),
            _ => Line::default(),
        };
        mark.padded(MARGIN).then(&layout.rows[index])
    };
    View { rows: (first..end).map(draw).collect(), caret: Some((row - first, MARGIN + column)) }
}

/// Keys and what they do, as one muted row of as many as fit.
pub fn legend(theme: &Theme, keys: &[&str], columns: usize) -> Line {
    let first = |count: usize| Line::new(keys[..count].join(theme.symbols.separator), theme.muted);
    (1..=keys.len()).rev().map(first).find(|line| line.width() <= columns).unwrap_or_default()
}
