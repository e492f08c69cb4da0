//! An accented letter is one character, or a plain letter and a mark, as macOS often saves it. The two look alike, and a
//! model quotes either as the first.

use bstr::ByteSlice;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::compose;

/// A way to write accents: [`composed`] or [`decomposed`].
pub type Spelling = fn(&str) -> String;

/// The text with each accented letter as one character (NFC).
pub fn composed(text: &str) -> String {
    text.nfc().collect()
}

/// The text with each accent apart from its letter (NFD).
pub fn decomposed(text: &str) -> String {
    text.nfd().collect()
}

/// The spelling in which `text` holds `quoted`, if it does not hold it as it is.
pub fn other_spelling(text: &[u8], quoted: &str) -> Option<Spelling> {
    if quoted.is_ascii() || text.contains_str(quoted) {
        return None;
    }
    [decomposed, composed].into_iter().find(|spell: &Spelling| text.contains_str(spell(quoted)))
}

/// Whether `at` lies between a letter and its accent.
pub fn is_within_letter(text: &[u8], at: usize) -> bool {
    let (before, after) = (text[..at].chars().next_back(), text[at..].chars().next());
    before.zip(after).is_some_and(|(letter, mark)| compose(letter, mark).is_some())
}
