//! Of a line that is drawn again and again, as a progress bar is, keeps the last drawing.

use std::mem::take;

/// The most of a line that is held back. A longer one is no progress bar.
const MAX_HELD_BYTES: usize = 8 * 1024;
const BACKSPACE: u8 = 8;

/// A filter that applies carriage returns and backspaces, and holds back the line that they may still change.
#[derive(Debug, Default)]
pub struct Redraws {
    /// What may yet be drawn over.
    held: String,
    /// The cursor went back, so the next text replaces the line.
    returned: bool,
    redrawn: bool,
    /// The start of this line has been given out, and cannot be taken back.
    begun: bool,
}

impl Redraws {
    /// Adds to `settled` the text that can no longer change.
    pub fn push(&mut self, mut text: &str, settled: &mut String) {
        while let Some(at) = memchr::memchr2(b'\r', BACKSPACE, text.as_bytes()) {
            self.draw(&text[..at], settled);
            if text.as_bytes()[at] == BACKSPACE {
                self.held.pop();
            } else {
                self.returned = true;
            }
            self.redrawn = true;
            text = &text[at + 1..];
        }
        self.draw(text, settled);
    }

    /// Settles an unfinished line, unless it has shown itself to be a progress bar.
    pub fn pause(&mut self, settled: &mut String) {
        if !self.redrawn {
            self.settle(settled);
        }
    }

    /// Gives out what was held back.
    pub fn settle(&mut self, settled: &mut String) {
        self.begun |= !self.held.is_empty();
        settled.push_str(&self.held);
        self.held.clear();
    }

    /// The progress bar as it stands.
    pub fn held(&self) -> &str {
        &self.held
    }

    fn draw(&mut self, text: &str, settled: &mut String) {
        if text.is_empty() {
            return;
        }
        if take(&mut self.returned) && !text.starts_with('\n') {
            self.held.clear();
            if take(&mut self.begun) {
                settled.push('\n');
            }
        }
        let (lines, rest) = text.split_at(text.rfind('\n').map_or(0, |at| at + 1));
        if !lines.is_empty() {
            self.settle(settled);
            settled.push_str(lines);
            self.redrawn = false;
            self.begun = false;
        }
        self.held.push_str(rest);
        if self.held.len() > MAX_HELD_BYTES {
            self.settle(settled);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_drawing_stays_wherever_the_text_is_split() {
        let text = "one\r\n\r 10%\r 55%\r100%\r\r\nspin |\x08/\x08é\nend\r";
        for (at, _) in text.char_indices() {
            let (mut redraws, mut settled) = (Redraws::default(), String::new());
            redraws.push(&text[..at], &mut settled);
            redraws.push(&text[at..], &mut settled);
            redraws.settle(&mut settled);
            assert_eq!(settled, "one\n100%\nspin é\nend");
        }
    }

    #[test]
    fn a_pause_shows_an_unfinished_line_and_holds_a_progress_bar() {
        let (mut redraws, mut settled) = (Redraws::default(), String::new());
        for piece in ["Fetching", "\r1%", "\r2%"] {
            redraws.push(piece, &mut settled);
            redraws.pause(&mut settled);
        }
        assert_eq!((settled.as_str(), redraws.held()), ("Fetching\n", "2%"));
    }
}
