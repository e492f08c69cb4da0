//! The overview's screen: a heading, the list, the selected session in detail, and the keys.

use omp_draw::{RenderOptions, file_stat};
use omp_engine::approval::Answer;
use omp_engine::state::Spent;
use omp_engine::{Status, TurnEnd};
use omp_store::{Ending, LiveSession};
use omp_text::figures::{cost, count, short_path};
use omp_text::{Line, Style, markdown, revealed, width};

use super::{Action, Asked, Field, Form, Mode, Overview, Reply, words};
use crate::terminal::editor::Editor;
use crate::terminal::panels::{field, legend};
use crate::terminal::screen::View;
use crate::terminal::tty::Size;
use crate::terminal::window::title_bar;

const GROUPS: [(Status, &str); 4] = [
    (Status::Waiting, "waiting for you"),
    (Status::Working, "working"),
    (Status::Idle, "idle"),
    (Status::Closed, "finished"),
];
const MAX_FIELD_ROWS: usize = 4;
const MAX_REMARK_ROWS: usize = 3;
const MAX_REPLY_ROWS: usize = 6;
/// The rows that the list keeps beside a long question.
const MIN_LIST_ROWS: usize = 4;
/// The columns before a title, for the pointer and the mark.
const MARGIN: usize = 4;
const GAP: usize = 2;
/// The cells from this one on are aligned to the right.
const FIRST_FIGURE: usize = 3;
/// A narrower window has no room for counts of lines.
const WIDE_COLUMNS: usize = 110;

/// The cells of one session's row, from its title to its changes.
type Cells = [Line; 6];

impl Overview {
    pub(super) fn view(&mut self, size: Size) -> View {
        self.look.width = size.columns;
        let (list, pointed_at) = self.list();
        let room = size.rows.saturating_sub(1 + self.foot(size).rows.len());
        let kept_for_list = if self.asked.is_some() { MIN_LIST_ROWS } else { room * 2 / 3 };
        let detail = self.detail(room.saturating_sub(kept_for_list.min(list.len() + 1)));
        let list_room = room - detail.len();
        // The rows above the selected one may be its group's heading.
        self.top = self
            .top
            .min(pointed_at.saturating_sub(2))
            .max((pointed_at + 1).saturating_sub(list_room));
        self.top = self.top.min(list.len().saturating_sub(list_room));

        let mut rows = vec![self.heading()];
        rows.extend(list.into_iter().skip(self.top).take(list_room));
        rows.resize(1 + list_room, Line::default());
        rows.extend(detail);
        let mut view = View::from(rows);
        view.append(self.foot(size));
        view
    }

    fn heading(&self) -> Line {
        let tally = |(status, name)| {
            let number = self.sessions.iter().filter(|session| session.status == status).count();
            (number > 0).then(|| format!("{number} {name}"))
        };
        let tallies: Vec<_> = GROUPS.into_iter().filter_map(tally).collect();
        let spent: Spent = self.sessions.iter().map(|session| session.spent).sum();
        let total = if spent.dollars > 0.0 { cost(&spent) } else { String::new() };
        title_bar(&self.look.theme, "overview", &tallies, &total, self.look.width)
    }

    /// The list's rows, and which of them is the selected session's.
    fn list(&self) -> (Vec<Line>, usize) {
        if self.sessions.is_empty() {
            return (vec![Line::default(), self.look.muted("  No session is live.")], 0);
        }
        let theme = &self.look.theme;
        let cells: Vec<_> = self.sessions.iter().map(|session| self.cells(session)).collect();
        let widths = self.widths(&cells);
        let (mut rows, mut pointed_at, mut group) = (Vec::new(), 0, None);
        for (session, cells) in self.sessions.iter().zip(cells) {
            if group.replace(session.status) != Some(session.status) {
                let name = GROUPS.iter().find(|(status, _)| *status == session.status);
                let style =
                    if session.status == Status::Waiting { theme.warning } else { theme.muted };
                rows.push(Line::default());
                rows.extend(name.map(|(_, name)| Line::new(format!(" {name}"), style)));
            }
            let is_selected = self.selected.as_ref() == Some(&session.id);
            let pointer = if is_selected { theme.symbols.pointer } else { "" };
            let mut row = Line::new(pointer, theme.accent).padded(2).then(&self.mark(session));
            let mut start = MARGIN;
            for (column, (cell, width)) in cells.into_iter().zip(widths).enumerate() {
                let cell = cell.truncated(width, theme.symbols.ellipsis);
                let indent =
                    if column < FIRST_FIGURE { 0 } else { width.saturating_sub(cell.width()) };
                row = row.padded(start + indent).then(&cell);
                start += width + GAP;
            }
            if is_selected {
                pointed_at = rows.len();
                row = row.over(theme.strong).tinted(theme.tints.band);
            }
            rows.push(row);
        }
        (rows, pointed_at)
    }

    fn cells(&self, session: &LiveSession) -> Cells {
        let (checkout, worktree) = self.checkout_of(session);
        let project = checkout.file_name().unwrap_or(checkout.as_os_str()).to_string_lossy();
        let place = worktree.map_or(project.to_string(), |name| format!("{project}/{name}"));
        let changes = match session.changes.file_count {
            files if files > 0 && self.look.width < WIDE_COLUMNS => count(files, "file"),
            _ => words::changes(session),
        };
        let spent = if session.spent.dollars > 0.0 { cost(&session.spent) } else { String::new() };
        [
            Line::plain(words::title(session)),
            self.look.muted(place),
            Line::plain(words::doing(session)),
            self.look.muted(words::time(session, self.now)),
            self.look.muted(spent),
            self.look.muted(changes),
        ]
    }

    /// The figures are never cut. The title, the folder and the activity share the rest.
    fn widths(&self, cells: &[Cells]) -> [usize; 6] {
        let widest = |column: usize| cells.iter().map(|row| row[column].width()).max().unwrap_or(0);
        // The clock's column is as wide as it can get, so that the others stand still.
        let (time, spent, changes) = (width("just now"), widest(4), widest(5));
        let room = self.look.width.saturating_sub(MARGIN + 5 * GAP + 1 + time + spent + changes);
        let (title, place) = (widest(0).min(room * 2 / 5), widest(1).min(room / 5));
        [title, place, room - title - place, time, spent, changes]
    }

    fn mark(&self, session: &LiveSession) -> Line {
        let (theme, symbols) = (&self.look.theme, self.look.theme.symbols);
        match (session.status, session.ending.as_ref().map(|ending| &ending.end)) {
            (Status::Waiting, _) => Line::new(symbols.question, theme.warning),
            (Status::Working, _) => Line::new(symbols.bullets[0], theme.accent),
            (_, Some(TurnEnd::Done)) => Line::new(symbols.success, theme.success),
            (_, Some(TurnEnd::Cancelled)) => Line::new(symbols.stopped, theme.muted),
            (_, Some(_)) => Line::new(symbols.failure, theme.error),
            (_, None) => Line::new(symbols.waiting, theme.muted),
        }
    }

    /// The selected session under a rule, in at most `room` rows.
    fn detail(&mut self, room: usize) -> Vec<Line> {
        let look = self.look;
        let session = self.current().filter(|_| !matches!(self.mode, Mode::NewTask(_)));
        let Some(session) = session else { return vec![self.rule(Line::default()); room.min(1)] };
        let own = if self.own.as_ref() == Some(&session.id) { " (this one)" } else { "" };
        let name = Line::new(format!(" {}{own} ", words::title(session)), look.theme.strong);
        let place = format!(
            "  {}{}{}",
            session.id,
            look.theme.symbols.separator,
            short_path(session.cwd.as_ref(), self.home.as_deref())
        );
        let mut rows = vec![self.rule(name), look.muted(place)];
        let summary = self.summary(session);
        match &mut self.asked {
            Some(asked) => rows.extend(asked.rows(&look, room.saturating_sub(rows.len()))),
            None => rows.extend(summary),
        }
        rows.truncate(room);
        rows
    }

    fn rule(&self, label: Line) -> Line {
        let stroke = |columns| self.look.muted(self.look.theme.symbols.horizontal.repeat(columns));
        let rest = self.look.width.saturating_sub(2 + label.width());
        stroke(2).then(&label).then(&stroke(rest))
    }

    fn summary(&self, session: &LiveSession) -> Vec<Line> {
        let (look, changes, margin) = (&self.look, &session.changes, Line::plain("  "));
        let mut rows = match &session.ending {
            Some(Ending { end: TurnEnd::Done, reply, .. }) if session.call.is_none() => look
                .indented(2, |look| {
                    markdown::draw(reply, look)
                        .iter()
                        .flat_map(|line| line.wrap(look.width))
                        .collect()
                }),
            _ => Line::plain(words::doing(session)).hang(&margin, look.width),
        };
        rows.truncate(MAX_REPLY_ROWS);
        if let Some(run) = &changes.last_check {
            rows.push(look.muted(format!("  {}: {}", run.check.name(), run.ending())));
        }
        if let (_, Some(name)) = self.checkout_of(session)
            && session.ending.is_some()
        {
            rows.push(
                look.muted(format!("  `omp merge {name}` brings its changes into your checkout")),
            );
        }
        rows.extend(changes.files.iter().map(|file| margin.clone().then(&file_stat(file, look))));
        if changes.file_count > changes.files.len() {
            rows.push(
                look.muted(format!("  and {} more", changes.file_count - changes.files.len())),
            );
        }
        rows
    }

    fn foot(&self, size: Size) -> View {
        let theme = &self.look.theme;
        let remark = self.remark.iter().filter(|remark| !remark.is_empty());
        let remark = remark.flat_map(|remark| remark.wrap(size.columns)).take(MAX_REMARK_ROWS);
        let mut remark: Vec<_> = remark.collect();
        // The row is there without a remark too, so that none moves what is above it.
        remark.resize(remark.len().max(1), Line::default());
        let mut foot = View::from(remark);
        let keys = |keys: &[&str]| vec![legend(theme, keys, size.columns)];
        match &self.mode {
            Mode::Moving => {
                foot.append(self.answer_keys());
                foot.append(keys(&self.list_keys()));
            }
            Mode::Typing(action, editor) => {
                foot.append(vec![Line::new(label(action), theme.strong)]);
                foot.append(field(editor, theme, Size { rows: MAX_FIELD_ROWS, ..size }));
                foot.append(keys(&["enter send", "esc cancel"]));
            }
            Mode::NewTask(form) => {
                foot.append(self.form(form, size));
                let own = match form.focus {
                    Field::Text => "tab folder",
                    Field::Folder => "up, down other folders",
                    Field::Worktree => "space change",
                };
                let next = if form.focus == Field::Text { &[][..] } else { &["tab next"] };
                foot.append(keys(&[&["enter start", own], next, &["esc cancel"]].concat()));
            }
            Mode::ConfirmingStop(session) => {
                let question = format!("Stop the turn and the jobs of {}?", words::title(session));
                foot.append(vec![Line::new(question, theme.strong)]);
                foot.append(keys(&["y yes", "n no"]));
            }
        }
        foot
    }

    fn list_keys(&self) -> Vec<&'static str> {
        match self.current().map(|session| session.status) {
            None => vec!["t new task", "q quit"],
            Some(Status::Closed) => {
                vec!["enter open", "m message", "x dismiss", "t new task", "q quit"]
            }
            Some(_) => vec!["enter open", "m message", "s stop", "t new task", "q quit"],
        }
    }

    /// One row while there is a question. It names the keys that agree only once they work.
    fn answer_keys(&self) -> Vec<Line> {
        let Some(Asked { question, is_read, .. }) = &self.asked else { return Vec::new() };
        let (is_open, approves) = (self.answerable().is_some(), question.choices.is_none());
        let keys = [
            (!is_read).then_some(("space", "read on")),
            (is_open && approves).then_some(("y", "once")),
            (is_open && approves && question.rule.is_some()).then_some(("a", "this session")),
            (is_open && question.choices.as_ref().is_some_and(|it| !it.is_empty()))
                .then_some(("1-9", "choose")),
            Some(if approves { ("n", "refuse, say why") } else { ("r", "type an answer") }),
        ];
        let mut row = Line::plain("  ");
        for (key, meaning) in keys.into_iter().flatten() {
            row.push(key, self.look.theme.accent.bold());
            row.push(format!(" {meaning}   "), Style::PLAIN);
        }
        vec![row]
    }

    fn form(&self, form: &Form, size: Size) -> View {
        let theme = &self.look.theme;
        let style = |own: Field| if form.focus == own { theme.strong } else { theme.muted };
        let mut view = View::from(Vec::new());
        let mut add = |own: Field, label: &str, editor: &Editor| {
            view.append(vec![Line::new(label, style(own))]);
            let shown = field(editor, theme, Size { rows: MAX_FIELD_ROWS, ..size });
            view.append(View { caret: shown.caret.filter(|_| form.focus == own), ..shown });
        };
        add(Field::Text, "A new task", &form.text);
        add(Field::Folder, "Its folder", &form.folder);
        let tick = if form.in_worktree { "x" } else { " " };
        let worktree = format!("[{tick}] In a worktree of its own");
        view.append(vec![Line::new(worktree, style(Field::Worktree))]);
        view
    }
}

/// What the text that is being typed is for.
fn label(action: &Action) -> String {
    match action {
        Action::Send { session, .. } => format!("A message for {}", words::title(session)),
        Action::Answer(Reply { answer: Answer::Refuse { .. }, .. }) => {
            "Refuse. What should the model do instead? (optional)".into()
        }
        _ => "Your answer. With none, the model decides".into(),
    }
}

impl Asked {
    /// The part of the question that is scrolled to, in at most `room` rows.
    fn rows(&mut self, look: &RenderOptions, room: usize) -> Vec<Line> {
        if self.drawn.0 != look.width {
            self.drawn = (look.width, self.draw(look));
        }
        let all = &self.drawn.1;
        self.page = if all.len() > room { room.saturating_sub(1) } else { all.len() };
        self.scroll = self.scroll.min(all.len() - self.page);
        let (first, last) = (self.scroll, self.scroll + self.page);
        self.is_read |= last == all.len();
        let mut rows = all[first..last].to_vec();
        if self.page < all.len() {
            let place = format!("  rows {}-{last} of {}, pgup pgdn", first + 1, all.len());
            rows.push(Line::new(place, look.theme.warning));
        }
        rows
    }

    fn draw(&self, look: &RenderOptions) -> Vec<Line> {
        let mut rows = omp_draw::question(&self.state, self.call, look);
        for (number, choice) in (1..).zip(self.question.choices.iter().flatten()) {
            let number = Line::new(format!("  {number} "), look.theme.accent);
            rows.extend(Line::plain(choice).hang(&number, look.width));
        }
        if let Some(rule) = &self.question.rule {
            let rule = look.muted("a allows: ").with(revealed(rule), Style::PLAIN);
            rows.extend(rule.hang(&Line::plain("  "), look.width));
        }
        rows
    }
}
