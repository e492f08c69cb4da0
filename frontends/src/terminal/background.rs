//! Learning the terminal's background colour, from which the tints are made.
//!
//! Invariant: the first frame and the keys never wait for the answer. Only lines for the scrollback do, for a moment,
//! since they cannot be tinted later.

use crossterm::event::{KeyCode, KeyEvent};
use omp_engine::Millis;
use omp_host::Host;
use omp_text::Rgb;
use omp_text::tints::{Depth, Tints};

use super::chord;
use super::settings::{THEME, ThemeName};

const QUESTION: &str = "\x1b]11;?\x07";
const ANSWER_START: &str = "11;rgb";
const MAX_ANSWER_BYTES: usize = 32;
const MAX_WAIT_MS: Millis = 150;
/// The backgrounds that the `dark` and `light` themes assume.
const DARK: Rgb = [24, 24, 24];
const LIGHT: Rgb = [255, 255, 255];

/// What the terminal has said of its background.
#[derive(Default)]
pub struct Background {
    color: Option<Rgb>,
    /// Until when lines for the scrollback wait for the first answer.
    pub awaited_until: Option<Millis>,
    /// The answer so far. It arrives as keys: Alt+], its text, and Ctrl+G or Alt+\.
    answer: Option<String>,
}

/// What a key is to the terminal's answer.
pub enum Heard {
    /// No part of it, so the user has pressed the key.
    Key,
    Part,
    End,
}

fn depth(host: &Host) -> Option<Depth> {
    let variable = |name: &str| host.workspace.variable(name).map(str::to_owned);
    Depth::detect(variable).filter(|_| variable("NO_COLOR").is_none())
}

impl Background {
    /// The tints that the settings call for on this background.
    pub fn tints(&self, host: &Host) -> Tints {
        let color = match host.config.get(&THEME) {
            ThemeName::Auto => self.color,
            ThemeName::Dark => Some(DARK),
            ThemeName::Light => Some(LIGHT),
            ThemeName::Plain => None,
        };
        color.zip(depth(host)).map(|(color, depth)| Tints::new(color, depth)).unwrap_or_default()
    }

    pub fn is_known(&self) -> bool {
        self.color.is_some()
    }

    /// The escape sequence that asks the terminal, if its answer would be of use.
    pub fn ask(&mut self, host: &Host, now: Millis) -> Option<&'static str> {
        depth(host).filter(|_| host.config.get(&THEME) == ThemeName::Auto)?;
        if !self.is_known() {
            self.awaited_until = Some(now + MAX_WAIT_MS);
        }
        Some(QUESTION)
    }

    /// Takes the key if it is part of the terminal's answer.
    pub fn hear(&mut self, key: KeyEvent) -> Heard {
        if chord::is(key, "alt+]") {
            self.answer = Some(String::new());
            return Heard::Part;
        }
        let Some(mut answer) = self.answer.take() else { return Heard::Key };
        if chord::is(key, "ctrl+g alt+\\") {
            self.color = color(&answer).or(self.color);
            self.awaited_until = None;
            return Heard::End;
        }
        let KeyCode::Char(character) = key.code else { return Heard::Key };
        answer.push(character);
        let fits = ANSWER_START.starts_with(&answer) || answer.starts_with(ANSWER_START);
        self.answer = (fits && answer.len() <= MAX_ANSWER_BYTES).then_some(answer);
        if self.answer.is_some() { Heard::Part } else { Heard::Key }
    }
}

/// Reads `11;rgb:R/G/B`, in which each channel has from one to four hexadecimal digits.
fn color(answer: &str) -> Option<Rgb> {
    let mut channels = answer.split_once(':')?.1.split('/').map(|digits| {
        let value = u32::from_str_radix(digits, 16).ok().filter(|_| digits.len() <= 4)?;
        Some((value * 255 / ((1 << (4 * digits.len())) - 1)) as u8)
    });
    Some([channels.next()??, channels.next()??, channels.next()??])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_read_at_any_precision() {
        assert_eq!(color("11;rgb:ffff/1919/0000"), Some([255, 25, 0]));
        assert_eq!(color("11;rgba:f/19/000/ffff"), Some([255, 25, 0]));
        assert_eq!(["11;rgb:ff/ff", "11;rgb://", "11;rgb:fffff/0/0"].map(color), [None; 3]);
    }
}
