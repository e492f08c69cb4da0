//! A searchable list, with tabs if it is given several.

use crossterm::event::KeyEvent;

use super::{Item, List, Panel, field, field_width, legend};
use crate::terminal::app::{App, Then, Update};
use crate::terminal::chord;
use crate::terminal::editor::Editor;
use crate::terminal::screen::View;
use crate::terminal::tty::Size;
use omp_text::Line;
use omp_text::theme::Theme;

const MAX_ROWS: usize = 12;
const MAX_ABOUT_ROWS: usize = 3;

/// A panel that lets the user choose one item.
pub struct Picker<T> {
    title: String,
    tabs: Vec<(String, List<T>)>,
    tab: usize,
    query: Editor,
    explains: bool,
    when_empty: &'static str,
    on_pick: Then<T>,
    on_cancel: Update,
}

impl<T> Picker<T> {
    pub fn new(title: impl Into<String>, on_pick: impl FnOnce(&mut App, T) + 'static) -> Self {
        Self {
            title: title.into(),
            tabs: Vec::new(),
            tab: 0,
            query: Editor::default(),
            explains: false,
            when_empty: "there are none",
            on_pick: Box::new(on_pick),
            on_cancel: Box::new(|_| {}),
        }
    }

    /// Gives it one list, without tabs.
    #[must_use]
    pub fn items(self, items: impl IntoIterator<Item = Item<T>>) -> Self {
        self.tab("", items)
    }

    #[must_use]
    pub fn tab(mut self, name: &str, items: impl IntoIterator<Item = Item<T>>) -> Self {
        self.tabs.push((name.to_owned(), List::new(items)));
        self
    }

    /// Starts on this item, in the first tab that has it.
    #[must_use]
    pub fn at(mut self, wanted: impl Fn(&T) -> bool) -> Self {
        self.tab =
            self.tabs.iter_mut().position(|(_, list)| list.select(&wanted)).unwrap_or(self.tab);
        self
    }

    /// Starts with this search.
    #[must_use]
    pub fn query(mut self, query: &str) -> Self {
        self.query.reset(query);
        self.search();
        self
    }

    /// What to say in place of a list with no items.
    #[must_use]
    pub fn when_empty(self, when_empty: &'static str) -> Self {
        Self { when_empty, ..self }
    }

    /// Shows the whole description of the selected item under the list.
    #[must_use]
    pub fn explaining(self) -> Self {
        Self { explains: true, ..self }
    }

    #[must_use]
    pub fn on_cancel(self, on_cancel: impl FnOnce(&mut App) + 'static) -> Self {
        Self { on_cancel: Box::new(on_cancel), ..self }
    }

    /// New items for a picker that is open. The search and the selection stay.
    pub fn refill(&mut self, tab: usize, items: Vec<Item<T>>)
    where
        T: PartialEq,
    {
        let Some((_, list)) = self.tabs.get_mut(tab) else { return };
        let old = std::mem::replace(list, List::new(items));
        list.search(&self.query.text());
        list.select(|value| old.selected().is_some_and(|item| item.value == *value));
    }

    /// Filters every tab, and moves on to the first that matches better than this one.
    fn search(&mut self) {
        let query = self.query.text();
        for (_, list) in &mut self.tabs {
            list.search(&query);
        }
        let quality = |list: &List<T>| (list.has_exact_match(), !list.is_empty());
        let qualities: Vec<_> = self.tabs.iter().map(|(_, list)| quality(list)).collect();
        let best = qualities.iter().max();
        if qualities.get(self.tab) != best {
            self.tab = qualities.iter().position(|it| Some(it) == best).unwrap_or(self.tab);
        }
    }

    fn list(&self) -> Option<&List<T>> {
        self.tabs.get(self.tab).map(|(_, list)| list)
    }

    fn heading(&self, theme: &Theme, columns: usize) -> Line {
        let title = Line::new(&self.title, theme.strong);
        let with_tabs = |from: usize| {
            let named =
                self.tabs.iter().enumerate().skip(from).filter(|(_, (name, _))| !name.is_empty());
            named.fold(title.clone(), |line, (index, (name, _))| {
                if index == self.tab {
                    line.with(" ", theme.muted).with(format!("[{name}]"), theme.accent.bold())
                } else {
                    line.with(format!("  {name} "), theme.muted)
                }
            })
        };
        let all = with_tabs(0);
        if all.width() <= columns {
            all
        } else {
            with_tabs(self.tab).truncated(columns, theme.symbols.ellipsis)
        }
    }
}

impl<T: Clone + 'static> Panel for Picker<T> {
    fn key(mut self: Box<Self>, app: &mut App, key: KeyEvent) -> Option<Box<dyn Panel>> {
        let (tab, tabs) = (self.tab, self.tabs.len().max(1));
        let is = |names| chord::is(key, names);
        if is("esc ctrl+c") {
            (self.on_cancel)(app);
            return None;
        } else if is("enter") {
            if let Some(item) = self.list().and_then(List::selected) {
                let value = item.value.clone();
                (self.on_pick)(app, value);
                return None;
            }
        } else if is("tab") || (is("right") && self.query.is_empty()) {
            self.tab = (tab + 1) % tabs;
        } else if is("shift+tab") || (is("left") && self.query.is_empty()) {
            self.tab = (tab + tabs - 1) % tabs;
        } else if !self.tabs.get_mut(tab).is_some_and(|(_, list)| list.key(key))
            && self.query.key(key, field_width(app.size.columns))
        {
            self.search();
        }
        Some(self)
    }

    fn paste(&mut self, text: &str) {
        self.query.insert(&text.split_whitespace().take(32).collect::<Vec<_>>().join(" "));
        self.search();
    }

    fn view(&self, theme: &Theme, room: Size) -> View {
        let mut view = View::from(vec![self.heading(theme, room.columns)]);
        view.append(field(&self.query, theme, Size { rows: 1, ..room }));
        let tabs = (self.tabs.len() > 1).then_some("tab next list");
        let keys: Vec<_> = ["enter choose", "esc close"].into_iter().chain(tabs).collect();
        let Some(list) = self.list().filter(|list| !list.is_empty()) else {
            let nothing = if self.query.is_empty() { self.when_empty } else { "nothing matches" };
            view.append(vec![
                Line::new(format!("  {nothing}"), theme.muted),
                legend(theme, &keys[1..], room.columns),
            ]);
            return view;
        };
        let mut about = match list.selected().filter(|_| self.explains) {
            Some(item) => Line::plain(&item.about).wrap(room.columns),
            None => Vec::new(),
        };
        about.truncate(MAX_ABOUT_ROWS);
        view.append(list.rows(
            theme,
            room.columns,
            room.rows.saturating_sub(3 + about.len()).clamp(1, MAX_ROWS),
        ));
        view.append(about);
        let (at, of) = list.place();
        view.append(vec![
            legend(theme, &keys, room.columns)
                .spread(&Line::new(format!("{at} of {of}"), theme.muted), room.columns),
        ]);
        view
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_leaves_a_tab_that_has_only_its_letters_for_one_that_has_the_word() {
        let selected = |query| {
            let tab = |key: &'static str| [Item::new(key, key)];
            let picker = Picker::new("Settings", |_, _| {})
                .tab("Network", tab("providers.timeout"))
                .tab("Terminal", tab("terminal.vim"))
                .query(query);
            picker.list().and_then(List::selected).map(|item| item.value)
        };
        assert_eq!(selected("vim"), Some("terminal.vim"));
        assert_eq!(selected("tmnl"), Some("terminal.vim"));
        assert_eq!(selected("vi"), Some("providers.timeout"));
    }
}
