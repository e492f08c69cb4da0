//! Vim's modes over an [`Editor`]. Insert mode is the editor as it is, so all its keys work there.

mod changes;
mod command;
mod objects;
#[cfg(test)]
mod tests;
mod text;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::{Editor, Selection, UndoGroup, is_typing};
use crate::terminal::chord;
use changes::{Register, repeated};
use command::{Action, Command, Find, Motion, Operator, Target, Unparsed};
use text::{Class, Span, Text};

/// The state of vim mode. It starts in insert mode.
#[derive(Debug, Default)]
pub struct Vim {
    is_normal: bool,
    /// The keys of a command that is not whole yet.
    pending: String,
    register: Register,
    last_find: Option<Find>,
    /// The column that a run of `j` and `k` keeps to.
    column: Option<usize>,
    /// What `.` does: a command, and the text that was typed after it.
    last_change: Option<(Command, String)>,
    /// The command that began insert mode, and the offset at which typing began.
    insertion: Option<(Command, usize)>,
}

impl Vim {
    /// Goes back to insert mode, as for a new draft.
    pub fn restart(&mut self) {
        self.is_normal = false;
        self.pending.clear();
        self.insertion = None;
    }

    pub fn is_inserting(&self) -> bool {
        !self.is_normal
    }

    /// The mode's name, with the keys of an unfinished command.
    pub fn label(&self, editor: &Editor) -> String {
        let mode = match editor.selection {
            _ if !self.is_normal => "INSERT",
            None => "NORMAL",
            Some(Selection { is_lines: false, .. }) => "VISUAL",
            Some(Selection { is_lines: true, .. }) => "VISUAL LINE",
        };
        format!("{mode} {}", self.pending).trim_end().to_owned()
    }

    /// Handles a key, or returns the key to handle without vim: mostly the same one, but ↑ for `k` on the first line.
    pub fn key(&mut self, editor: &mut Editor, key: KeyEvent) -> Option<KeyEvent> {
        if chord::is(key, "esc ctrl+[") {
            // Esc that has nothing to end in the draft is for the turn.
            let is_used = !self.pending.is_empty()
                || editor.selection.is_some()
                || (!self.is_normal && !editor.is_empty());
            self.escape(editor);
            return (!is_used).then_some(key);
        }
        if !self.is_normal {
            return Some(key);
        }
        let is_first = self.pending.is_empty();
        let typed = match (is_typing(key), key.code) {
            // On an empty draft these begin a command of omp's, or ask for help.
            (Some('/' | '!' | '@' | '?'), _) if is_first && editor.is_empty() => {
                self.restart();
                return Some(key);
            }
            (Some(typed), _) => typed,
            _ if is_first
                && chord::is(key, "ctrl+r")
                && editor.is_empty()
                && editor.redo.is_empty() =>
            {
                return Some(key);
            }
            _ if chord::is(key, "ctrl+r") => command::REDO,
            (_, KeyCode::Backspace | KeyCode::Left) if is_first && key.modifiers.is_empty() => 'h',
            (_, KeyCode::Right) if is_first && key.modifiers.is_empty() => 'l',
            _ => {
                self.pending.clear();
                return is_first.then_some(key);
            }
        };
        self.pending.push(typed);
        let parsed = command::parse(&self.pending, editor.selection.is_some());
        if parsed != Err(Unparsed::Incomplete) {
            self.pending.clear();
        }
        let command = parsed.ok()?;
        let succeeded = self.execute(editor, command).is_some();
        let arrow = match command.action {
            _ if succeeded || editor.selection.is_some() => return None,
            Action::Move(Motion::Up) => KeyCode::Up,
            Action::Move(Motion::Down) => KeyCode::Down,
            _ => return None,
        };
        Some(KeyEvent::new(arrow, KeyModifiers::NONE))
    }

    /// Puts the caret on a character, where something other than vim has left it after one.
    pub fn settle(&self, editor: &mut Editor) {
        let is_past_end =
            editor.now.caret == editor.line_end() && editor.now.caret > editor.line_start();
        if self.is_normal && is_past_end && editor.selection.is_none() {
            editor.move_to(editor.previous());
        }
    }

    /// Leaves any other mode for normal mode.
    pub fn escape(&mut self, editor: &mut Editor) {
        self.pending.clear();
        editor.selection = None;
        if !self.is_normal {
            self.end_insertion(editor);
        }
        self.settle(editor);
    }

    fn end_insertion(&mut self, editor: &mut Editor) {
        if let Some((command, from)) = self.insertion.take() {
            let typed = editor.chips.expand(editor.before_caret().get(from..).unwrap_or_default());
            if let (Action::Insert(key), Some(count @ 2..)) = (command.action, command.count) {
                let gap = if matches!(key, 'o' | 'O') { "\n" } else { "" };
                editor.insert(&repeated(&format!("{gap}{typed}"), count - 1));
            }
            self.last_change = Some((command, typed));
        }
        editor.move_to(editor.previous().max(editor.line_start()));
        editor.undo_group = UndoGroup::None;
        self.is_normal = true;
    }

    /// Runs a command as one step of undo, with what is typed after it. `None` means that it failed.
    fn execute(&mut self, editor: &mut Editor, command: Command) -> Option<()> {
        editor.undo_group = UndoGroup::Opened;
        let outcome = self.run(editor, command);
        if self.is_normal {
            editor.undo_group = UndoGroup::None;
        }
        self.settle(editor);
        outcome
    }

    fn run(&mut self, editor: &mut Editor, mut command: Command) -> Option<()> {
        let text = Text::new(editor.typed());
        let (column, count) = (self.column.take(), command.count.unwrap_or(1));
        let at = text.place(editor.now.caret);
        match command.action {
            Action::Move(motion) => return self.go(editor, &text, motion, command.count, column),
            Action::Undo | Action::Redo => {
                let step = if command.action == Action::Undo { Editor::undo } else { Editor::redo };
                for _ in 0..count {
                    step(editor);
                }
                return Some(());
            }
            Action::Repeat => return self.repeat(editor, command.count),
            Action::Visual { lines: is_lines } => {
                let anchor = editor.selection.map_or(editor.now.caret, |it| it.anchor);
                let wanted = Some(Selection { anchor, is_lines });
                editor.selection = wanted.filter(|_| editor.selection != wanted);
                return Some(());
            }
            Action::Select(object) => {
                let Span { places, is_lines } = text.object(at, object, count)?;
                editor.selection = Some(Selection { anchor: text.offset(places.start), is_lines });
                editor.move_to(text.offset(places.end.saturating_sub(1).max(places.start)));
                return Some(());
            }
            Action::SwapEnds => {
                std::mem::swap(&mut editor.selection.as_mut()?.anchor, &mut editor.now.caret);
                return Some(());
            }
            _ if editor.selection.is_some() => {
                command = self.change_selection(editor, &text, command)?;
            }
            Action::Operate(operator, target) => {
                let span = self.span(&text, at, operator, target, command.count)?;
                // `yk` ends on the line above.
                if let (Operator::Yank, Target::Motion(motion @ (Motion::Up | Motion::FirstLine))) =
                    (operator, target)
                {
                    self.go(editor, &text, motion, command.count, None);
                }
                self.operate(editor, &text, operator, &span);
            }
            Action::Insert(key) => {
                self.is_normal = false;
                begin_insertion(editor, &text, at, key);
            }
            Action::Put { before } => editor.put(&text, &self.register, before, count),
            Action::Join => editor.join(count),
            Action::Replace(with) => {
                let places = Some(at..at + count).filter(|it| it.end <= text.line_end(at))?;
                editor.operate(&text, Operator::Fill(with), &Span { places, is_lines: false });
                editor.move_to(Text::new(editor.typed()).offset(at + count - 1));
            }
            Action::ToggleCase => {
                let end = (at + count).min(text.line_end(at));
                editor.operate(
                    &text,
                    Operator::SwapCase,
                    &Span { places: at..end, is_lines: false },
                );
                editor.move_to(Text::new(editor.typed()).offset(end));
            }
        }
        if !self.is_normal {
            self.insertion = Some((command, editor.now.caret));
        } else if !matches!(command.action, Action::Operate(Operator::Yank, _)) {
            self.last_change = Some((command, String::new()));
        }
        Some(())
    }

    fn go(
        &mut self,
        editor: &mut Editor,
        text: &Text,
        motion: Motion,
        count: Option<usize>,
        column: Option<usize>,
    ) -> Option<()> {
        let at = text.place(editor.now.caret);
        let (mut to, _) = self.destination(text, at, motion, count)?;
        if matches!(motion, Motion::Up | Motion::Down) {
            let column = *self.column.insert(column.unwrap_or(at - text.line_start(at)));
            to = to.saturating_add(column).min(text.line_end(to));
        } else if motion == Motion::LineEnd {
            self.column = Some(usize::MAX);
        }
        editor.move_to(text.offset(text.on_character(to)));
        Some(())
    }

    /// Where a motion leads, and the motion with the last search in the place of `;` and `,`.
    fn destination(
        &mut self,
        text: &Text,
        mut at: usize,
        mut motion: Motion,
        count: Option<usize>,
    ) -> Option<(usize, Motion)> {
        match motion {
            Motion::Find(find) => self.last_find = Some(find),
            Motion::FindAgain { reversed } => {
                let mut find = self.last_find?;
                find.forward ^= reversed;
                // A repeated `t` would otherwise stay where it is.
                let beside = if find.forward { at + 1 } else { at.saturating_sub(1) };
                if find.stops_short && text.at(beside) == find.wanted {
                    at = beside;
                }
                motion = Motion::Find(find);
            }
            _ => {}
        }
        Some((text.moved(at, motion, count)?, motion))
    }

    fn span(
        &mut self,
        text: &Text,
        at: usize,
        operator: Operator,
        target: Target,
        count: Option<usize>,
    ) -> Option<Span> {
        let times = count.unwrap_or(1);
        match target {
            Target::Lines => Some(text.lines(at, text.down(at, times - 1))),
            Target::Characters => {
                Some(Span { places: at..(at + times).min(text.end()), is_lines: false })
            }
            Target::Object(object) => text.object(at, object, times),
            // `cw` leaves the space after the word.
            Target::Motion(Motion::Word { big })
                if operator == Operator::Change && text.class(at, big) != Class::Blank =>
            {
                let last = (at..text.end()).filter(|it| text.ends_word(*it, big)).nth(times - 1);
                Some(Span { places: at..last.map_or(text.end(), |it| it + 1), is_lines: false })
            }
            Target::Motion(motion) => {
                let (to, motion) = self.destination(text, at, motion, count)?;
                Some(text.span(at, to, motion))
            }
        }
    }

    fn operate(&mut self, editor: &mut Editor, text: &Text, operator: Operator, span: &Span) {
        if let Some(cut) = editor.operate(text, operator, span) {
            self.register = cut;
        }
        self.is_normal = operator != Operator::Change;
    }

    /// Changes the selection, and returns the command that does the same to as much text elsewhere.
    fn change_selection(
        &mut self,
        editor: &mut Editor,
        text: &Text,
        command: Command,
    ) -> Option<Command> {
        let Selection { anchor, is_lines } = editor.selection.take()?;
        let (one, other) = (text.place(anchor), text.place(editor.now.caret));
        let (first, last) = (one.min(other), one.max(other));
        let lines = 1 + (first..last).filter(|it| text.at(*it) == '\n').count();
        let is_lines = is_lines || matches!(command.action, Action::Operate(_, Target::Lines));
        let (span, target, size) = if is_lines {
            (text.lines(first, last), Target::Lines, lines)
        } else {
            (
                Span { places: first..(last + 1).min(text.end()), is_lines },
                Target::Characters,
                last + 1 - first,
            )
        };
        editor.move_to(text.offset(first));
        match command.action {
            Action::Operate(operator, _) => {
                self.operate(editor, text, operator, &span);
                Some(Command { count: Some(size), action: Action::Operate(operator, target) })
            }
            Action::Join => {
                editor.join(lines);
                Some(Command { count: Some(lines), ..command })
            }
            Action::Put { before } => {
                let cut = editor.put_over(text, &self.register, &span);
                self.register = cut.filter(|_| !before)?;
                None
            }
            _ => None,
        }
    }

    fn repeat(&mut self, editor: &mut Editor, count: Option<usize>) -> Option<()> {
        let (command, typed) = self.last_change.clone()?;
        self.run(editor, Command { count: count.or(command.count), ..command })?;
        if !self.is_normal {
            editor.insert(&typed);
            self.end_insertion(editor);
        }
        Some(())
    }
}

/// Puts the caret where this key starts to insert.
fn begin_insertion(editor: &mut Editor, text: &Text, at: usize, key: char) {
    let offset = text.offset(match key {
        'a' => (at + 1).min(text.line_end(at)),
        'I' => text.first_text(at),
        'A' | 'o' => text.line_end(at),
        'O' => text.line_start(at),
        _ => at,
    });
    if matches!(key, 'o' | 'O') {
        editor.replace_range(offset..offset, "\n");
    }
    editor.move_to(offset + usize::from(key == 'o'));
}
