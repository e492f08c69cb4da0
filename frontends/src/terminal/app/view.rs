//! A frame: the lines that are final, and the tail that is drawn again.

use std::ops::Range;

use omp_engine::todo::Todo;
use omp_engine::{CallId, Event, Millis, Record};
use omp_host::Host;
use serde_json::{Value, json};

use super::session::RESUMED_ROWS;
use super::welcome::Welcome;
use super::{App, Effect};
use crate::terminal::background::Background;
use crate::terminal::panels::field;
use crate::terminal::screen::View;
use crate::terminal::settings::{
    ACCENT, Accent, DIAGRAMS, HIDE_THINKING, IMAGES, SYMBOLS, SymbolPreset, THEME,
};
use crate::terminal::tty::Size;
use crate::terminal::{images, pager};
use omp_draw::{self as draw, Images, Reach, RenderOptions, Transcript};
use omp_text::theme::Theme;
use omp_text::{Color, Line};

const MAX_TODO_ROWS: usize = 6;
const OUTPUT_INDENT: usize = 2;

/// The look that the settings and the terminal call for.
pub fn look(host: &Host, columns: usize) -> RenderOptions {
    let variable = |name: &str| host.workspace.variable(name).map(str::to_owned);
    let is_ascii = host.config.get(&SYMBOLS) == SymbolPreset::Ascii;
    let accent = match host.config.get(&ACCENT) {
        Accent::Cyan => Color::Cyan,
        Accent::Blue => Color::Blue,
        Accent::Magenta => Color::Magenta,
        Accent::Green => Color::Green,
        Accent::Yellow => Color::Yellow,
        Accent::Red => Color::Red,
    };
    let theme = Theme::new(variable("NO_COLOR").is_none(), is_ascii).accented(accent);
    let theme = Theme { tints: Background::default().tints(host), ..theme };
    let images = if host.config.get(&IMAGES) { Images::detect(variable) } else { Images::Labels };
    let diagrams = host.config.get(&DIAGRAMS);
    let hide_thinking = host.config.get(&HIDE_THINKING);
    RenderOptions { hide_thinking, images, diagrams, ..RenderOptions::new(columns, theme) }
}

/// Lines on their way to scrollback, from the transcript and from the terminal itself.
#[derive(Default)]
pub struct Scrollback {
    lines: Vec<Line>,
    /// Something has been written, so the next paragraph needs a blank line before it.
    begun: bool,
    /// The transcript parts its own blocks, but knows nothing of what came before its first.
    in_transcript: bool,
    /// Which of the lines are a resumed conversation, while they are all that its transcript has given.
    resumed: Option<Range<usize>>,
}

impl Scrollback {
    pub fn paragraph(&mut self, lines: impl IntoIterator<Item = Line>) {
        self.lines.extend(self.begun.then(Line::default).into_iter().chain(lines));
        self.begun = true;
    }

    pub fn start_transcript(&mut self, lines: Vec<Line>) {
        self.in_transcript = false;
        let count = lines.len();
        self.transcript(lines);
        self.resumed = (count > 0).then(|| self.lines.len() - count..self.lines.len());
    }

    fn transcript(&mut self, lines: Vec<Line>) {
        self.resumed.take_if(|_| !lines.is_empty());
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
        self.size = size;
        self.look.width = size.columns;
    }

    /// Has the lines that are within reach laid out again, and returns how many rows they take in the terminal.
    pub fn unsettle(&mut self, reach: Reach) -> usize {
        let is_all_written = self.scrollback.lines.is_empty();
        if is_all_written { self.transcript.take_back(&self.state, reach) } else { 0 }
    }

    pub(super) fn settle(&mut self) {
        self.scrollback.transcript(self.transcript.settle(&self.state, &self.look));
    }

    /// Takes the lines that are final. Each is returned once.
    pub fn settled(&mut self) -> Vec<Line> {
        self.settle();
        self.scrollback.resumed = None;
        // Notes from the start leave the first screen in place, and what the user has asked for does not.
        self.welcomes &= self.scrollback.lines.is_empty() || self.presses.at == 0;
        std::mem::take(&mut self.scrollback.lines)
    }

    /// The rows that are drawn again in each frame. From the bottom up, each part takes what it needs, and the
    /// conversation gets the rest.
    pub fn tail(&mut self) -> View {
        let controls = self.controls();
        let mut queue = self.queue_rows();
        queue.truncate(self.size.rows / 4);
        queue.splice(..0, self.todo_rows());
        let room = self.size.rows.saturating_sub(controls.rows.len() + queue.len());
        let question = self.approval_rows(room.saturating_sub(2));
        let mut rows = self.transcript.live(&self.state, &self.look, self.now);
        let has_text = |rows: &[Line]| self.scrollback.begun || !rows.is_empty();
        let welcome = self.welcome_rows(room.saturating_sub(2));
        if !welcome.is_empty() {
            rows.extend(has_text(&rows).then(Line::default).into_iter().chain(welcome));
        }
        if !question.is_empty() {
            rows.extend(has_text(&rows).then(Line::default).into_iter().chain(question));
        }
        rows.extend(has_text(&rows).then(Line::default));
        rows.extend(queue);
        let mut tail = View::from(rows);
        tail.append(controls);
        tail
    }

    /// The todo list, while an item is open and nothing else needs the room.
    fn todo_rows(&self) -> Vec<Line> {
        let items = self.state.todos();
        let is_wanted =
            items.iter().any(Todo::is_open) && self.panel.is_none() && self.question().is_none();
        let rows = if is_wanted { MAX_TODO_ROWS.min(self.size.rows / 4) } else { 0 };
        draw::todos(items, rows, &self.look)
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
        let draft_rows = if is_asking { rows / 6 } else { rows / 2 };
        let mut draft = field(&self.draft, theme, Size { columns, rows: draft_rows.max(1) });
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

    /// Applies a changed setting to the look. What a key has toggled stays, unless its own setting changed.
    pub fn restyle(&mut self, key: &str) {
        let fresh = look(&self.host, self.size.columns);
        let hide_thinking =
            if key == HIDE_THINKING.key { fresh.hide_thinking } else { self.look.hide_thinking };
        self.look = RenderOptions { hide_thinking, unfold_key: self.look.unfold_key, ..fresh };
        self.retint();
        if key == THEME.key {
            self.ask_for_background();
        }
    }

    pub(super) fn toggle_thinking(&mut self) {
        self.settle();
        self.look.hide_thinking = !self.look.hide_thinking;
        self.hint(if self.look.hide_thinking { "thinking is hidden" } else { "thinking is shown" });
    }

    pub(super) fn ask_for_background(&mut self) {
        if let Some(question) = self.background.ask(&self.host, self.now) {
            self.request(Effect::Write(question.to_owned()));
        }
    }

    /// Whether lines for the scrollback should wait for the terminal to name its background.
    pub fn awaits_background(&self) -> bool {
        self.background.awaited_until.is_some()
    }

    /// Takes up the terminal's background, also for a resumed conversation that has not been written yet.
    pub(super) fn retint(&mut self) {
        self.look.theme.tints = self.background.tints(&self.host);
        if let Some(resumed) = self.scrollback.resumed.take() {
            let (transcript, lines) = Transcript::resume(&self.state, &self.look, RESUMED_ROWS);
            self.scrollback.lines.splice(resumed, lines);
            self.transcript = transcript;
        }
    }

    /// Saves the images of a finished call that the terminal cannot draw, and prints where they are.
    pub(super) fn save_images(&mut self, id: CallId) {
        let folder = self.access.folder.as_ref().filter(|_| !self.unsaved);
        let Some((folder, call)) = folder.zip(self.state.call(id)) else { return };
        let files = images::undrawn(folder, id, call, self.look.images);
        if files.is_empty() {
            return;
        }
        // Unwrapped, so that a path can be clicked or copied whole.
        let note = |path| self.look.muted(format!("  Saved as {}", self.short_path(path)));
        self.print(files.iter().map(|file| note(&file.path)).collect::<Vec<_>>());
        self.off_thread(move |_| files.iter().try_for_each(images::ImageFile::save), App::report);
    }

    /// The arguments for a command that the user typed. With a width, it prints to a terminal, and so in colour.
    pub(super) fn shell_arguments(&self, command: &str) -> Value {
        let mut arguments = json!({ "command": command });
        if self.look.theme.is_colored {
            arguments["columns"] = self.output_columns().into();
        }
        arguments
    }

    /// The width that a command's output has under its call.
    pub(super) fn output_columns(&self) -> usize {
        self.size.columns.saturating_sub(OUTPUT_INDENT)
    }

    pub(super) fn open_pager(&mut self) {
        if self.state.entries.is_empty() {
            return self.hint("there is nothing to read yet");
        }
        let reading =
            pager::run(self.state.clone(), self.access.folder.clone(), self.look, self.now);
        self.lend_terminal(reading, |_, ()| {});
    }

    /// The first screen. Empty once anything has happened.
    fn welcome_rows(&self, rows: usize) -> Vec<Line> {
        if !self.welcomes || !self.state.entries.is_empty() {
            return Vec::new();
        }
        let folder = self.short_path(&self.host.workspace.cwd);
        let welcome = Welcome { state: &self.state, folder, is_brief: self.panel.is_some() };
        welcome.rows(&self.look.theme, Size { rows, ..self.size })
    }

    /// Takes note that something else has had the terminal: the title is gone, and no question has been in sight.
    pub fn regain_terminal(&mut self) {
        self.attention.forget_title();
        self.approval.bring_into_sight(self.now);
    }

    /// Applies records while something else has the terminal, and gives the notification for a question or a turn's end.
    /// The end of a command that the user is running there is no news.
    pub fn apply_out_of_sight(&mut self, records: &[Record]) -> Option<String> {
        self.apply(records);
        let is_asking = self.question().is_some();
        let ends_turn =
            records.iter().any(|record| matches!(record.event, Event::TurnEnded { .. }));
        let notification = self.attention.update_out_of_sight(&self.state, &self.host, is_asking);
        notification.filter(|_| is_asking || ends_turn)
    }

    /// The escape sequences for what has changed since the last frame.
    pub fn title_and_notification(&mut self) -> String {
        let (is_asking, quiet_for) =
            (self.question().is_some(), self.now.saturating_sub(self.presses.at));
        self.attention.update(&self.state, &self.host, is_asking, quiet_for)
    }
}
