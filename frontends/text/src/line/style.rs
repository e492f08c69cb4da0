//! Colours and attributes.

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

/// A colour and attributes, such as bold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub color: Option<Color>,
    /// Bit `n` stands for the attribute that `ESC [ n m` turns on. Bit 0 draws nothing: see [`Self::unbroken`].
    attributes: u16,
}

impl Style {
    pub const PLAIN: Self = Self { color: None, attributes: 0 };

    pub const fn color(color: Color) -> Self {
        Self { color: Some(color), attributes: 0 }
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

    pub(super) fn is_unbroken(self) -> bool {
        self.attributes & 1 != 0
    }

    /// The attributes of both, and the colour of `top` if it has one.
    pub fn and(self, top: Self) -> Self {
        Self { color: top.color.or(self.color), attributes: self.attributes | top.attributes }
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
        out.pop();
        out.extend(["m", text, "\x1b[0m"]);
    }
}
