//! A question with a few answers, each of which has a key. `y` is always the one that says yes.

use std::time::Duration;

use crossterm::event::KeyEvent;
use omp_text::Line;
use omp_text::theme::Theme;

use super::{Item, List, Panel, legend};
use crate::terminal::app::{App, Then};
use crate::terminal::chord;
use crate::terminal::editor::is_typing;
use crate::terminal::screen::View;
use crate::terminal::tty::Size;

/// A key that another follows within this time was the start of a word.
const WORD_GAP: Duration = Duration::from_millis(400);

/// A panel that takes one of a few answers, by its key or by the arrows and Enter.
pub struct Choice<T> {
    title: String,
    list: List<(char, T)>,
    on_pick: Then<T>,
    /// The user did not ask for the panel, and may be about to type a message.
    is_unbidden: bool,
    /// An answer's key that may yet prove to be typing.
    pending: Option<KeyEvent>,
}

impl<T: Clone + 'static> Choice<T> {
    pub fn new(
        title: impl Into<String>,
        answers: impl IntoIterator<Item = (char, Item<T>)>,
        on_pick: impl FnOnce(&mut App, T) + 'static,
    ) -> Self {
        let keyed = |(key, item): (char, Item<T>)| {
            Item::new(format!("{key}  {}", item.label), (key, item.value)).about(item.about)
        };
        Self {
            title: title.into(),
            list: List::new(answers.into_iter().map(keyed)),
            on_pick: Box::new(on_pick),
            is_unbidden: false,
            pending: None,
        }
    }

    /// For a panel that opens by itself. Typing closes it and goes to the draft, and Enter alone means `n`.
    #[must_use]
    pub fn unbidden(mut self) -> Self {
        self.list.select(|(key, _)| *key == 'n');
        Self { is_unbidden: true, ..self }
    }

    pub fn is_unbidden(&self) -> bool {
        self.is_unbidden
    }

    fn pick(self, app: &mut App) {
        if let Some(item) = self.list.selected() {
            (self.on_pick)(app, item.value.1.clone());
        }
    }

    /// Has the pending answer count, unless another key comes first.
    fn pick_soon(app: &mut App) {
        app.spawn(async { tokio::time::sleep(WORD_GAP).await }, |app, ()| {
            if app.panel::<Self>().is_some_and(|choice| choice.pending.is_some())
                && let Some(choice) = app.take_panel::<Self>()
            {
                choice.pick(app);
            }
        });
    }
}

impl<T: Clone + 'static> Panel for Choice<T> {
    fn key(mut self: Box<Self>, app: &mut App, key: KeyEvent) -> Option<Box<dyn Panel>> {
        let letter = is_typing(key).map(|letter| letter.to_ascii_lowercase());
        if chord::is(key, "esc ctrl+c") {
            return None;
        }
        if chord::is(key, "enter") {
            self.pick(app);
            return None;
        }
        if let Some(first) = self.pending {
            app.draft_key(first);
            app.draft_key(key);
            return None;
        }
        if self.list.select(|(own, _)| Some(*own) == letter) {
            if !self.is_unbidden {
                self.pick(app);
                return None;
            }
            self.pending = Some(key);
            Self::pick_soon(app);
        } else if !self.list.key(key) && self.is_unbidden {
            app.draft_key(key);
            return None;
        }
        Some(self)
    }

    fn takes_pastes(&self) -> bool {
        !self.is_unbidden
    }

    fn view(&self, theme: &Theme, room: Size) -> View {
        let mut rows = vec![
            Line::new(&self.title, theme.strong).truncated(room.columns, theme.symbols.ellipsis),
        ];
        rows.extend(self.list.rows(theme, room.columns, room.rows.saturating_sub(2).max(1)));
        rows.push(legend(theme, &["enter choose", "esc close"], room.columns));
        rows.into()
    }
}
