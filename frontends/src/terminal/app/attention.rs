//! The terminal's title, and a notification when omp is done or waiting and the user seems to be elsewhere.

use omp_engine::{Millis, State, TurnEnd};
use omp_host::Host;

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

    pub fn forget_title(&mut self) {
        self.title.clear();
    }

    /// The escape sequences for what has changed since the last call. `quiet_for` is the time since the last key.
    pub fn update(
        &mut self,
        state: &State,
        host: &Host,
        is_asking: bool,
        quiet_for: Millis,
    ) -> String {
        let (title, is_news) = self.follow(state, host, is_asking);
        let mut out = String::new();
        if title != self.title {
            out = format!("\x1b]2;{title}\x07");
        }
        let is_away = self.focused.map_or(quiet_for >= AWAY_AFTER_MS, |focused| !focused);
        if is_news && is_away {
            out += &notification(host, &title);
        }
        self.title = title;
        out
    }

    /// The notification that is due while another view or program covers the conversation. Even a user who is there
    /// cannot see the news.
    pub fn update_out_of_sight(
        &mut self,
        state: &State,
        host: &Host,
        is_asking: bool,
    ) -> Option<String> {
        let (title, is_news) = self.follow(state, host, is_asking);
        is_news.then(|| notification(host, &title))
    }

    /// The title for this state, and whether omp has just begun to wait or come to an end.
    fn follow(&mut self, state: &State, host: &Host, is_asking: bool) -> (String, bool) {
        let is_new_turn = std::mem::replace(&mut self.turns, state.turns) != state.turns;
        let before = if is_new_turn { Activity::Working } else { self.activity };
        let activity = match &state.last_end {
            _ if is_asking => Activity::Waiting,
            _ if !state.is_idle() => Activity::Working,
            _ if before == Activity::Fresh => Activity::Fresh,
            Some(TurnEnd::Failed { .. }) => Activity::Ended("failed"),
            Some(TurnEnd::Cancelled | TurnEnd::Crashed) => Activity::Ended("stopped"),
            Some(TurnEnd::Done) | None => Activity::Ended("done"),
        };
        let folder = host.workspace.cwd.file_name().unwrap_or_default().to_string_lossy();
        let name = if state.title.is_empty() { &*folder } else { &state.title };
        let name: String = sanitize(name).chars().take(MAX_TITLE_CHARACTERS).collect();
        let title = match activity {
            Activity::Fresh => format!("omp: {name}"),
            Activity::Working => format!("omp working: {name}"),
            Activity::Waiting => format!("omp waiting: {name}"),
            Activity::Ended(how) => format!("omp {how}: {name}"),
        };
        let is_news =
            activity != before && matches!(activity, Activity::Waiting | Activity::Ended(_));
        self.activity = activity;
        (title, is_news)
    }
}

/// A desktop notification where the terminal is known to have them, else the bell.
fn notification(host: &Host, text: &str) -> String {
    match (host.workspace.variable("TERM_PROGRAM"), host.workspace.variable("TERM")) {
        _ if !host.config.get(&NOTIFY) => String::new(),
        (Some("iTerm.app" | "WezTerm" | "ghostty"), _)
        | (_, Some("xterm-kitty" | "xterm-ghostty" | "foot")) => {
            format!("\x1b]9;{text}\x07")
        }
        _ => "\x07".to_owned(),
    }
}
