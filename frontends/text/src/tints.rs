//! Backgrounds that are a little off the terminal's own, so that its text stays as readable on them.

use crate::{Rgb, Tint};

const GREY: Rgb = [128, 128, 128];
const BLUE: Rgb = [90, 140, 230];
const GREEN: Rgb = [46, 180, 80];
const RED: Rgb = [240, 70, 70];

/// How many colours a terminal has, if it has enough for tints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// The 256 standard colours.
    Indexed,
    Rgb,
}

impl Depth {
    /// Goes by the environment. `None` for a terminal of 16 colours.
    pub fn detect(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let term = variable("TERM").unwrap_or_default();
        let names = ["direct", "kitty", "ghostty", "alacritty", "foot", "wezterm"];
        let is_declared = matches!(variable("COLORTERM").as_deref(), Some("truecolor" | "24bit"));
        // GNU screen inherits `COLORTERM` from the terminal around it, and garbles such colours.
        if (is_declared && variable("STY").is_none())
            || names.iter().any(|name| term.contains(name))
        {
            Some(Self::Rgb)
        } else {
            term.contains("256color").then_some(Self::Indexed)
        }
    }
}

/// The background of each kind of row. There are none until the terminal's own is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tints {
    /// The user's prompts.
    pub band: Option<Tint>,
    /// Code, and a call with what it printed.
    pub card: Option<Tint>,
    pub failure: Option<Tint>,
    pub added: Option<Tint>,
    pub added_words: Option<Tint>,
    pub removed: Option<Tint>,
    pub removed_words: Option<Tint>,
    /// The tints of a diff are so strong that only the usual colour of text is readable on them.
    pub is_strong: bool,
}

impl Tints {
    /// The tints for a terminal with this background.
    pub fn new(background: Rgb, depth: Depth) -> Self {
        let [red, green, blue] = background.map(u32::from);
        let brightness = (299 * red + 587 * green + 114 * blue) / 1000;
        let is_light = brightness >= 128;
        if depth == Depth::Rgb {
            let mix = |color, percent| Some(Tint::Rgb(mixed(background, color, percent)));
            return Self {
                band: mix(BLUE, 24),
                card: mix(GREY, 10),
                failure: mix(RED, 11),
                added: mix(GREEN, 17),
                added_words: mix(GREEN, if is_light { 42 } else { 36 }),
                removed: mix(RED, 17),
                removed_words: mix(RED, 36),
                is_strong: false,
            };
        }
        // The 24 greys go from 8 to 238 in steps of 10. The other colours are too coarse to be mixed.
        let grey = |distance: u32| {
            let wanted = if is_light { brightness - distance } else { brightness + distance };
            Some(Tint::Indexed(232 + (wanted.saturating_sub(3) / 10).min(23) as u8))
        };
        let pick = |dark, light| Some(Tint::Indexed(if is_light { light } else { dark }));
        Self {
            band: grey(36),
            card: grey(13),
            failure: if is_light { Some(Tint::Indexed(224)) } else { grey(13) },
            added: pick(22, 194),
            added_words: pick(28, 157),
            removed: pick(52, 224),
            removed_words: pick(88, 217),
            is_strong: !is_light,
        }
    }
}

fn mixed(background: Rgb, color: Rgb, percent: u16) -> Rgb {
    std::array::from_fn(|channel| {
        let sum =
            u16::from(background[channel]) * (100 - percent) + u16::from(color[channel]) * percent;
        (sum / 100) as u8
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_gets_only_the_colours_that_it_has() {
        let detect = |variables: &[(&str, &str)]| {
            Depth::detect(|name| variables.iter().find(|it| it.0 == name).map(|it| it.1.into()))
        };
        assert_eq!(detect(&[("TERM", "linux")]), None);
        assert_eq!(detect(&[("TERM", "tmux-256color")]), Some(Depth::Indexed));
        assert_eq!(detect(&[("TERM", "xterm"), ("COLORTERM", "truecolor")]), Some(Depth::Rgb));
        assert_eq!(detect(&[("TERM", "screen"), ("COLORTERM", "truecolor"), ("STY", "1")]), None);
    }

    #[test]
    fn greys_lie_on_the_side_of_the_background() {
        let band = |background| Tints::new(background, Depth::Indexed).band;
        assert_eq!(band([0; 3]), Some(Tint::Indexed(235)));
        assert_eq!(band([255; 3]), Some(Tint::Indexed(253)));
    }
}
