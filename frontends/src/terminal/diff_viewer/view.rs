//! The viewer's screen: a heading, the files around the present one, its hunks, and a line of keys.
//!
//! Invariant: a frame draws only the lines near the window, however long the file's diff is.

use omp_draw::{RenderOptions, diff_rows, draw_diff_rows, file_stat};
use omp_engine::state::receipt::FileStat;
use omp_text::Line;
use omp_text::figures::count;

use super::{Mode, Position, Viewer};
use crate::terminal::panels::field;
use crate::terminal::screen::View;
use crate::terminal::tty::Size;
use crate::terminal::window::{key_bar, title_bar};

const MAX_FILES_LISTED: usize = 6;
const MAX_COMMENT_ROWS: usize = 4;
/// The lines of a hunk are drawn so many at a time.
const LINES_DRAWN_TOGETHER: usize = 100;
/// The columns before a row, for the cursor.
const MARGIN: usize = 2;

impl Viewer {
    pub(super) fn view(&mut self, size: Size) -> View {
        if size.columns != self.size.columns {
            self.drawn.clear();
        }
        self.size = size;
        self.options.width = size.columns;
        let mut rows = vec![self.heading()];
        rows.extend(self.file_list());
        let foot = self.foot();
        let end = size.rows.saturating_sub(foot.rows.len());
        rows.extend(self.body(end.saturating_sub(rows.len())));
        rows.resize(end, Line::default());
        let mut view = View::from(rows);
        view.append(foot);
        view
    }

    fn heading(&self) -> Line {
        let (theme, files) = (&self.options.theme, &self.diff.files);
        let (added, removed) = FileStat::total(files.iter().map(|file| &file.stat));
        let scope = self.turn.map_or("the session".into(), |turn| format!("turn {turn}"));
        let details = [scope, format!("+{added} -{removed}")];
        let mut place = vec![format!("file {}/{}", files.len().min(self.file + 1), files.len())];
        if !self.comments.is_empty() {
            place.insert(0, count(self.comments.len(), "comment"));
        }
        title_bar(theme, "diff", &details, &place.join(theme.symbols.separator), self.size.columns)
    }

    fn file_list(&self) -> Vec<Line> {
        let (files, room) = (&self.diff.files, (self.size.rows / 4).clamp(1, MAX_FILES_LISTED));
        let first = self.file.saturating_sub(room / 2).min(files.len().saturating_sub(room));
        let row = |number: usize| {
            let name = file_stat(&files[number].stat, &self.options);
            let is_shown = number == self.file;
            let name = if is_shown { name.over(self.options.theme.strong) } else { name };
            self.margin(is_shown).then(&name)
        };
        (first..files.len().min(first + room)).map(row).collect()
    }

    fn margin(&self, is_pointed_at: bool) -> Line {
        let theme = &self.options.theme;
        Line::new(if is_pointed_at { theme.symbols.pointer } else { "" }, theme.accent)
            .padded(MARGIN)
    }

    /// The rows from the top of the window on, after scrolling as far as the cursor needs.
    fn body(&mut self, room: usize) -> Vec<Line> {
        let Some(file) = self.current() else {
            return vec![self.options.muted("  There are no changes to show.")];
        };
        let mut rows = Vec::new();
        if let Some((old, new)) = file.modes {
            rows.push(self.options.muted(format!("  Its mode changed from {old:o} to {new:o}.")));
        } else if file.hunks.is_empty() {
            let kind = if file.stat.lines.is_none() { "binary" } else { "empty" };
            rows.push(self.options.muted(format!("  The file is {kind}.")));
        }
        if self.positions.is_empty() {
            rows.extend(self.comment_rows(None));
            return rows;
        }
        let (mut first, mut used) = (self.cursor, rows.len() + self.rows_at(self.cursor).len());
        while first > self.top {
            used += self.rows_at(first - 1).len();
            if used > room {
                break;
            }
            first -= 1;
        }
        self.top = first;
        for index in first..self.positions.len() {
            if rows.len() >= room {
                break;
            }
            rows.extend(self.rows_at(index));
        }
        rows
    }

    /// The rows of one position, with its comment.
    fn rows_at(&mut self, index: usize) -> Vec<Line> {
        let position = self.positions[index];
        let rows = match position.line {
            Some(line) => self.draw_line(position.hunk, line),
            None => {
                let rule = self.options.theme.symbols.horizontal;
                let hunks = self.current().map_or(0, |file| file.hunks.len());
                let label = format!("{} hunk {}/{hunks} ", rule.repeat(2), position.hunk + 1);
                let rest = self.size.columns.saturating_sub(MARGIN + omp_text::width(&label));
                vec![self.options.muted(label + &rule.repeat(rest))]
            }
        };
        let margin = self.margin(index == self.cursor);
        let mut rows: Vec<_> = rows.iter().map(|row| margin.clone().then(row)).collect();
        if position.line.is_some() || position.hunk == self.position().map_or(0, |it| it.hunk) {
            rows.extend(self.comment_rows(Some(position)));
        }
        rows
    }

    fn draw_line(&mut self, hunk: usize, line: usize) -> Vec<Line> {
        if !self.drawn.contains_key(&(hunk, line)) {
            let file = &self.diff.files[self.file];
            let first = line - line % LINES_DRAWN_TOGETHER;
            let rows = diff_rows(&file.hunks[hunk]).skip(first).take(LINES_DRAWN_TOGETHER);
            let width = self.size.columns.saturating_sub(MARGIN);
            let options = RenderOptions { width, ..self.options };
            let drawn = draw_diff_rows(&file.stat.path, &rows.collect::<Vec<_>>(), &options);
            self.drawn.extend((first..).map(|line| (hunk, line)).zip(drawn));
        }
        self.drawn.get(&(hunk, line)).cloned().unwrap_or_default()
    }

    fn comment_rows(&self, position: Option<Position>) -> Vec<Line> {
        let anchor = if self.comments.is_empty() { None } else { self.anchor(position) };
        let Some(text) = anchor.and_then(|anchor| self.comment_at(&anchor)) else {
            return Vec::new();
        };
        let theme = &self.options.theme;
        let mark = Line::new(format!("    {} ", theme.symbols.prompt), theme.accent);
        let wrapped = |line| Line::new(line, theme.accent).hang(&mark, self.size.columns);
        text.lines().flat_map(wrapped).collect()
    }

    fn foot(&self) -> View {
        let theme = &self.options.theme;
        match &self.mode {
            Mode::Commenting(editor) => {
                let about = "A comment for your next prompt: enter keeps it, esc drops it";
                let mut foot = View::from(vec![self.options.muted(about)]);
                foot.append(field(editor, theme, Size { rows: MAX_COMMENT_ROWS, ..self.size }));
                foot
            }
            Mode::Confirming(hunk) => {
                let part = hunk.map_or("all".into(), |hunk| format!("hunk {}", hunk + 1));
                let path = self.current().map_or("", |file| &file.stat.path);
                let question = Line::new(format!("Put back {part} of {path}?"), theme.accent);
                vec![question, self.options.muted("y yes  n no")].into()
            }
            Mode::Moving => {
                let remarks = self.diff.notes.iter().map(|note| self.options.muted(note));
                let mut rows: Vec<_> = remarks.take(self.size.rows / 8).collect();
                rows.extend(self.remark.iter().map(|remark| Line::new(remark, theme.warning)));
                rows.push(self.legend());
                rows.into()
            }
        }
    }

    fn legend(&self) -> Line {
        let scope = if self.turn.is_some() { "t session" } else { "t last turn" };
        let keys =
            ["tab file", "n hunk", "c comment", "u put back hunk", "U file", scope, "j k line"];
        key_bar(&self.options.theme, &keys, "q quit", self.size.columns)
    }
}
