//! The viewer of `/diff`: a session's changes on the whole screen, one file at a time.
//!
//! A [`Viewer`] turns keys into a position, comments and [`Action`]s. `view` draws it, and [`run`] is the loop that sends
//! the actions to the session. The viewer itself reads no file.

mod event_loop;
mod keys;
mod view;

use std::collections::HashMap;

use omp_draw::{DiffRow, RenderOptions, diff_rows};
use omp_engine::diff::{Diff, FileDiff};
use omp_engine::output::one_line;
use omp_engine::request::Revert;
use omp_text::Line;

use super::editor::Editor;
use super::tty::Size;

pub use event_loop::run;

/// A comment quotes no more of its line.
const MAX_QUOTED: usize = 200;

/// What the viewer needs done.
enum Action {
    Leave,
    /// Show the changes of this turn or, without one, of the session.
    Load(Option<u64>),
    Revert(Revert),
}

enum Mode {
    Moving,
    Commenting(Box<Editor>),
    /// Before the file, or this hunk of it, is put back.
    Confirming(Option<usize>),
}

/// Where the cursor can be in a file: on a line of a hunk, or on the hunk's heading.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Position {
    hunk: usize,
    line: Option<usize>,
}

/// The line of a file that a comment is about.
#[derive(Clone, PartialEq, Eq)]
struct Anchor {
    path: String,
    /// Its sign in the diff, its number and its text. A comment on the whole file has none.
    line: Option<(char, usize, String)>,
}

/// The viewer's state.
pub struct Viewer {
    diff: Diff,
    turn: Option<u64>,
    /// The turn that `t` shows in place of the session.
    other_turn: Option<u64>,
    options: RenderOptions,
    size: Size,
    file: usize,
    /// Those of the file that is shown.
    positions: Vec<Position>,
    cursor: usize,
    /// The first position in the window.
    top: usize,
    /// The rows of each line that has been drawn, by its hunk and its place there.
    drawn: HashMap<(usize, usize), Vec<Line>>,
    mode: Mode,
    comments: Vec<(Anchor, String)>,
    /// Shown until the next key.
    remark: Option<String>,
    action: Option<Action>,
}

impl Viewer {
    /// Shows `diff`, which is that of `turn` or else of the session. `last_turn` is the last that changed files.
    pub fn new(
        diff: Diff,
        turn: Option<u64>,
        last_turn: Option<u64>,
        options: RenderOptions,
    ) -> Self {
        let mut viewer = Self {
            diff,
            turn,
            other_turn: turn.or(last_turn),
            options,
            size: Size { columns: options.width, rows: 0 },
            file: 0,
            positions: Vec::new(),
            cursor: 0,
            top: 0,
            drawn: HashMap::new(),
            mode: Mode::Moving,
            comments: Vec::new(),
            remark: None,
            action: None,
        };
        viewer.show_file(0);
        viewer
    }

    /// Takes in a newer diff, and stays as near to its place as that allows.
    fn replace(&mut self, diff: Diff, turn: Option<u64>) {
        let path = self.current().map(|file| file.stat.path.clone());
        let same = diff.files.iter().position(|file| Some(&file.stat.path) == path.as_ref());
        let hunk = self.position().filter(|_| same.is_some()).map_or(0, |position| position.hunk);
        self.diff = diff;
        self.turn = turn;
        self.show_file(same.unwrap_or(self.file));
        let is_near = |position: &Position| position.line.is_none() && position.hunk <= hunk;
        self.cursor = self.positions.iter().rposition(is_near).unwrap_or(0);
    }

    fn show_file(&mut self, file: usize) {
        self.file = file.min(self.diff.files.len().saturating_sub(1));
        let hunks = self.current().into_iter().flat_map(|file| &file.hunks).enumerate();
        let positions = hunks.flat_map(|(hunk, text)| {
            let lines = (0..diff_rows(text).count()).map(Some);
            [None].into_iter().chain(lines).map(move |line| Position { hunk, line })
        });
        self.positions = positions.collect();
        self.cursor = 0;
        self.top = 0;
        self.drawn.clear();
    }

    fn current(&self) -> Option<&FileDiff> {
        self.diff.files.get(self.file)
    }

    fn position(&self) -> Option<Position> {
        self.positions.get(self.cursor).copied()
    }

    fn anchor(&self, position: Option<Position>) -> Option<Anchor> {
        let file = self.current()?;
        let row = position.and_then(|it| diff_rows(&file.hunks[it.hunk]).nth(it.line?));
        let line = match row {
            Some(DiffRow::Text { sign, number, text }) => Some((sign, number, text.to_owned())),
            _ => None,
        };
        Some(Anchor { path: file.stat.path.clone(), line })
    }

    fn comment_at(&self, anchor: &Anchor) -> Option<&str> {
        self.comments.iter().find(|(at, _)| at == anchor).map(|(_, text)| text.as_str())
    }

    /// The comments as text for the next prompt. Each quotes its line, whose number a later change may shift.
    fn prompt(&self) -> String {
        let paragraph = |(Anchor { path, line }, comment): &(Anchor, String)| match line {
            Some((sign, number, text)) => {
                let removed = if *sign == '-' { " (removed)" } else { "" };
                let text = one_line(text.trim(), MAX_QUOTED);
                format!("{path}:{number}{removed}\n> {text}\n{comment}")
            }
            None => format!("{path}\n{comment}"),
        };
        self.comments.iter().map(paragraph).collect::<Vec<_>>().join("\n\n")
    }
}
