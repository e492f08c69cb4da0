//! The status line. It drops its least useful fields rather than wrap.

use std::path::Path;

use omp_engine::approval::Mode;
use omp_engine::state::{Call, Turn};
use omp_engine::{Millis, ThinkingLevel};

use super::App;
use super::draft::Intent;
use crate::terminal::git;
use crate::terminal::settings::{STATUS_LINE, StatusField};
use omp_draw as draw;
use omp_text::Line;
use omp_text::figures;

/// From here on, the context's share is drawn as a warning.
const NEARLY_FULL_PERCENT: u64 = 80;

const LONG_COMMAND_MS: Millis = 3000;

/// A field of the line, with its rank. Those of the highest rank are dropped first.
type Field = (u8, Line);

impl App {
    pub(super) fn status_row(&self) -> Line {
        let muted = |text: &str| Line::new(text, self.look.theme.muted);
        let (mut fields, right) = match (&self.hint, self.advice(), &self.state.turn) {
            (Some((hint, _)), ..) => (vec![(0, Line::plain(hint))], Line::default()),
            (None, Some(advice), _) => (
                advice.iter().zip(0..).map(|(text, rank)| (rank, muted(text))).collect(),
                Line::default(),
            ),
            (None, None, Some(turn)) => (self.working(turn), self.context("").unwrap_or_default()),
            (None, None, None) if !self.state.is_idle() => (
                vec![(0, Line::plain("running")), (1, muted(&self.keys.hint("stop", "stop")))],
                Line::default(),
            ),
            (None, None, None) => (
                self.idle(),
                if self.draft.is_empty() {
                    muted(&self.keys.hint("help", "keys"))
                } else {
                    Line::default()
                },
            ),
        };
        if self.hint.is_none() && self.advice().is_none() {
            let after_first = fields.len().min(1);
            fields.splice(after_first..after_first, self.modes());
        }
        self.fit(fields).spread(&right, self.size.columns)
    }

    /// When the turn's clock next shows another second.
    pub(super) fn status_due(&self) -> Option<Millis> {
        let turn = self.state.turn.as_ref().filter(|_| self.question().is_none())?;
        Some(self.now + 1000 - self.now.saturating_sub(turn.started_at) % 1000)
    }

    /// What Enter or Tab would do, where that might surprise.
    fn advice(&self) -> Option<Vec<&'static str>> {
        let sharing =
            |shared| if shared { "the model sees the output" } else { "the model does not see it" };
        Some(match Intent::of(self.draft.typed()) {
            _ if self.only_watches() && self.question().is_some() => {
                vec!["watching", "the session waits for an answer"]
            }
            _ if self.approval_has_focus() => {
                vec!["waiting for your answer", "other keys go to the draft"]
            }
            _ if self.question().is_some() => {
                vec!["waiting for your answer", "its keys work when typing pauses"]
            }
            Intent::Shell { shared, .. } => vec!["enter runs this in the shell", sharing(shared)],
            Intent::Python { shared, .. } => vec!["enter runs this in Python", sharing(shared)],
            _ if self.draft.is_at_chip() => vec!["tab opens the paste", "backspace removes it"],
            Intent::Prompt | Intent::Slash { .. } => return None,
        })
    }

    /// What holds besides the turn, such as vim's mode, plan mode and commands in the background.
    fn modes(&self) -> Vec<Field> {
        let (state, theme) = (&self.state, &self.look.theme);
        let planning = state.planning.is_on();
        let jobs = state.running_jobs().count();
        let has_plan = planning && state.is_idle() && state.last_reply().is_some();
        let is_long =
            |call: &Call| call.started_at.is_some_and(|at| at + LONG_COMMAND_MS <= self.now);
        let may_detach = state.foreground_commands().filter_map(|id| state.call(id)).any(is_long);
        let fields = [
            self.vim.as_ref().map(|vim| (0, Line::new(vim.label(&self.draft), theme.accent))),
            planning.then(|| (0, Line::new("plan mode", theme.warning))),
            has_plan.then(|| (1, Line::new("/plan accept", theme.muted))),
            (jobs > 0).then(|| (1, Line::new(figures::count(jobs, "job"), theme.accent))),
            self.from_overview.then(|| (3, Line::new("/overview goes back", theme.muted))),
            may_detach.then(|| (2, Line::new(self.keys.hint("jobs", "background"), theme.muted))),
        ];
        fields.into_iter().flatten().collect()
    }

    fn working(&self, turn: &Turn) -> Vec<Field> {
        let theme = &self.look.theme;
        let muted = |rank, text: &str| (rank, Line::new(text, theme.muted));
        if turn.stopping.is_some() {
            return vec![(0, Line::plain("stopping"))];
        }
        let working =
            format!("working {}", draw::duration(self.now.saturating_sub(turn.started_at)));
        if self.only_watches() {
            return vec![(0, Line::new(working, theme.accent)), muted(1, "watching")];
        }
        vec![
            (0, Line::new(working, theme.accent)),
            muted(1, &self.keys.hint("stop", "stop")),
            muted(2, &self.keys.hint("send", "steer")),
            muted(3, &self.keys.hint("queue", "queue")),
        ]
    }

    fn idle(&self) -> Vec<Field> {
        let muted = |rank, text: String| (rank, Line::new(text, self.look.theme.muted));
        let (state, spent) = (&self.state, self.state.spent);
        let reasons = state.model.as_ref().is_some_and(|model| model.reasoning)
            && state.thinking != ThinkingLevel::Off;
        let branch = self.branch.as_ref().map(|branch| format!(" ({branch})")).unwrap_or_default();
        let field = |field| match field {
            StatusField::Model => {
                let model = state.model.as_ref()?;
                Some((0, Line::new(&model.id, self.look.theme.accent)))
            }
            StatusField::Thinking => {
                reasons.then(|| muted(5, format!("thinking {}", state.thinking.name())))
            }
            StatusField::Folder => {
                Some(muted(4, self.short_folder(&self.host.workspace.cwd) + &branch))
            }
            StatusField::Mode => Some((2, self.approval_mode())),
            StatusField::Context => self.context("context ").map(|context| (1, context)),
            StatusField::Cost => (spent.dollars >= 0.005).then(|| muted(3, figures::cost(&spent))),
            StatusField::Title => Some(muted(6, state.title.clone())),
            StatusField::Tokens => {
                let [sent, received] =
                    [spent.tokens.prompt(), spent.tokens.output].map(figures::tokens);
                Some(muted(3, format!("{sent} in, {received} out")))
            }
        };
        self.host.config.get(&STATUS_LINE).into_iter().filter_map(field).collect()
    }

    fn approval_mode(&self) -> Line {
        let text = match self.state.safeguards.mode {
            _ if self.only_watches() => "watching",
            _ if !self.owns_session() => "attached",
            Mode::AlwaysAsk => "always-ask",
            Mode::Write => "write mode",
            Mode::Yolo => "yolo",
        };
        Line::new(text, self.look.theme.muted)
    }

    fn context(&self, label: &str) -> Option<Line> {
        let tokens = Some(self.state.context_tokens).filter(|tokens| *tokens > 0)?;
        let percent = figures::percent(tokens, omp_engine::window::size(&self.state));
        let theme = &self.look.theme;
        let style = if percent >= NEARLY_FULL_PERCENT { theme.warning } else { theme.muted };
        Some(Line::new(format!("{label}{percent}%"), style))
    }

    /// As [`Self::short_path`], but only the last part of a path that would crowd out the other fields.
    pub fn short_folder(&self, cwd: &Path) -> String {
        let whole = self.short_path(cwd);
        match cwd.file_name() {
            Some(name) if whole.len() > self.size.columns / 4 => {
                name.to_string_lossy().into_owned()
            }
            _ => whole,
        }
    }

    /// The path with `~` for the home folder.
    pub fn short_path(&self, path: &Path) -> String {
        figures::short_path(path, self.host.workspace.variable("HOME"))
    }

    fn fit(&self, mut fields: Vec<Field>) -> Line {
        let theme = &self.look.theme;
        fields.retain(|(_, field)| !field.is_empty());
        loop {
            let parts = fields.iter().map(|(_, field)| field.clone());
            let line = parts
                .reduce(|line, field| line.with(theme.symbols.separator, theme.muted).then(&field))
                .unwrap_or_default();
            match fields.iter().map(|(rank, _)| *rank).max() {
                Some(last) if last > 0 && line.width() > self.size.columns => {
                    fields.retain(|(rank, _)| *rank != last)
                }
                _ => return line.truncated(self.size.columns, theme.symbols.ellipsis),
            }
        }
    }

    pub(super) fn look_up_branch(&mut self) {
        self.off_thread(
            |host| git::branch(&host.workspace.root),
            |app, branch| app.branch = branch,
        );
    }
}
