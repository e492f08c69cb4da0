//! Readline's keys.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::{Editor, Last};

const CTRL: KeyModifiers = KeyModifiers::CONTROL;
const ALT: KeyModifiers = KeyModifiers::ALT;
const NONE: KeyModifiers = KeyModifiers::NONE;

/// The character that a key stands for, if it is plain typing.
pub fn is_typing(key: KeyEvent) -> Option<char> {
    key.code.as_char().filter(|_| (key.modifiers - KeyModifiers::SHIFT).is_empty())
}

impl Editor {
    /// False if the key means nothing here, as ↑ does on the first of the rows that `width` makes.
    pub fn key(&mut self, key: KeyEvent, width: usize) -> bool {
        use KeyCode::{Backspace, Char, Delete, Down, End, Home, Left, Right, Up};
        let caret = self.now.caret;
        let word = char::is_alphanumeric;
        match (key.modifiers - KeyModifiers::SHIFT, key.code) {
            (NONE, Char(character)) => self.type_char(character),

            (NONE, Left) | (CTRL, Char('b')) => self.move_to(self.previous()),
            (NONE, Right) | (CTRL, Char('f')) => self.move_to(self.next()),
            (CTRL | ALT, Left) | (ALT, Char('b')) => self.move_to(self.word_start(word)),
            (CTRL | ALT, Right) | (ALT, Char('f')) => self.move_to(self.word_end(word)),
            (NONE, Home) | (CTRL, Char('a')) => self.move_to(self.line_start()),
            (NONE, End) | (CTRL, Char('e')) => self.move_to(self.line_end()),
            (CTRL, Home) | (ALT, Char('<')) => self.move_to(0),
            (CTRL, End) | (ALT, Char('>')) => self.move_to(self.now.text.len()),
            (NONE, Up) => return self.climb(-1, width),
            (NONE, Down) => return self.climb(1, width),

            (NONE, Backspace) | (CTRL, Char('h')) => {
                self.splice(self.previous()..caret, "", Last::Erased);
            }
            (NONE, Delete) | (CTRL, Char('d')) => self.splice(caret..self.next(), "", Last::Erased),
            (CTRL | ALT, Backspace) => self.kill(self.word_start(word)..caret),
            (CTRL, Char('w')) => self.kill(self.word_start(|c| !c.is_whitespace())..caret),
            (CTRL | ALT, Delete) | (ALT, Char('d')) => self.kill(caret..self.word_end(word)),
            // At the edge of a line these take the line break, so that they can be held down.
            (CTRL, Char('u')) => self.kill(self.line_start().min(self.previous())..caret),
            (CTRL, Char('k')) => self.kill(caret..self.line_end().max(self.next())),
            (CTRL, Char('y')) => self.yank(caret, self.kills.len().saturating_sub(1)),
            (ALT, Char('y')) => self.yank_older(),
            (ALT, Char('t')) => self.transpose(),

            // Terminals have three names for this key.
            (CTRL, Char('_' | '-' | '/' | '7')) => self.undo(),
            (ALT, Char('_' | '-' | '/')) => self.redo(),
            _ => return false,
        }
        true
    }
}
