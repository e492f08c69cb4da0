//! What each kind of thing looks like.
//!
//! Text keeps the default colour, dimmed when it matters less, and the rest uses the terminal's own palette. Yellow and
//! blue, each faint on some background, colour only a mark or a word. No meaning rests on a colour or a tint alone.

use crate::tints::Tints;
use crate::{Color, Style};

/// The style of each kind of thing on the screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Theme {
    /// Hints, rules, counts and tool output.
    pub muted: Style,
    pub strong: Style,
    /// The prompt's mark, the selection, work under way.
    pub accent: Style,
    pub success: Style,
    pub warning: Style,
    pub error: Style,
    pub thinking: Style,
    pub heading: Style,
    /// Code within prose.
    pub code: Style,
    pub link: Style,
    pub added: Style,
    pub removed: Style,
    pub syntax: Syntax,
    pub tints: Tints,
    /// False under `NO_COLOR`.
    pub is_colored: bool,
    pub symbols: &'static Symbols,
}

/// The styles of highlighted code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Syntax {
    pub comment: Style,
    pub keyword: Style,
    pub string: Style,
    pub constant: Style,
    pub type_name: Style,
    pub function: Style,
}

impl Theme {
    /// `colored` is false under `NO_COLOR`, which leaves bold, dim and italics. `ascii` is `symbolPreset: ascii`.
    pub fn new(colored: bool, ascii: bool) -> Self {
        let plain = Style::PLAIN;
        let color = |color| if colored { Style::color(color) } else { plain };
        let color_or_bold = |color| if colored { Style::color(color) } else { plain.bold() };
        Self {
            muted: plain.dim(),
            strong: plain.bold(),
            accent: color_or_bold(Color::Cyan),
            success: color(Color::Green),
            warning: color(Color::Yellow).bold(),
            error: color(Color::Red),
            thinking: plain.dim().italic(),
            heading: color(Color::Cyan).bold(),
            code: color_or_bold(Color::Cyan).unbroken(),
            link: color(Color::Cyan).underline(),
            added: color(Color::Green),
            removed: color(Color::Red),
            syntax: Syntax {
                comment: plain.dim(),
                keyword: color_or_bold(Color::Magenta),
                string: color(Color::Green),
                constant: color(Color::Cyan),
                type_name: color(Color::Cyan),
                function: color(Color::Blue),
            },
            tints: Tints::default(),
            is_colored: colored,
            symbols: if ascii { &Symbols::ASCII } else { &Symbols::UNICODE },
        }
    }

    /// With another colour for marks, headings, links and code within prose.
    #[must_use]
    pub fn accented(mut self, accent: Color) -> Self {
        for style in [&mut self.accent, &mut self.heading, &mut self.code, &mut self.link] {
            style.color = style.color.and(Some(accent));
        }
        self
    }
}

impl Default for Theme {
    fn default() -> Self {
        Self::new(true, false)
    }
}

/// The characters that the screen is drawn with. The marks, from `prompt` to `skipped`, are one column wide in both
/// sets.
#[derive(Debug, PartialEq, Eq)]
pub struct Symbols {
    pub prompt: &'static str,
    /// Beside the selected row of a list.
    pub pointer: &'static str,
    pub success: &'static str,
    pub failure: &'static str,
    pub warning: &'static str,
    pub question: &'static str,
    pub info: &'static str,
    pub waiting: &'static str,
    pub stopped: &'static str,
    pub skipped: &'static str,
    /// By depth of nesting.
    pub bullets: [&'static str; 2],
    pub horizontal: &'static str,
    pub vertical: &'static str,
    pub bar: &'static str,
    /// Before a row that continues the one above.
    pub continued: &'static str,
    /// Between the hunks of a diff.
    pub gap: &'static str,
    pub ellipsis: &'static str,
    /// Between the fields of a line, with its spaces.
    pub separator: &'static str,
    pub up: &'static str,
    pub down: &'static str,
    pub spinner: &'static [&'static str],
    pub pulse: [&'static str; 4],
}

impl Symbols {
    pub const UNICODE: Self = Self {
        prompt: ">",
        pointer: "▸",
        success: "✓",
        failure: "✗",
        warning: "!",
        question: "?",
        info: "·",
        waiting: "○",
        stopped: "■",
        skipped: "–",
        bullets: ["•", "◦"],
        horizontal: "─",
        vertical: "│",
        bar: "█",
        continued: "↪",
        gap: "⋮",
        ellipsis: "…",
        separator: " · ",
        up: "↑",
        down: "↓",
        spinner: &["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"],
        pulse: ["·", "‥", "…", "‥"],
    };

    pub const ASCII: Self = Self {
        prompt: ">",
        pointer: "*",
        success: "+",
        failure: "x",
        warning: "!",
        question: "?",
        info: "*",
        waiting: "o",
        stopped: "#",
        skipped: "-",
        bullets: ["-", "*"],
        horizontal: "-",
        vertical: "|",
        bar: "#",
        continued: ">",
        gap: ":",
        ellipsis: "...",
        separator: " | ",
        up: "up",
        down: "down",
        spinner: &["|", "/", "-", "\\"],
        pulse: [".  ", ".. ", "...", ".. "],
    };
}
