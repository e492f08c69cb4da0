//! Colours and attributes.

use std::fmt::Write;

/// The terminal's own colours, which its user has already tuned to the background. Black and white are left out,
/// since one of them is that background.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Color {
    Red,
    Green,
    Yellow,
    Blue,
    Magenta,
    Cyan,
}

impl Color {
    /// The colour with this number in the terminal's palette, from 1 for red to 6 for cyan.
    pub fn numbered(number: u8) -> Option<Self> {
        let all = [Self::Red, Self::Green, Self::Yellow, Self::Blue, Self::Magenta, Self::Cyan];
        all.get(usize::from(number.checked_sub(1)?)).copied()
    }
}

/// Red, green and blue.
pub type Rgb = [u8; 3];

/// A background colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tint {
    /// One of the 256 standard colours.
    Indexed(u8),
    Rgb(Rgb),
}

impl Tint {
    /// Appends the parameters that select it.
    pub(super) fn write_parameters(self, out: &mut String) {
        let _ = match self {
            Self::Indexed(index) => write!(out, "48;5;{index}"),
            Self::Rgb([red, green, blue]) => write!(out, "48;2;{red};{green};{blue}"),
        };
    }
}

/// A colour and attributes, such as bold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub color: Option<Color>,
    pub tint: Option<Tint>,
    /// Bit `n` stands for the attribute that `ESC [ n m` turns on. Bits 0 and 10 draw nothing: see [`Self::unbroken`]
    /// and [`Self::fold`].
    attributes: u16,
}

impl Style {
    pub const PLAIN: Self = Self { color: None, tint: None, attributes: 0 };

    pub const fn color(color: Color) -> Self {
        Self { color: Some(color), ..Self::PLAIN }
    }

    pub const fn on(self, tint: Option<Tint>) -> Self {
        Self { tint, ..self }
    }

    pub const fn bold(self) -> Self {
        self.attribute(1)
    }

    pub const fn dim(self) -> Self {
        self.attribute(2)
    }

    pub const fn italic(self) -> Self {
        self.attribute(3)
    }

    pub const fn underline(self) -> Self {
        self.attribute(4)
    }

    pub const fn reverse(self) -> Self {
        self.attribute(7)
    }

    pub const fn strike(self) -> Self {
        self.attribute(9)
    }

    /// Keeps the text on one row. It is for code within prose, which a line break would spoil for whoever copies it.
    pub const fn unbroken(self) -> Self {
        self.attribute(0)
    }

    /// Marks a note that stands for lines that were left out, so that a reader can be taken to them.
    pub const fn fold(self) -> Self {
        self.attribute(10)
    }

    pub fn is_fold(self) -> bool {
        self.fold() == self
    }

    pub(super) fn is_unbroken(self) -> bool {
        self.attributes & 1 != 0
    }

    /// The attributes of both, and the colours of `top` where it has them.
    pub fn and(self, top: Self) -> Self {
        Self {
            color: top.color.or(self.color),
            tint: top.tint.or(self.tint),
            attributes: self.attributes | top.attributes,
        }
    }

    const fn attribute(self, code: u8) -> Self {
        Self { attributes: self.attributes | 1 << code, ..self }
    }

    pub(super) fn write_ansi(self, text: &str, out: &mut String) {
        if self.unbroken() == Self::PLAIN.unbroken() {
            return out.push_str(text);
        }
        out.push_str("\x1b[");
        for code in (1..=9).filter(|code| self.attributes & 1 << code != 0) {
            out.extend([char::from(b'0' + code), ';']);
        }
        if let Some(color) = self.color {
            out.extend(['3', char::from(b'1' + color as u8), ';']);
        }
        if let Some(tint) = self.tint {
            tint.write_parameters(out);
            out.push(';');
        }
        out.pop();
        out.extend(["m", text, "\x1b[0m"]);
    }
}
