//! Who gets a key: a panel, else an approval that has the focus, vim mode, the completions, the key table, the draft.

use crossterm::event::{Event, KeyEvent, KeyModifiers};
use omp_engine::Millis;

use super::{App, keys};
use crate::terminal::background::Heard;
use crate::terminal::chord::Chord;
use crate::terminal::editor::is_typing;
use crate::terminal::keymap::Keymap;
use crate::terminal::panels::field_width;
use crate::terminal::settings::{KEYS, VIM};

const TWICE_WITHIN_MS: Millis = 2000;

/// The last two keys, for those that have to be pressed twice.
#[derive(Default)]
pub struct Presses {
    /// The last key or paste, wherever it went.
    pub at: Millis,
    previous: Option<(KeyEvent, Millis)>,
    current: Option<KeyEvent>,
    /// A key that asked to be pressed again.
    armed: bool,
    was_armed: bool,
}

impl App {
    /// Handles a key, a paste or a change of focus.
    pub fn input(&mut self, event: Event) {
        match event {
            Event::Key(key) => match self.background.hear(key) {
                Heard::Key => self.key(key),
                Heard::Part => {}
                Heard::End => self.retint(),
            },
            Event::Paste(text) => self.paste(&text),
            Event::FocusGained => {
                self.attention.focused = Some(true);
                // It may have gone from light to dark meanwhile.
                if self.background.is_known() {
                    self.ask_for_background();
                }
            }
            Event::FocusLost => self.attention.focused = Some(false),
            Event::Mouse(_) | Event::Resize(..) => {}
        }
    }

    /// Takes up the keys that the settings name, and warns of their clashes.
    pub fn load_keys(&mut self) {
        self.keys = Keymap::new(&self.host.config.get(&KEYS));
        let unfold_key = self.keys.name("unfold");
        if unfold_key != self.look.unfold_key {
            // The look is copied freely, so it cannot own the name. This leaks a few bytes for each rebinding.
            self.look.unfold_key = unfold_key.leak();
        }
        self.vim = self.host.config.get(&VIM).then(|| self.vim.take().unwrap_or_default());
        for problem in self.keys.problems.clone() {
            self.warn(&problem);
        }
    }

    /// True for the second press in a row of the key in hand. The first one says that it will then `act`.
    pub fn pressed_twice(&mut self, act: &str) -> bool {
        let Presses { previous, current, was_armed, .. } = self.presses;
        let again = was_armed
            && previous
                .is_some_and(|(key, at)| Some(key) == current && self.now < at + TWICE_WITHIN_MS);
        if !again && let Some(key) = current {
            self.presses.armed = true;
            self.hint = Some((
                format!("press {} again to {act}", Chord::from(key)),
                self.now + TWICE_WITHIN_MS,
            ));
        }
        again
    }

    fn key(&mut self, key: KeyEvent) {
        let Presses { at, current, armed, .. } = self.presses;
        let previous = current.map(|key| (key, at));
        self.presses =
            Presses { at: self.now, previous, current: Some(key), armed: false, was_armed: armed };
        self.hint = None;
        if let Some(panel) = self.panel.take() {
            let kept = panel.key(self, key);
            // A panel that opens another one gives way to it.
            self.panel = self.panel.take().or(kept);
            self.note_typing();
        } else if !self.approval_key(key) {
            self.note_typing();
            self.draft_key(key);
        }
    }

    /// Handles a key that neither a panel nor an approval has taken.
    pub fn draft_key(&mut self, key: KeyEvent) {
        if let Some(key) = self.vim_key(key) {
            self.plain_key(key);
        }
        self.complete();
        if let Some(vim) = self.vim.as_ref().filter(|vim| !vim.is_inserting()) {
            vim.settle(&mut self.draft);
            self.dismiss_completion();
        }
    }

    /// Offers a key to vim mode, and returns the key that is left to handle.
    fn vim_key(&mut self, mut key: KeyEvent) -> Option<KeyEvent> {
        let Some(vim) = &mut self.vim else { return Some(key) };
        // Esc with a letter close behind it arrives as Alt and that letter.
        let letter = KeyEvent::new(key.code, key.modifiers - KeyModifiers::ALT);
        let is_bound = keys::BINDINGS.iter().any(|it| self.keys.is(key, it.action.name));
        if is_typing(key).is_none() && is_typing(letter).is_some() && !is_bound {
            vim.escape(&mut self.draft);
            key = letter;
        }
        vim.key(&mut self.draft, key)
    }

    /// A new draft starts in insert mode.
    pub(super) fn restart_vim(&mut self) {
        if let Some(vim) = &mut self.vim {
            vim.restart();
        }
    }

    fn plain_key(&mut self, key: KeyEvent) {
        let is_handled = self.completion_key(key) || keys::run(self, key);
        if !is_handled && !self.draft.mapped_key(key, field_width(self.size.columns), &self.keys) {
            self.history_key(key);
        }
    }

    fn paste(&mut self, text: &str) {
        self.presses.at = self.now;
        self.presses.current = None;
        self.hint = None;
        self.note_typing();
        self.panel.take_if(|panel| !panel.takes_pastes());
        match &mut self.panel {
            Some(panel) => panel.paste(text),
            None => self.paste_into_draft(text),
        }
    }
}
