//! The choices that all drawing goes by.

use crate::Line;
use crate::theme::Theme;

/// All that decides how a state is drawn. It may change between any two calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RenderOptions {
    /// In columns.
    pub width: usize,
    pub theme: Theme,
    pub hide_thinking: bool,
    /// Show what is otherwise folded, such as the output of a call that succeeded.
    pub expanded: bool,
    /// The key that shows what is folded, for hints to name. It may be empty.
    pub unfold_key: &'static str,
    pub images: Images,
    /// Draw Mermaid fences.
    pub diagrams: bool,
}

impl RenderOptions {
    pub fn new(width: usize, theme: Theme) -> Self {
        Self {
            width,
            theme,
            hide_thinking: false,
            expanded: false,
            unfold_key: "ctrl+o",
            images: Images::Labels,
            diagrams: true,
        }
    }

    /// Draws something `columns` further in.
    pub fn indented(&self, columns: usize, draw: impl FnOnce(&Self) -> Vec<Line>) -> Vec<Line> {
        let margin = Line::default().padded(columns);
        let lines = draw(&Self { width: self.width.saturating_sub(columns), ..*self });
        let indent = |line: Line| if line.is_empty() { line } else { margin.clone().then(&line) };
        lines.into_iter().map(indent).collect()
    }

    /// Shortens a line to the width.
    pub fn cut(&self, line: Line) -> Line {
        line.truncated(self.width, self.theme.symbols.ellipsis)
    }

    pub fn muted(&self, text: impl AsRef<str>) -> Line {
        Line::new(text, self.theme.muted)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Images {
    /// A line that says what the image is.
    Labels,
    Kitty,
    ITerm,
}

impl Images {
    /// Goes by the environment, since asking the terminal would delay the first frame.
    pub fn detect(variable: impl Fn(&str) -> Option<String>) -> Self {
        let term = variable("TERM").unwrap_or_default();
        let program =
            variable("TERM_PROGRAM").or_else(|| variable("LC_TERMINAL")).unwrap_or_default();
        // A multiplexer inherits the variables of the terminal around it, and does not pass images on.
        let multiplexed = ["TMUX", "STY", "ZELLIJ"].iter().any(|name| variable(name).is_some());
        match (term.as_str(), program.as_str()) {
            _ if multiplexed => Self::Labels,
            ("xterm-kitty" | "xterm-ghostty", _) | (_, "ghostty") => Self::Kitty,
            (_, "iTerm.app" | "iTerm2" | "WezTerm") => Self::ITerm,
            _ => Self::Labels,
        }
    }
}
