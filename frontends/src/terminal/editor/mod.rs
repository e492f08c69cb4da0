//! The prompt editor: text and a caret, with a kill ring and undo. It knows nothing of the terminal.
//!
//! Invariant: the caret is always between two graphemes, and a chip is one grapheme.

mod chips;
mod keys;
mod layout;
#[cfg(test)]
mod tests;
mod vim;

use std::ops::Range;

use unicode_segmentation::{GraphemeCursor, UnicodeSegmentation};

use chips::Chips;
pub use keys::{BINDINGS, is_typing};
pub use vim::Vim;

const MAX_UNDO_STEPS: usize = 200;
const MAX_KILLS: usize = 32;

/// A text that is being typed, with its caret and its history.
#[derive(Clone, Debug, Default)]
pub struct Editor {
    now: UndoPoint,
    chips: Chips,
    undo: Vec<UndoPoint>,
    redo: Vec<UndoPoint>,
    kills: Vec<String>,
    last: Last,
    selection: Option<Selection>,
    undo_group: UndoGroup,
}

/// The text from an offset to the caret, with the graphemes at both ends. Any change ends it.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Selection {
    anchor: usize,
    /// It covers the whole lines of both ends.
    is_lines: bool,
}

/// Whether changes are being gathered into one step of undo.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum UndoGroup {
    #[default]
    None,
    /// The next change begins the step.
    Opened,
    Begun,
}

#[derive(Clone, Debug, Default)]
struct UndoPoint {
    text: String,
    caret: usize,
}

/// The last thing done, which the next one may continue.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Last {
    #[default]
    Other,
    Typed,
    Erased,
    Killed,
    Yanked {
        from: usize,
        kill: usize,
    },
    /// The column that a run of ↑ and ↓ keeps to, across shorter rows.
    MovedVertically {
        column: usize,
    },
}

impl Editor {
    pub fn with_text(text: &str) -> Self {
        let mut editor = Self::default();
        editor.reset(text);
        editor
    }

    pub fn is_empty(&self) -> bool {
        self.now.text.is_empty()
    }

    /// All of the text, with what the chips hold.
    pub fn text(&self) -> String {
        self.chips.expand(&self.now.text)
    }

    /// The text without what the chips hold: where commands and mentions are looked for.
    pub fn typed(&self) -> &str {
        &self.now.text
    }

    pub fn before_caret(&self) -> &str {
        &self.now.text[..self.now.caret]
    }

    /// Starts afresh with this text. Only the kill ring is kept.
    pub fn reset(&mut self, text: &str) {
        *self = Self { kills: std::mem::take(&mut self.kills), ..Self::default() };
        self.now.text = self.chips.escape(text);
        self.now.caret = self.now.text.len();
    }

    /// Replaces everything, as one step that can be undone.
    pub fn set_text(&mut self, text: &str) {
        let text = self.chips.escape(text);
        self.undo_group = UndoGroup::None;
        self.splice(0..self.now.text.len(), &text, Last::Other);
    }

    pub fn insert(&mut self, text: &str) {
        self.replace_before_caret(0, text);
    }

    pub fn replace_before_caret(&mut self, bytes: usize, text: &str) {
        let text = self.chips.escape(text);
        self.splice(self.now.caret - bytes..self.now.caret, &text, Last::Other);
    }

    /// Puts a paragraph before the draft, and leaves the caret where the user was typing.
    pub fn prepend(&mut self, text: &str) {
        let caret = self.now.caret;
        let text = self.chips.escape(text) + if self.is_empty() { "" } else { "\n\n" };
        self.splice(0..0, &text, Last::Other);
        self.now.caret += caret;
    }

    /// A long paste becomes a chip.
    pub fn paste(&mut self, text: &str) {
        // Terminals send a paste's line ends as carriage returns.
        let text = self.chips.fold(&text.replace("\r\n", "\n").replace('\r', "\n"));
        self.splice(self.now.caret..self.now.caret, &text, Last::Other);
    }

    /// Turns the chip beside the caret into its text. False if there is none.
    pub fn open_chip(&mut self) -> bool {
        let Some(chip) = self.chip_at_caret() else { return false };
        let text = self.chips.escape(&self.chips.expand(&self.now.text[chip.clone()]));
        self.splice(chip, &text, Last::Other);
        true
    }

    pub fn is_at_chip(&self) -> bool {
        self.chip_at_caret().is_some()
    }

    fn chip_at_caret(&self) -> Option<Range<usize>> {
        [self.previous()..self.now.caret, self.now.caret..self.next()]
            .into_iter()
            .find(|range| self.chips.label(&self.now.text[range.clone()]).is_some())
    }

    fn type_char(&mut self, character: char) {
        // A word and the space after it are one step of undo.
        if !character.is_whitespace() && self.before_caret().ends_with(char::is_whitespace) {
            self.last = Last::Other;
        }
        let text = self.chips.escape(character.encode_utf8(&mut [0; 4]));
        self.splice(self.now.caret..self.now.caret, &text, Last::Typed);
    }

    fn splice(&mut self, range: Range<usize>, text: &str, kind: Last) {
        if range.is_empty() && text.is_empty() {
            return;
        }
        let continues = kind == self.last && matches!(kind, Last::Typed | Last::Erased);
        if self.undo_group == UndoGroup::Opened
            || (self.undo_group == UndoGroup::None && !continues)
        {
            push_bounded(&mut self.undo, self.now.clone(), MAX_UNDO_STEPS);
        }
        if self.undo_group == UndoGroup::Opened {
            self.undo_group = UndoGroup::Begun;
        }
        self.selection = None;
        self.redo.clear();
        self.now.text.replace_range(range.clone(), text);
        self.now.caret = range.start + text.len();
        // The change may have joined the graphemes on either side of the caret.
        if self.cursor().is_boundary(&self.now.text, 0) == Ok(false) {
            self.now.caret = self.next();
        }
        self.last = kind;
    }

    fn kill(&mut self, range: Range<usize>) {
        let killed = self.chips.expand(&self.now.text[range.clone()]);
        match self.kills.last_mut().filter(|_| self.last == Last::Killed) {
            Some(run) if range.start < self.now.caret => run.insert_str(0, &killed),
            Some(run) => run.push_str(&killed),
            None if killed.is_empty() => return,
            None => push_bounded(&mut self.kills, killed, MAX_KILLS),
        }
        self.splice(range, "", Last::Killed);
    }

    fn yank(&mut self, from: usize, kill: usize) {
        if let Some(text) = self.kills.get(kill) {
            let text = self.chips.fold(text);
            self.splice(from..self.now.caret, &text, Last::Yanked { from, kill });
        }
    }

    fn yank_older(&mut self) {
        if let Last::Yanked { from, kill } = self.last {
            self.yank(from, kill.checked_sub(1).unwrap_or(self.kills.len() - 1));
        }
    }

    fn transpose(&mut self) {
        if self.now.caret < self.line_end() {
            self.now.caret = self.next();
        }
        let mut before = self.before_caret().graphemes(true);
        if let (Some(second), Some(first)) = (before.next_back(), before.next_back()) {
            let swapped = [second, first].concat();
            self.splice(self.now.caret - swapped.len()..self.now.caret, &swapped, Last::Other);
        }
    }

    fn undo(&mut self) {
        self.selection = None;
        self.undo_group = UndoGroup::None;
        if let Some(earlier) = self.undo.pop() {
            self.redo.push(std::mem::replace(&mut self.now, earlier));
        }
        self.last = Last::Other;
    }

    fn redo(&mut self) {
        self.selection = None;
        if let Some(later) = self.redo.pop() {
            self.undo.push(std::mem::replace(&mut self.now, later));
        }
        self.last = Last::Other;
    }

    fn move_to(&mut self, caret: usize) {
        self.now.caret = caret;
        self.last = Last::Other;
    }

    fn cursor(&self) -> GraphemeCursor {
        GraphemeCursor::new(self.now.caret, self.now.text.len(), true)
    }

    fn previous(&self) -> usize {
        self.cursor().prev_boundary(&self.now.text, 0).ok().flatten().unwrap_or(0)
    }

    fn next(&self) -> usize {
        self.cursor().next_boundary(&self.now.text, 0).ok().flatten().unwrap_or(self.now.text.len())
    }

    fn line_start(&self) -> usize {
        self.before_caret().rfind('\n').map_or(0, |at| at + 1)
    }

    fn line_end(&self) -> usize {
        let after = &self.now.text[self.now.caret..];
        self.now.caret + after.find('\n').unwrap_or(after.len())
    }

    fn word_start(&self, in_word: fn(char) -> bool) -> usize {
        self.now.caret - word_length(self.before_caret().graphemes(true).rev(), in_word)
    }

    fn word_end(&self, in_word: fn(char) -> bool) -> usize {
        self.now.caret + word_length(self.now.text[self.now.caret..].graphemes(true), in_word)
    }
}

/// The bytes up to the far end of the nearest word.
fn word_length<'a>(graphemes: impl Iterator<Item = &'a str>, in_word: fn(char) -> bool) -> usize {
    let mut entered = false;
    let crossed = graphemes.take_while(|grapheme| {
        let inside = grapheme.starts_with(in_word) || grapheme.starts_with(chips::is_handle);
        entered |= inside;
        inside || !entered
    });
    crossed.map(str::len).sum()
}

fn push_bounded<T>(stack: &mut Vec<T>, item: T, max: usize) {
    if stack.len() == max {
        stack.remove(0);
    }
    stack.push(item);
}
