//! Readline's keys. The manual's table of them is made from this one.

use crossterm::event::{KeyEvent, KeyModifiers};

use super::{Editor, Last};
use crate::terminal::chord;
use crate::terminal::keymap::{Action, Keymap};

const WORD: fn(char) -> bool = char::is_alphanumeric;

/// An editing action, and how it is done.
pub struct Binding {
    pub action: Action,
    run: fn(&mut Editor),
}

const fn bind(
    name: &'static str,
    keys: &'static str,
    about: &'static str,
    run: fn(&mut Editor),
) -> Binding {
    Binding { action: Action { name, keys, about }, run }
}

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = &[
    bind("left", "left ctrl+b", "Move back a character", |it| it.move_to(it.previous())),
    bind("right", "right ctrl+f", "Move forward a character", |it| it.move_to(it.next())),
    bind("wordLeft", "alt+b alt+left ctrl+left", "Move back a word", |it| it.move_to(it.word_start(WORD))),
    bind("wordRight", "alt+f alt+right ctrl+right", "Move forward a word", |it| it.move_to(it.word_end(WORD))),
    bind("lineStart", "home ctrl+a", "Go to the start of the line", |it| it.move_to(it.line_start())),
    bind("lineEnd", "end ctrl+e", "Go to the end of the line", |it| it.move_to(it.line_end())),
    bind("draftStart", "ctrl+home alt+<", "Go to the start of the draft", |it| it.move_to(0)),
    bind("draftEnd", "ctrl+end alt+>", "Go to the end of the draft", |it| it.move_to(it.now.text.len())),
    bind("deleteLeft", "backspace ctrl+h", "Delete the character before the caret", |it| it.splice(it.previous()..it.now.caret, "", Last::Erased)),
    bind("deleteRight", "delete ctrl+d", "Delete the character after the caret", |it| it.splice(it.now.caret..it.next(), "", Last::Erased)),
    bind("cutWordLeft", "alt+backspace ctrl+backspace", "Cut the word before the caret", |it| it.kill(it.word_start(WORD)..it.now.caret)),
    bind("cutWordRight", "alt+d alt+delete ctrl+delete", "Cut the word after the caret", |it| it.kill(it.now.caret..it.word_end(WORD))),
    bind("cutToSpace", "ctrl+w", "Cut back to a space", |it| it.kill(it.word_start(|c| !c.is_whitespace())..it.now.caret)),
    // At the edge of a line these two take the line break, so that they can be held down.
    bind("cutToLineStart", "ctrl+u", "Cut to the start of the line", |it| it.kill(it.line_start().min(it.previous())..it.now.caret)),
    bind("cutToLineEnd", "ctrl+k", "Cut to the end of the line", |it| it.kill(it.now.caret..it.line_end().max(it.next()))),
    bind("yank", "ctrl+y", "Put back what was cut", |it| it.yank(it.now.caret, it.kills.len().saturating_sub(1))),
    bind("yankOlder", "alt+y", "Replace what was put back with an earlier cut", Editor::yank_older),
    bind("transpose", "alt+t", "Swap two characters", Editor::transpose),
    // Terminals have several names for this key.
    bind("undo", "ctrl+_ ctrl+- ctrl+/ ctrl+7", "Undo", Editor::undo),
    bind("redo", "alt+_ alt+- alt+/", "Redo", Editor::redo),
];

/// The character that a key stands for, if it is plain typing.
pub fn is_typing(key: KeyEvent) -> Option<char> {
    key.code.as_char().filter(|_| (key.modifiers - KeyModifiers::SHIFT).is_empty())
}

impl Editor {
    /// Handles a key. False if it means nothing here, as ↑ does on the first of the rows that `width` makes.
    pub fn key(&mut self, key: KeyEvent, width: usize) -> bool {
        self.handle(key, width, |key, action| chord::is(key, action.keys))
    }

    /// As [`Self::key`], with the user's keys in place of the defaults.
    pub fn mapped_key(&mut self, key: KeyEvent, width: usize, keymap: &Keymap) -> bool {
        self.handle(key, width, |key, action| keymap.is(key, action.name))
    }

    fn handle(
        &mut self,
        mut key: KeyEvent,
        width: usize,
        has: impl Fn(KeyEvent, &Action) -> bool,
    ) -> bool {
        if let Some(character) = is_typing(key) {
            self.type_char(character);
            return true;
        }
        let find = |key| BINDINGS.iter().find(|binding| has(key, &binding.action));
        // Shift is often still held from the last character.
        let exact = find(key);
        key.modifiers -= KeyModifiers::SHIFT;
        if let Some(binding) = exact.or_else(|| find(key)) {
            (binding.run)(self);
            return true;
        }
        chord::is(key, "up down")
            && self.move_vertically(if chord::is(key, "up") { -1 } else { 1 }, width)
    }
}
