//! The scrubber's screen: a heading, the conversation, the inspector, the track and a line of keys.

use omp_replay::Mark;

use super::{Mode, Purpose, Scrubber, inspector, moment, track};
use crate::terminal::panels::field;
use crate::terminal::screen::View;
use crate::terminal::tty::Size;
use crate::terminal::window::{key_bar, title_bar};
use omp_text::Line;
use omp_text::theme::Symbols;

impl Scrubber {
    /// The screen for a window of this size.
    pub fn view(&mut self, size: Size) -> View {
        self.size = size;
        self.options.width = size.columns;
        let foot = self.foot();
        let room = size.rows.saturating_sub(1 + foot.rows.len());
        let mut body = match &self.mode {
            Mode::Reading(lines, first) => lines.iter().skip(*first).take(room).cloned().collect(),
            Mode::Confirming { .. } => self.preview(room).0,
            Mode::Moving | Mode::Searching(_) => self.conversation(room),
        };
        body.resize(room, Line::default());
        let mut view = View::from([vec![self.heading()], body].concat());
        view.append(foot);
        view
    }

    fn conversation(&mut self, room: usize) -> Vec<Line> {
        let state = self.timeline.state();
        let now = self.player.clock().unwrap_or(state.updated_at);
        let mut rows = moment::last_rows(state, &self.options, now, room + self.scroll);
        self.scroll = self.scroll.min(rows.len().saturating_sub(room));
        rows.truncate(rows.len() - self.scroll);
        rows.split_off(rows.len().saturating_sub(room))
    }

    fn heading(&self) -> Line {
        let (theme, state, end) = (&self.options.theme, self.timeline.state(), self.timeline.end());
        let turns = self.timeline.marks().iter().filter(|(_, mark)| *mark == Mark::Prompt).count();
        let pace = if self.player.clock().is_some() { "playing " } else { "" };
        let place = [
            (!end.is_on_branch(state.seq)).then(|| "abandoned branch".to_owned()),
            Some(format!("turn {}/{turns}", state.turns)),
            Some(format!("#{}/{}", state.seq, end.seq)),
            Some(format!("{pace}{}x", self.player.speed())),
        ];
        let place: Vec<_> = place.into_iter().flatten().collect();
        let place = place.join(theme.symbols.separator);
        let name = match self.purpose {
            Purpose::Replay => "replay",
            Purpose::Watch => "subagent",
            Purpose::Fork => "fork",
            Purpose::Rewind => "rewind",
        };
        title_bar(theme, name, std::slice::from_ref(&end.title), &place, self.size.columns)
    }

    fn foot(&self) -> View {
        let (theme, columns) = (&self.options.theme, self.size.columns);
        if let Mode::Reading(lines, first) = &self.mode {
            let place = Line::new(format!("row {}/{}", first + 1, lines.len()), theme.muted);
            let keys = Line::new("q back  arrows and page keys scroll", theme.muted);
            return vec![keys.spread(&place, columns)].into();
        }
        if let Mode::Confirming { .. } = self.mode {
            return vec![Line::new(self.preview(0).1, theme.accent)].into();
        }
        let mut rows = track::rows(&self.timeline, theme, columns);
        if self.inspecting {
            rows.extend(inspector::rows(&self.timeline, &self.options));
        }
        let mut foot = View::from(rows);
        match (&self.mode, &self.remark) {
            (Mode::Searching(editor), _) => {
                foot.append(vec![Line::new("Search for some text, or #NUMBER", theme.muted)]);
                foot.append(field(editor, theme, Size { columns, rows: 1 }));
            }
            (_, Some(remark)) => {
                foot.append(vec![Line::new(remark, theme.warning), self.legend()]);
            }
            (_, None) => foot.append(vec![self.situation(), self.legend()]),
        }
        foot
    }

    fn situation(&self) -> Line {
        let (theme, name) = (&self.options.theme, inspector::happening(&self.timeline));
        let room = self.size.columns.saturating_sub(name.len() + 2);
        let files = self.changed_files().truncated(room, theme.symbols.ellipsis);
        files.spread(&Line::new(name, theme.muted), self.size.columns)
    }

    fn legend(&self) -> Line {
        let is_ascii = *self.options.theme.symbols == Symbols::ASCII;
        let [step, turn] =
            if is_ascii { ["h l move", "k j turn"] } else { ["←→ move", "↑↓ turn"] };
        let play = if self.player.clock().is_some() { "space pause" } else { "space play" };
        let enter = match (self.purpose, self.current_prompt()) {
            (Purpose::Rewind, Some(_)) => "enter go back, edit",
            (Purpose::Rewind, None) => "enter go back",
            (_, Some(_)) => "enter fork, edit",
            (_, None) => "enter fork",
        };
        let keys = match self.purpose {
            Purpose::Watch => vec!["pgup pgdn scroll", "ctrl+o unfold", step, "/ search"],
            Purpose::Replay => {
                vec![step, turn, play, "i inspect", enter, "r with files", "/ search", "f failure"]
            }
            Purpose::Fork | Purpose::Rewind => {
                vec![enter, turn, "r with files", "u files only", step, "/ search"]
            }
        };
        key_bar(&self.options.theme, &keys, "? keys  q quit", self.size.columns)
    }
}
