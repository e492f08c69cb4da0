//! The viewer's keys.

use crossterm::event::KeyEvent;
use omp_engine::request::Revert;

use super::{Action, Mode, Position, Viewer};
use crate::terminal::chord;
use crate::terminal::editor::Editor;
use crate::terminal::panels::field_width;

impl Viewer {
    pub(super) fn key(&mut self, key: KeyEvent) {
        self.remark = None;
        let is = |names| chord::is(key, names);
        match std::mem::replace(&mut self.mode, Mode::Moving) {
            Mode::Moving => self.command(key),
            Mode::Confirming(hunk) if is("y") => {
                let revert = |digest| Action::Revert(Revert { turn: self.turn, digest, hunk });
                self.action = self.current().map(|file| revert(file.digest.clone()));
            }
            Mode::Confirming(_) => {}
            Mode::Commenting(_) if is("esc ctrl+c") => {}
            Mode::Commenting(editor) if is("enter") => self.set_comment(editor.text().trim()),
            Mode::Commenting(mut editor) => {
                editor.key(key, field_width(self.size.columns));
                self.mode = Mode::Commenting(editor);
            }
        }
    }

    /// Adds a paste to the comment. It is never taken for keys.
    pub(super) fn paste(&mut self, text: &str) {
        if let Mode::Commenting(editor) = &mut self.mode {
            editor.paste(text);
        }
    }

    fn command(&mut self, key: KeyEvent) {
        let is = |names| chord::is(key, names);
        let page = (self.size.rows / 2).max(1);
        match key {
            _ if is("q esc ctrl+c") => self.action = Some(Action::Leave),
            _ if is("t") => {
                let other = if self.turn.is_some() { None } else { self.other_turn };
                self.action = Some(Action::Load(other));
            }
            _ if self.current().is_none() => {}
            _ if is("up k") => self.move_to(self.cursor.saturating_sub(1)),
            _ if is("down j") => self.move_to(self.cursor + 1),
            _ if is("pageup b") => self.move_to(self.cursor.saturating_sub(page)),
            _ if is("pagedown space") => self.move_to(self.cursor + page),
            _ if is("home g") => self.move_to(0),
            _ if is("end G") => self.move_to(usize::MAX),
            _ if is("left h shift+tab") => self.show_file(self.file.saturating_sub(1)),
            _ if is("right l tab") => self.show_file(self.file + 1),
            _ if is("n") => self.next_hunk(),
            _ if is("N p") => self.previous_hunk(),
            _ if is("u") => self.mode = Mode::Confirming(self.position().map(|it| it.hunk)),
            _ if is("U") => self.mode = Mode::Confirming(None),
            _ if is("c enter") => {
                let anchor = self.anchor(self.position());
                let text = anchor.and_then(|anchor| self.comment_at(&anchor)).unwrap_or_default();
                self.mode = Mode::Commenting(Box::new(Editor::with_text(text)));
            }
            _ => {}
        }
    }

    fn move_to(&mut self, cursor: usize) {
        self.cursor = cursor.min(self.positions.len().saturating_sub(1));
    }

    /// Goes to a hunk's heading, and scrolls that to the top unless the end of the file is in sight.
    fn go_to_hunk(&mut self, heading: usize) {
        self.cursor = heading;
        self.top = heading.min(self.positions.len().saturating_sub(self.size.rows / 2));
    }

    fn next_hunk(&mut self) {
        match self.positions.iter().skip(self.cursor + 1).position(is_heading) {
            Some(ahead) => self.go_to_hunk(self.cursor + 1 + ahead),
            None if self.file + 1 < self.diff.files.len() => self.show_file(self.file + 1),
            None => self.remark = Some("that was the last hunk".into()),
        }
    }

    fn previous_hunk(&mut self) {
        let mut end = self.cursor;
        if end == 0 && self.file > 0 {
            self.show_file(self.file - 1);
            end = self.positions.len();
        }
        self.go_to_hunk(self.positions[..end].iter().rposition(is_heading).unwrap_or(0));
    }

    /// An empty comment takes the line's comment away.
    fn set_comment(&mut self, text: &str) {
        let Some(anchor) = self.anchor(self.position()) else { return };
        self.comments.retain(|(other, _)| *other != anchor);
        if !text.is_empty() {
            self.comments.push((anchor, text.to_owned()));
        }
    }
}

fn is_heading(position: &Position) -> bool {
    position.line.is_none()
}
