//! Masks text that arrives in pieces. Only what may be the start of a secret is held back.

use std::sync::Arc;

use super::Masker;
use super::context::{MAX_LOOK_BEHIND, MAX_REACH};
use super::scan::Cursor;

/// Masks one text piece by piece. However the text is cut, the pieces that come out add up to what [`Masker::mask`]
/// makes of the whole. Only a value that stands bare before the context that gives it away is masked in the whole
/// alone.
pub struct MaskStream {
    masker: Arc<Masker>,
    /// The last of what has been given out, then what has not.
    text: String,
    cursor: Cursor,
}

impl MaskStream {
    pub fn new(masker: Arc<Masker>) -> Self {
        Self { masker, text: String::new(), cursor: Cursor::default() }
    }

    /// Takes the next piece, and returns the masked text that is now settled.
    pub fn push(&mut self, piece: &str) -> String {
        self.text.push_str(piece);
        self.settle(false)
    }

    /// Returns what was held back.
    pub fn finish(&mut self) -> String {
        self.settle(true)
    }

    fn settle(&mut self, is_whole: bool) -> String {
        let masked = self.masker.replace(self.text.as_bytes(), &mut self.cursor, is_whole);
        let masked = super::as_text(masked.into_owned());
        let spent = self
            .text
            .floor_char_boundary(self.cursor.at.saturating_sub(MAX_REACH + MAX_LOOK_BEHIND));
        self.text.drain(..spent);
        self.cursor.shift(spent);
        masked
    }
}
