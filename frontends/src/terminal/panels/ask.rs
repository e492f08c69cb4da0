//! A question with a typed answer.

use crossterm::event::KeyEvent;

use super::{Panel, field, field_width, legend};
use crate::terminal::app::{App, Then, Update};
use crate::terminal::chord;
use crate::terminal::editor::Editor;
use crate::terminal::screen::View;
use crate::terminal::tty::Size;
use omp_text::Line;
use omp_text::theme::Theme;

const MAX_ROWS: usize = 4;

/// A panel that asks for a line of text.
pub struct Ask {
    question: String,
    answer: Editor,
    secret: bool,
    on_answer: Then<String>,
    on_cancel: Update,
}

impl Ask {
    /// Asks a question, and calls `on_answer` at Enter. The answer is trimmed, and may be empty.
    pub fn new(
        question: impl Into<String>,
        on_answer: impl FnOnce(&mut App, String) + 'static,
    ) -> Self {
        Self {
            question: question.into(),
            answer: Editor::default(),
            secret: false,
            on_answer: Box::new(on_answer),
            on_cancel: Box::new(|_| {}),
        }
    }

    #[must_use]
    pub fn starting_with(self, text: &str) -> Self {
        Self { answer: Editor::with_text(text), ..self }
    }

    /// Hides the answer behind stars.
    #[must_use]
    pub fn secret(self) -> Self {
        Self { secret: true, ..self }
    }

    #[must_use]
    pub fn on_cancel(self, on_cancel: impl FnOnce(&mut App) + 'static) -> Self {
        Self { on_cancel: Box::new(on_cancel), ..self }
    }
}

impl Panel for Ask {
    fn key(mut self: Box<Self>, app: &mut App, key: KeyEvent) -> Option<Box<dyn Panel>> {
        if chord::is(key, "esc ctrl+c") {
            (self.on_cancel)(app);
        } else if chord::is(key, "enter") {
            let answer = self.answer.text().trim().to_owned();
            (self.on_answer)(app, answer);
        } else {
            self.answer.key(key, field_width(app.size.columns));
            return Some(self);
        }
        None
    }

    fn paste(&mut self, text: &str) {
        self.answer.paste(text.trim_end_matches(['\r', '\n']));
    }

    fn view(&self, theme: &Theme, room: Size) -> View {
        let stars =
            self.secret.then(|| Editor::with_text(&"*".repeat(self.answer.text().chars().count())));
        let mut view = View::from(Line::new(&self.question, theme.strong).wrap(room.columns));
        view.append(field(
            stars.as_ref().unwrap_or(&self.answer),
            theme,
            Size { rows: MAX_ROWS, ..room },
        ));
        view.append(vec![legend(theme, &["enter confirm", "esc cancel"], room.columns)]);
        view
    }
}
