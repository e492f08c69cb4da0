//! Learning the terminal's background colour, from which the tints are made.
//!
//! Invariant: the first frame and the keys never wait for the answer. Only lines for the scrollback do, for a moment,
//! since they cannot be tinted later.

use crossterm::event::{KeyCode, KeyEvent};
use omp_engine::Millis;
use omp_host::Host;
use omp_text::Rgb;
use omp_text::tints::{Depth, Tints};

use super::{App, Effect};
use crate::terminal::chord;
use crate::terminal::settings::{THEME, ThemeName};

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
    pub color: Option<Rgb>,
    pub awaited_until: Option<Millis>,
    /// The answer so far. It arrives as keys: Alt+], its text, and Ctrl+G or Alt+\.
    answer: Option<String>,
}

/// The tints that the settings call for, in a terminal that has `reported` this background.
pub fn tints(host: &Host, reported: Option<Rgb>) -> Tints {
    let background = match host.config.get(&THEME) {
        ThemeName::Auto => reported,
        ThemeName::Dark => Some(DARK),
        ThemeName::Light => Some(LIGHT),
        ThemeName::Plain => None,
    };
    background.zip(depth(host)).map(|(color, depth)| Tints::new(color, depth)).unwrap_or_default()
}

fn depth(host: &Host) -> Option<Depth> {
    let variable = |name: &str| host.workspace.variable(name).map(str::to_owned);
    Depth::detect(variable).filter(|_| variable("NO_COLOR").is_none())
}

impl App {
    /// Asks the terminal, if its answer would be of use.
    pub(super) fn ask_for_background(&mut self) {
        if self.host.config.get(&THEME) == ThemeName::Auto && depth(&self.host).is_some() {
            self.request(Effect::Write(QUESTION.to_owned()));
            if self.background.color.is_none() {
                self.background.awaited_until = Some(self.now + MAX_WAIT_MS);
            }
        }
    }

    /// Asks again if the terminal has answered before, since it may have gone from light to dark.
    pub(super) fn recheck_background(&mut self) {
        if self.background.color.is_some() {
            self.ask_for_background();
        }
    }

    /// Whether lines for the scrollback should wait for the answer.
    pub fn awaits_background(&self) -> bool {
        self.background.awaited_until.is_some()
    }

    /// Takes the key if it is part of the terminal's answer.
    pub(super) fn background_key(&mut self, key: KeyEvent) -> bool {
        if chord::is(key, "alt+]") {
            self.background.answer = Some(String::new());
            return true;
        }
        let Some(mut answer) = self.background.answer.take() else { return false };
        if chord::is(key, "ctrl+g alt+\\") {
            self.background.color = color(&answer).or(self.background.color);
            self.background.awaited_until = None;
            self.retint();
            return true;
        }
        let KeyCode::Char(character) = key.code else { return false };
        answer.push(character);
        let fits = ANSWER_START.starts_with(&answer) || answer.starts_with(ANSWER_START);
        self.background.answer = (fits && answer.len() <= MAX_ANSWER_BYTES).then_some(answer);
        self.background.answer.is_some()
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
