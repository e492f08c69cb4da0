//! Removes terminal escapes.
//!
//! Unlike a terminal, this ends every sequence at the end of its line, so that a stray escape byte cannot swallow the
//! rest of the output.

use std::borrow::Cow;

const ESCAPE: char = '\x1b';
const BELL: char = '\x07';

/// A filter that removes terminal escapes, also those that are split between two pieces of text.
#[derive(Debug, Default)]
pub struct Escapes(Within);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Within {
    #[default]
    Text,
    Escape,
    /// `ESC [`, with the number that has followed.
    Control(u32),
    /// A title, a link or an image.
    Payload,
}

impl Escapes {
    /// The next piece of text, without its escapes. A move to the first column becomes the carriage return that it
    /// stands for.
    pub fn strip<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        if self.0 == Within::Text && !text.contains(ESCAPE) {
            return Cow::Borrowed(text);
        }
        let mut plain = String::with_capacity(text.len());
        for character in text.chars() {
            let (within, kept) = match (self.0, character) {
                (_, ESCAPE) => (Within::Escape, None),
                (Within::Text, _) | (_, '\n') => (Within::Text, Some(character)),
                (Within::Escape, '[') => (Within::Control(0), None),
                (Within::Escape, ']' | 'P' | 'X' | '^' | '_') => (Within::Payload, None),
                (Within::Control(number), '0'..='9') => {
                    let digit = u32::from(character) - u32::from('0');
                    (Within::Control(number.saturating_mul(10).saturating_add(digit)), None)
                }
                (Within::Control(0 | 1), 'G') => (Within::Text, Some('\r')),
                (Within::Payload, BELL) => (Within::Text, None),
                (Within::Escape, ' '..='/') | (Within::Control(_), ' '..='?') => (self.0, None),
                (Within::Payload, _) => (self.0, None),
                (_, '0'..='~') => (Within::Text, None),
                _ => (Within::Text, Some(character)),
            };
            self.0 = within;
            plain.extend(kept);
        }
        Cow::Owned(plain)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_go_wherever_the_text_is_split() {
        let text = "\x1b[1;31m红\x1b(B\x1b[m \x1b]8;;http://a\x1b\\link\x1b]0;title\x07\x1b[2K\x1b[1G\x1b]stray\nkept";
        for (at, _) in text.char_indices() {
            let mut escapes = Escapes::default();
            let plain = escapes.strip(&text[..at]).into_owned() + &escapes.strip(&text[at..]);
            assert_eq!(plain, "红 link\r\nkept");
        }
    }
}
