//! The first screen: what this is, which model and mode are on, and how to begin.
//!
//! It is drawn with the tail, so it follows the model and the window, and leaves nothing in the scrollback.

use omp_engine::State;
use omp_text::theme::Theme;
use omp_text::{Line, Style};

use crate::modes;
use crate::terminal::tty::Size;

const LABEL_COLUMNS: usize = 10;
const WAYS_TO_BEGIN: [(&str, &str); 4] =
    [("/", "commands"), ("@", "attach a file"), ("!", "shell"), ("/resume", "earlier work")];

/// What the first screen tells of.
pub struct Welcome<'a> {
    pub state: &'a State,
    /// The working folder, as it is shown.
    pub folder: String,
    /// Whether there is only the title, as an open panel needs the attention.
    pub is_brief: bool,
}

impl Welcome<'_> {
    /// The first screen, or as much of it as suits `room`.
    pub fn rows(&self, theme: &Theme, room: Size) -> Vec<Line> {
        let columns = room.columns;
        let title = Line::new("omp", theme.accent.bold())
            .with(concat!(" ", env!("CARGO_PKG_VERSION"), "  "), theme.muted)
            .with("A coding agent whose work you can review, undo and replay.", Style::PLAIN);
        let mut rows = title.wrap(columns);
        let title_rows = rows.len();
        if !self.is_brief {
            rows.push(Line::default());
            for (label, value) in self.setup(theme) {
                let label = Line::new(format!("  {label}"), theme.muted).padded(LABEL_COLUMNS);
                rows.extend(value.hang(&label, columns));
            }
            rows.push(Line::default());
            let mut ways = Line::default();
            for (key, meaning) in WAYS_TO_BEGIN {
                ways.push(key, theme.accent.bold());
                ways.push(format!(" {meaning}   "), theme.muted);
            }
            for line in [Line::plain("Say what you want done, or ask about the code."), ways] {
                rows.extend(line.hang(&Line::plain("  "), columns));
            }
        }
        let fitting = [rows.len(), title_rows].into_iter().find(|&rows| rows <= room.rows);
        rows.truncate(fitting.unwrap_or(0));
        rows
    }

    fn setup(&self, theme: &Theme) -> [(&'static str, Line); 3] {
        let described = |name: &str, about: &str| {
            Line::new(name, theme.strong).with(format!("  {about}"), theme.muted)
        };
        let model = match &self.state.model {
            Some(model) => described(&model.name(), "/model has others, local ones too"),
            None => described("none yet", "/login, or /model for a local server"),
        };
        let mode = match self.state.safeguards.mode {
            _ if self.state.planning.is_on() => {
                described("plan", "only reads until you accept its plan")
            }
            mode => described(mode.name(), modes::meaning(mode)),
        };
        [("model", model), ("mode", mode), ("folder", Line::plain(self.folder.as_str()))]
    }
}
