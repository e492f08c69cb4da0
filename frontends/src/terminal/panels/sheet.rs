//! The keys, on one screen.

use crossterm::event::KeyEvent;

use super::{Panel, legend, table};
use crate::terminal::app::App;
use crate::terminal::app::keys::{BINDINGS, PREFIXES};
use crate::terminal::chord;
use crate::terminal::editor::is_typing;
use crate::terminal::keymap::Keymap;
use crate::terminal::screen::View;
use crate::terminal::tty::Size;
use omp_text::Line;
use omp_text::theme::Theme;

/// A panel that lists the keys.
pub struct Sheet {
    entries: Vec<(String, &'static str)>,
    first: usize,
}

impl Sheet {
    pub fn of_keys(keymap: &Keymap) -> Self {
        let actions = BINDINGS.iter().map(|binding| binding.action).filter(|it| it.name != "help");
        let keys = actions.map(|action| (keymap.name(action.name), action.about));
        let prefixes = PREFIXES.iter().map(|(prefix, about)| (prefix.to_string(), *about));
        Self {
            entries: keys.filter(|(key, _)| !key.is_empty()).chain(prefixes).collect(),
            first: 0,
        }
    }

    fn rows(&self, theme: &Theme, columns: usize) -> Vec<Line> {
        table(&self.entries[self.first..], theme, columns)
    }
}

impl Panel for Sheet {
    fn key(mut self: Box<Self>, app: &mut App, key: KeyEvent) -> Option<Box<dyn Panel>> {
        if chord::is(key, "up down") {
            let step = if chord::is(key, "up") { -1 } else { 1 };
            self.first = self.first.saturating_add_signed(step).min(self.entries.len() - 1);
            return Some(self);
        }
        match is_typing(key) {
            // Pressed twice, it starts a message with a question mark.
            Some('?') => app.draft.insert("?"),
            Some(_) => app.draft_key(key),
            None => {}
        }
        None
    }

    fn view(&self, theme: &Theme, room: Size) -> View {
        let mut rows = self.rows(theme, room.columns);
        let scroll = format!("{} {} more", theme.symbols.up, theme.symbols.down);
        let scrolls = self.first > 0 || rows.len() >= room.rows;
        rows.truncate(room.rows.saturating_sub(1));
        rows.push(legend(theme, &["esc close", &scroll][..1 + usize::from(scrolls)], room.columns));
        rows.into()
    }
}
