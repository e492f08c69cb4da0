//! A frame: the lines that are final, and the tail that is drawn again.

use omp_engine::Millis;
use omp_engine::todo::Todo;
use omp_host::Host;

use super::App;
use crate::terminal::panels::field;
use crate::terminal::screen::View;
use crate::terminal::settings::{DIAGRAMS, HIDE_THINKING, IMAGES, SYMBOLS, SymbolPreset};
use crate::terminal::tty::Size;
use omp_draw::{self as draw, Images, RenderOptions};
use omp_text::Line;
use omp_text::theme::Theme;

const MAX_TODO_ROWS: usize = 6;

/// The look that the settings and the terminal call for.
pub fn look(host: &Host, columns: usize) -> RenderOptions {
    let variable = |name: &str| host.workspace.variable(name).map(str::to_owned);
    let theme = Theme::new(
        variable("NO_COLOR").is_none(),
        host.config.get(&SYMBOLS) == SymbolPreset::Ascii,
    );
    let images = if host.config.get(&IMAGES) { Images::detect(variable) } else { Images::Labels };
    let diagrams = host.config.get(&DIAGRAMS);
    RenderOptions {
        hide_thinking: host.config.get(&HIDE_THINKING),
        images,
        diagrams,
        ..RenderOptions::new(columns, theme)
    }
}

/// Lines on their way to scrollback, from the transcript and from the terminal itself.
#[derive(Default)]
pub struct Scrollback {
    lines: Vec<Line>,
    /// Something has been written, so the next paragraph needs a blank line before it.
    begun: bool,
    /// The transcript parts its own blocks, but knows nothing of what came before its first.
    in_transcript: bool,
}

impl Scrollback {
    pub fn paragraph(&mut self, lines: impl IntoIterator<Item = Line>) {
        self.lines.extend(self.begun.then(Line::default).into_iter().chain(lines));
        self.begun = true;
    }

    pub fn start_transcript(&mut self, lines: Vec<Line>) {
        self.in_transcript = false;
        self.transcript(lines);
    }

    fn transcript(&mut self, lines: Vec<Line>) {
        if self.in_transcript {
            self.lines.extend(lines);
        } else if !lines.is_empty() {
            self.paragraph(lines);
            self.in_transcript = true;
        }
    }
}

impl App {
    pub fn resize(&mut self, size: Size) {
        (self.size, self.look.width) = (size, size.columns);
    }

    pub(super) fn settle(&mut self) {
        self.scrollback.transcript(self.transcript.settle(&self.state, &self.look));
    }

    /// Each is returned once.
    pub fn settled(&mut self) -> Vec<Line> {
        self.settle();
        std::mem::take(&mut self.scrollback.lines)
    }

    /// From the bottom up, each part takes the rows that it needs. The conversation gets the rest.
    pub fn tail(&mut self) -> View {
        let controls = self.controls();
        let mut queue = self.queue_rows();
        queue.truncate(self.size.rows / 4);
        queue.splice(..0, self.todo_rows());
        let room = self.size.rows.saturating_sub(controls.rows.len() + queue.len());
        let question = self.approval_rows(room.saturating_sub(2));
        let mut rows = self.transcript.live(&self.state, &self.look, self.now);
        let has_text = |rows: &[Line]| self.scrollback.begun || !rows.is_empty();
        if !question.is_empty() {
            rows.extend(has_text(&rows).then(Line::default).into_iter().chain(question));
        }
        rows.extend(has_text(&rows).then(Line::default));
        rows.extend(queue);
        let mut tail = View::from(rows);
        tail.append(controls);
        tail
    }

    /// While something on the list is open, and nothing else needs the room.
    fn todo_rows(&self) -> Vec<Line> {
        let items = self.state.todos();
        let is_wanted =
            items.iter().any(Todo::is_open) && self.panel.is_none() && self.question().is_none();
        draw::todos(
            items,
            if is_wanted { MAX_TODO_ROWS.min(self.size.rows / 4) } else { 0 },
            &self.look,
        )
    }

    /// The rule, and under it a panel, or else the draft and the status line.
    fn controls(&self) -> View {
        let (theme, Size { columns, rows }) = (&self.look.theme, self.size);
        let mut view =
            View::from(vec![Line::new(theme.symbols.horizontal.repeat(columns), theme.muted)]);
        let is_asking = self.question().is_some();
        if let Some(panel) = &self.panel {
            let rows = if is_asking { rows / 2 } else { rows.saturating_sub(2) };
            view.append(panel.view(theme, Size { columns, rows }));
            return view;
        }
        let mut draft = field(
            &self.draft,
            theme,
            Size { columns, rows: (rows / if is_asking { 6 } else { 2 }).max(1) },
        );
        if self.approval_has_focus() {
            let kept =
                Line::new(if self.draft.is_empty() { "" } else { "(draft kept)" }, theme.muted);
            draft =
                draft.rows.into_iter().map(|row| row.over(theme.muted)).collect::<Vec<_>>().into();
            draft.rows[0] = draft.rows[0].clone().spread(&kept, columns);
        }
        view.append(draft);
        let completions = self.completion_rows(rows.saturating_sub(view.rows.len() + 1));
        view.append(if completions.is_empty() { vec![self.status_row()] } else { completions });
        view
    }

    pub(super) fn transcript_due(&self) -> Option<Millis> {
        self.transcript.next_frame(&self.state, &self.look, self.now)
    }

    /// After a change of settings. What a key has toggled stays, unless its own setting changed.
    pub fn restyle(&mut self, key: &str) {
        let fresh = look(&self.host, self.size.columns);
        let hide_thinking =
            if key == HIDE_THINKING.key { fresh.hide_thinking } else { self.look.hide_thinking };
        self.look = RenderOptions { hide_thinking, expanded: self.look.expanded, ..fresh };
    }

    pub(super) fn toggle_thinking(&mut self) {
        self.settle();
        self.look.hide_thinking = !self.look.hide_thinking;
        self.hint(if self.look.hide_thinking { "thinking is hidden" } else { "thinking is shown" });
    }

    /// Scrollback cannot be changed, so with nothing running the last call is written again, whole.
    pub(super) fn toggle_output(&mut self) {
        self.settle();
        if self.state.is_idle() && !self.look.expanded {
            let unfolded = RenderOptions { expanded: true, ..self.look };
            let last = self.state.entries.iter().rev().find(|entry| {
                entry
                    .block
                    .as_call()
                    .is_some_and(|call| !matches!(call.caller, omp_engine::Caller::Call { .. }))
            });
            if let Some(lines) =
                last.map(|entry| draw::entry(&self.state, entry, &unfolded, self.now))
            {
                return self.print(lines);
            }
        }
        self.look.expanded = !self.look.expanded;
        self.hint(if self.look.expanded {
            "tool output is unfolded"
        } else {
            "tool output is folded"
        });
    }
}
