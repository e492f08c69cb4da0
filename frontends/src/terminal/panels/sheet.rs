//! The keys, on one screen.

use crossterm::event::KeyEvent;

use super::{Flow, Panel, legend};
use crate::terminal::app::App;
use crate::terminal::app::keys::{BINDINGS, PREFIXES};
use crate::terminal::chord;
use crate::terminal::editor::is_typing;
use crate::terminal::screen::View;
use crate::terminal::text::{Line, width};
use crate::terminal::theme::Theme;
use crate::terminal::tty::Size;

pub struct Sheet {
    entries: Vec<(&'static str, &'static str)>,
    first: usize,
}

impl Sheet {
    pub fn of_keys() -> Self {
        let keys = BINDINGS.iter().filter(|binding| binding.keys != "?");
        let named =
            keys.map(|binding| (binding.keys.split(' ').next().unwrap_or_default(), binding.about));
        Self { entries: named.chain(PREFIXES.iter().copied()).collect(), first: 0 }
    }

    pub fn rows(&self, theme: &Theme, columns: usize) -> Vec<Line> {
        table(&self.entries[self.first..], theme, columns)
    }
}

/// Names on the left, and what is said of each wrapped beside it.
pub fn table(
    entries: &[(impl AsRef<str>, impl AsRef<str>)],
    theme: &Theme,
    columns: usize,
) -> Vec<Line> {
    let names =
        entries.iter().map(|(name, _)| width(name.as_ref())).max().unwrap_or(0).min(columns / 2)
            + 2;
    let rows = entries.iter().flat_map(|(name, about)| {
        Line::plain(about).hang(&Line::new(name, theme.accent).padded(names), columns)
    });
    rows.collect()
}

impl Panel for Sheet {
    fn key(&mut self, app: &mut App, key: KeyEvent) -> Flow {
        match is_typing(key) {
            _ if chord::is(key, "up") => self.first = self.first.saturating_sub(1),
            _ if chord::is(key, "down") => {
                self.first = (self.first + 1).min(self.entries.len() - 1)
            }
            // The user was starting a message with the question mark, or wants to.
            Some('?') => {
                app.draft.insert("?");
                return Flow::Close;
            }
            Some(_) => {
                app.draft_key(key);
                return Flow::Close;
            }
            None => return Flow::Close,
        }
        Flow::Stay
    }

    fn view(&self, theme: &Theme, room: Size) -> View {
        let mut rows = self.rows(theme, room.columns);
        let scroll = format!("{} {} more", theme.symbols.up, theme.symbols.down);
        let scrolls = self.first > 0 || rows.len() >= room.rows;
        rows.truncate(room.rows.saturating_sub(1));
        rows.push(legend(theme, &["esc close", &scroll][..1 + usize::from(scrolls)]));
        rows.into()
    }
}
