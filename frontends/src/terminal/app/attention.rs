//! The terminal's title, and a notification when omp is done or waiting and the user seems to be elsewhere.

use omp_engine::{Millis, TurnEnd};
use omp_host::Host;

use super::App;
use crate::terminal::settings::NOTIFY;
use omp_text::sanitize;

/// In a terminal that does not report its focus, the user counts as away after this long without a key.
const AWAY_AFTER_MS: Millis = 10_000;
const MAX_TITLE_CHARACTERS: usize = 60;

/// What the title last said, and whether the window has the focus.
#[derive(Default)]
pub struct Attention {
    pub focused: Option<bool>,
    activity: Activity,
    /// A whole turn can pass between two frames.
    turns: u64,
    title: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Activity {
    #[default]
    Fresh,
    Working,
    Waiting,
    Ended(&'static str),
}

impl Attention {
    pub fn reset(&mut self, turns: u64) {
        self.activity = Activity::Fresh;
        self.turns = turns;
    }
}

impl App {
    /// Has the title written again, as another program has had the terminal.
    pub fn forget_title(&mut self) {
        self.attention.title.clear();
    }

    /// The escape sequences for what has changed since the last call.
    pub fn title_and_notification(&mut self) -> String {
        let is_new_turn =
            std::mem::replace(&mut self.attention.turns, self.state.turns) != self.state.turns;
        let before = if is_new_turn { Activity::Working } else { self.attention.activity };
        let activity = match &self.state.last_end {
            _ if self.question().is_some() => Activity::Waiting,
            _ if !self.state.is_idle() => Activity::Working,
            _ if before == Activity::Fresh => Activity::Fresh,
            Some(TurnEnd::Failed { .. }) => Activity::Ended("failed"),
            Some(TurnEnd::Cancelled | TurnEnd::Crashed) => Activity::Ended("stopped"),
            Some(TurnEnd::Done) | None => Activity::Ended("done"),
        };
        let folder = self.host.workspace.cwd.file_name().unwrap_or_default().to_string_lossy();
        let name = if self.state.title.is_empty() { &*folder } else { &self.state.title };
        let name: String = sanitize(name).chars().take(MAX_TITLE_CHARACTERS).collect();
        let title = match activity {
            Activity::Fresh => format!("omp: {name}"),
            Activity::Working => format!("omp working: {name}"),
            Activity::Waiting => format!("omp waiting: {name}"),
            Activity::Ended(how) => format!("omp {how}: {name}"),
        };

        let mut out = String::new();
        if title != self.attention.title {
            out = format!("\x1b]2;{title}\x07");
        }
        let is_news =
            activity != before && matches!(activity, Activity::Waiting | Activity::Ended(_));
        let is_quiet = self.now >= self.presses.at + AWAY_AFTER_MS;
        let is_away = self.attention.focused.map_or(is_quiet, |focused| !focused);
        if is_news && is_away && self.host.config.get(&NOTIFY) {
            out += &notification(&self.host, &title);
        }
        self.attention.activity = activity;
        self.attention.title = title;
        out
    }
}

/// A desktop notification where the terminal is known to have them, else the bell.
fn notification(host: &Host, text: &str) -> String {
    match (host.workspace.variable("TERM_PROGRAM"), host.workspace.variable("TERM")) {
        (Some("iTerm.app" | "WezTerm" | "ghostty"), _)
        | (_, Some("xterm-kitty" | "xterm-ghostty" | "foot")) => {
            format!("\x1b]9;{text}\x07")
        }
        _ => "\x07".to_owned(),
    }
}
