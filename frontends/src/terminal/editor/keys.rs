//! Readline's keys. The manual's table of them is made from this one.

use crossterm::event::{KeyEvent, KeyModifiers};

use super::{Editor, Last};
use crate::terminal::chord;

const WORD: fn(char) -> bool = char::is_alphanumeric;

/// The keys' names, what they do, and how.
type Binding = (&'static str, &'static str, fn(&mut Editor));

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = &[
    ("left ctrl+b", "Move back a character", |it| it.move_to(it.previous())),
    ("right ctrl+f", "Move forward a character", |it| it.move_to(it.next())),
    ("alt+b alt+left ctrl+left", "Move back a word", |it| it.move_to(it.word_start(WORD))),
    ("alt+f alt+right ctrl+right", "Move forward a word", |it| it.move_to(it.word_end(WORD))),
    ("home ctrl+a", "Go to the start of the line", |it| it.move_to(it.line_start())),
    ("end ctrl+e", "Go to the end of the line", |it| it.move_to(it.line_end())),
    ("ctrl+home alt+<", "Go to the start of the draft", |it| it.move_to(0)),
    ("ctrl+end alt+>", "Go to the end of the draft", |it| it.move_to(it.now.text.len())),
    ("backspace ctrl+h", "Delete the character before the caret", |it| it.splice(it.previous()..it.now.caret, "", Last::Erased)),
    ("delete ctrl+d", "Delete the character after the caret", |it| it.splice(it.now.caret..it.next(), "", Last::Erased)),
    ("alt+backspace ctrl+backspace", "Cut the word before the caret", |it| it.kill(it.word_start(WORD)..it.now.caret)),
    ("alt+d alt+delete ctrl+delete", "Cut the word after the caret", |it| it.kill(it.now.caret..it.word_end(WORD))),
    ("ctrl+w", "Cut back to a space", |it| it.kill(it.word_start(|c| !c.is_whitespace())..it.now.caret)),
    // At the edge of a line these two take the line break, so that they can be held down.
    ("ctrl+u", "Cut to the start of the line", |it| it.kill(it.line_start().min(it.previous())..it.now.caret)),
    ("ctrl+k", "Cut to the end of the line", |it| it.kill(it.now.caret..it.line_end().max(it.next()))),
    ("ctrl+y", "Put back what was cut", |it| it.yank(it.now.caret, it.kills.len().saturating_sub(1))),
    ("alt+y", "Replace what was put back with an earlier cut", Editor::yank_older),
    ("alt+t", "Swap two characters", Editor::transpose),
    // Terminals have several names for this key.
    ("ctrl+_ ctrl+- ctrl+/ ctrl+7", "Undo", Editor::undo),
    ("alt+_ alt+- alt+/", "Redo", Editor::redo),
];

/// The character that a key stands for, if it is plain typing.
pub fn is_typing(key: KeyEvent) -> Option<char> {
    key.code.as_char().filter(|_| (key.modifiers - KeyModifiers::SHIFT).is_empty())
}

impl Editor {
    /// Handles a key. False if it means nothing here, as ↑ does on the first of the rows that `width` makes.
    pub fn key(&mut self, mut key: KeyEvent, width: usize) -> bool {
        key.modifiers -= KeyModifiers::SHIFT;
        if let Some(character) = is_typing(key) {
            self.type_char(character);
            return true;
        }
        if chord::is(key, "up down") {
            return self.move_vertically(if chord::is(key, "up") { -1 } else { 1 }, width);
        }
        let binding = BINDINGS.iter().find(|(names, ..)| chord::is(key, names));
        binding.inspect(|(.., run)| run(self)).is_some()
    }
}
