//! Divides the terminal's bytes into events. It has no clock: its caller says when the bytes have paused.

use std::collections::VecDeque;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use super::keys::{self, ESCAPE, Token};

const PASTE_END: &[u8] = b"\x1b[201~";

/// The bytes that are not events yet, and the events that are not taken yet.
#[derive(Default)]
pub struct Decoder {
    bytes: Vec<u8>,
    events: VecDeque<Event>,
    /// Within a bracketed paste, how far its end has been looked for.
    searched: Option<usize>,
    awaits_pause: bool,
}

impl Decoder {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.decode(false);
    }

    /// Whether the last bytes mean one thing if more follow at once, and another if not.
    pub fn awaits_pause(&self) -> bool {
        self.awaits_pause
    }

    /// Says that nothing has followed.
    pub fn pause(&mut self) {
        self.decode(true);
    }

    fn decode(&mut self, has_paused: bool) {
        let mut bytes = std::mem::take(&mut self.bytes);
        let mut used = 0;
        self.awaits_pause = false;
        while let Some(length) = self.step(&bytes[used..], has_paused) {
            used += length;
        }
        bytes.drain(..used);
        self.bytes = bytes;
    }

    /// Decodes the start of the bytes, and returns how many that took. `None` means that it takes more.
    fn step(&mut self, bytes: &[u8], has_paused: bool) -> Option<usize> {
        if let Some(searched) = self.searched.take() {
            return self.bracketed_paste(bytes, searched);
        }
        let run = bytes.iter().take_while(|byte| is_text(**byte)).count();
        // Nobody types text and Enter in one instant. With more text after them, they are a paste without brackets.
        let text = bytes[..run].trim_ascii_start();
        if let Some(enter) = text.iter().position(|byte| *byte == b'\r') {
            if run == bytes.len() && !has_paused {
                self.awaits_pause = true;
                return None;
            }
            if !text[enter..].trim_ascii().is_empty() {
                self.events.push_back(Event::Paste(pasted_text(&bytes[..run])));
                return Some(run);
            }
        }
        let mut used = 0;
        while used < run.max(1) {
            let rest = &bytes[used..];
            let is_ambiguous = matches!(rest, [ESCAPE] | [ESCAPE, ESCAPE | b'O']);
            if is_ambiguous && !has_paused {
                self.awaits_pause = true;
                break;
            }
            let Some((token, length)) = keys::token(rest) else { break };
            match token {
                Token::Event(event) => self.events.push_back(event),
                Token::PasteStart => self.searched = Some(0),
                Token::Unknown => {}
            }
            used += length;
        }
        (used > 0).then_some(used)
    }

    fn bracketed_paste(&mut self, bytes: &[u8], searched: usize) -> Option<usize> {
        let Some(end) = bytes[searched..].windows(PASTE_END.len()).position(|it| it == PASTE_END)
        else {
            self.searched = Some(bytes.len().saturating_sub(PASTE_END.len()));
            return None;
        };
        self.events.push_back(Event::Paste(pasted_text(&bytes[..searched + end])));
        Some(searched + end + PASTE_END.len())
    }
}

impl Iterator for Decoder {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        self.events.pop_front()
    }
}

fn is_text(byte: u8) -> bool {
    !byte.is_ascii_control() || b"\t\n\r".contains(&byte)
}

/// The text of a paste, in which tmux may have encoded the line breaks and tabs as keys.
fn pasted_text(mut bytes: &[u8]) -> String {
    let mut text = Vec::with_capacity(bytes.len());
    while let Some(first) = bytes.first() {
        let (byte, length) = encoded_whitespace(bytes).unwrap_or((*first, 1));
        text.push(byte);
        bytes = &bytes[length..];
    }
    String::from_utf8_lossy(&text).into_owned()
}

fn encoded_whitespace(bytes: &[u8]) -> Option<(u8, usize)> {
    if !bytes.starts_with(b"\x1b[") {
        return None;
    }
    let (Token::Event(Event::Key(KeyEvent { code, modifiers, .. })), length) = keys::token(bytes)?
    else {
        return None;
    };
    match (code, modifiers) {
        (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some((b'\n', length)),
        (KeyCode::Enter, _) | (KeyCode::Char('m'), KeyModifiers::CONTROL) => Some((b'\r', length)),
        (KeyCode::Tab, _) | (KeyCode::Char('i'), KeyModifiers::CONTROL) => Some((b'\t', length)),
        _ => None,
    }
}
