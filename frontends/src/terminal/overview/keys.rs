//! What the keys do in the overview.

use crossterm::event::KeyEvent;
use omp_engine::Status;
use omp_engine::approval::Answer;

use super::{Action, Exit, Field, Form, IN_SIGHT_MS, Mode, Overview, Reply, Task};
use crate::terminal::chord;
use crate::terminal::editor::{Editor, is_typing};
use crate::terminal::panels::field_width;

impl Overview {
    pub(super) fn key(&mut self, key: KeyEvent) {
        self.remark = None;
        match std::mem::replace(&mut self.mode, Mode::Moving) {
            Mode::Moving => self.list_key(key),
            _ if chord::is(key, "esc ctrl+c") => {}
            Mode::ConfirmingStop(session) => {
                if chord::is(key, "y") {
                    self.actions.push(Action::Stop(session.id));
                }
            }
            Mode::Typing(action, editor) if chord::is(key, "enter") => {
                self.send(*action, editor.text().trim());
            }
            Mode::Typing(action, mut editor) => {
                editor.key(key, field_width(self.look.width));
                self.mode = Mode::Typing(action, editor);
            }
            Mode::NewTask(form) => self.form_key(form, key),
        }
    }

    pub(super) fn paste(&mut self, text: &str) {
        match &mut self.mode {
            Mode::Typing(_, editor) => editor.paste(text),
            Mode::NewTask(form) if form.focus == Field::Folder => form.folder.paste(text.trim()),
            Mode::NewTask(form) => form.text.paste(text),
            Mode::Moving | Mode::ConfirmingStop(_) => {}
        }
    }

    fn list_key(&mut self, key: KeyEvent) {
        let is = |names| chord::is(key, names);
        let place = self.place().unwrap_or(0);
        if is("q esc ctrl+c ctrl+d") {
            self.exit = Some(Exit::Leave);
        } else if is("up k") {
            self.select(place.saturating_sub(1));
        } else if is("down j") {
            self.select(place + 1);
        } else if is("home") {
            self.select(0);
        } else if is("end") {
            self.select(usize::MAX);
        } else if is("t") {
            let folder = self.here.to_string_lossy().into_owned();
            self.open_form(&Task { text: String::new(), folder, in_worktree: false });
        } else if !self.session_key(key)
            && !self.question_key(key)
            && let Some(asked) = &mut self.asked
            && asked.takes_keys_at <= self.now
        {
            // The user may be typing a sentence, whose next letter must approve nothing.
            asked.takes_keys_at = self.now + IN_SIGHT_MS;
        }
    }

    /// False if the key does nothing to the selected session.
    fn session_key(&mut self, key: KeyEvent) -> bool {
        let Some(session) = self.current().cloned() else { return false };
        let is_closed = session.status == Status::Closed;
        if chord::is(key, "enter") {
            self.exit = Some(Exit::Open(session.id));
        } else if chord::is(key, "m") {
            let send = Action::Send { session: Box::new(session), text: String::new() };
            self.mode = Mode::Typing(Box::new(send), Editor::default());
        } else if chord::is(key, "s") && !is_closed {
            self.mode = Mode::ConfirmingStop(Box::new(session));
        } else if chord::is(key, "x") && is_closed {
            self.dismissed.insert(session.id.clone());
            self.actions.push(Action::Dismiss(session.id));
            self.update(self.sessions.clone());
        } else {
            return false;
        }
        true
    }

    /// False if the key does nothing to the question.
    fn question_key(&mut self, key: KeyEvent) -> bool {
        let is = |names| chord::is(key, names);
        let can_answer = self.answerable().is_some();
        let Some(asked) = &mut self.asked else { return false };
        if is("pagedown") || is_typing(key) == Some(' ') {
            asked.scroll += asked.page;
            return true;
        }
        if is("pageup") {
            asked.scroll = asked.scroll.saturating_sub(asked.page);
            return true;
        }
        let (answer, needs_text) = match &asked.question.choices {
            Some(_) if is("r") => (Answer::Reply { text: String::new() }, true),
            None if is("n") => (Answer::Refuse { reason: String::new() }, true),
            _ if !can_answer => return false,
            Some(choices) => {
                let digit = is_typing(key).and_then(|key| key.to_digit(10)?.checked_sub(1));
                let Some(text) = digit.and_then(|index| choices.get(index as usize)) else {
                    return false;
                };
                (Answer::Reply { text: text.clone() }, false)
            }
            None if is("y") => (Answer::Once, false),
            None if is("a") && asked.question.rule.is_some() => (Answer::Session, false),
            None => return false,
        };
        let (session, question) = (asked.state.id.clone(), asked.question.clone());
        let action = Action::Answer(Reply { session, call: asked.call, question, answer });
        if needs_text {
            self.mode = Mode::Typing(Box::new(action), Editor::default());
        } else {
            self.asked = None;
            self.actions.push(action);
        }
        true
    }

    /// Completes an action with what was typed for it.
    fn send(&mut self, mut action: Action, typed: &str) {
        match &mut action {
            Action::Send { .. } if typed.is_empty() => return,
            Action::Send { text, .. }
            | Action::Answer(Reply {
                answer: Answer::Reply { text } | Answer::Refuse { reason: text },
                ..
            }) => typed.clone_into(text),
            _ => {}
        }
        self.actions.push(action);
    }

    fn form_key(&mut self, mut form: Box<Form>, key: KeyEvent) {
        let text = form.text.text().trim().to_owned();
        if chord::is(key, "enter") && !text.is_empty() {
            let folder = form.folder.text().trim().to_owned();
            self.actions.push(Action::Start(Task { text, folder, in_worktree: form.in_worktree }));
            return;
        }
        let width = field_width(self.look.width);
        match form.focus {
            _ if chord::is(key, "enter") => form.focus = Field::Text,
            Field::Text if chord::is(key, "tab") => form.focus = Field::Folder,
            Field::Folder if chord::is(key, "tab") => form.focus = Field::Worktree,
            Field::Worktree if chord::is(key, "tab") => form.focus = Field::Text,
            Field::Folder if chord::is(key, "up down") => {
                let next = self.folder_after(&form.folder.text(), chord::is(key, "up"));
                form.folder.reset(&next);
            }
            Field::Text => {
                form.text.key(key, width);
            }
            Field::Folder => {
                form.folder.key(key, width);
            }
            Field::Worktree => form.in_worktree ^= is_typing(key) == Some(' '),
        }
        self.mode = Mode::NewTask(form);
    }

    /// The next of the listed sessions' folders, round and round.
    fn folder_after(&self, present: &str, backwards: bool) -> String {
        let folders = self.sessions.iter().map(|session| self.checkout_of(session).0);
        let folders = folders.chain([self.here.clone()]);
        let mut folders: Vec<_> = folders.map(|it| it.to_string_lossy().into_owned()).collect();
        folders.sort();
        folders.dedup();
        if backwards {
            folders.reverse();
        }
        let next = folders.iter().position(|folder| folder == present).map_or(0, |place| place + 1);
        folders[next % folders.len()].clone()
    }
}
