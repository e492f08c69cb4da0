//! Going back: lending the terminal to the scrubber, and carrying out what is chosen there.

use omp_engine::request::Fork;
use omp_engine::undo::{Extent, Restored};
use omp_engine::{Command, Seq, Severity, UserError, rules};

use super::{App, Effect, draft};
use crate::terminal::commands::require_idle;
use crate::terminal::link::Opening;
use crate::terminal::scrubber::{self, Choice, Purpose};
use omp_text::figures::extent;

impl App {
    /// Opens the scrubber, and carries out what is chosen there.
    pub fn travel(&mut self, purpose: Purpose) -> Result<(), UserError> {
        self.access.require_write_access()?;
        if purpose == Purpose::Rewind {
            require_idle(self)?;
        } else if self.unsaved {
            return Err(unforkable(""));
        }
        let folder = self.access.folder.clone().filter(|_| self.state.turns > 0);
        let folder = folder.ok_or_else(|| UserError::new("there is nothing to go back to yet"))?;
        let chosen = scrubber::run(self.host.workspace.clone(), folder, None, purpose, self.look);
        self.lend_terminal(chosen, move |app, choice| {
            if let Some(choice) = choice {
                app.restore_files(choice, purpose);
            }
        });
        Ok(())
    }

    /// Carries out a choice. The files go back first, so that this session records that, and a failure leaves the
    /// conversation as it is.
    fn restore_files(&mut self, mut choice: Choice, purpose: Purpose) {
        let Some(undo) = choice.files.take() else { return self.go_on_from(choice, purpose, None) };
        self.ask(undo, move |app, Restored { extent, failures }| {
            app.postscripts.extend(failures.into_iter().map(|it| (Severity::Warning, it)));
            app.go_on_from(choice, purpose, Some(extent));
        });
    }

    fn go_on_from(&mut self, choice: Choice, purpose: Purpose, restored: Option<Extent>) {
        let Some(then) = &choice.then else {
            self.note_files(restored, Seq::MAX, "/undo");
            return self.print_postscripts();
        };
        let at = then.seq;
        match rules::rewind_point(&self.state, then) {
            _ if purpose != Purpose::Rewind => self.fork(choice, restored, at, ""),
            Some(before) => {
                self.note_files(restored, at, "/undo");
                self.ask(Command::Rewind { before }, move |app, ()| app.offer(&choice.draft));
            }
            None if rules::is_same_conversation(&self.state, then) => {
                self.note_files(restored, at, "/undo");
                self.print_postscripts();
                self.offer(&choice.draft);
                self.hint("the conversation is there already")
            }
            None => {
                let reason = if !self.state.is_on_branch(at) {
                    "is on an abandoned branch"
                } else if then.summary != self.state.summary {
                    "is before a compaction"
                } else {
                    "is within a step"
                };
                self.fork(
                    choice,
                    restored,
                    at,
                    &format!("That point {reason}, so it takes a fork. "),
                )
            }
        }
    }

    fn fork(&mut self, choice: Choice, restored: Option<Extent>, at: Seq, why: &str) {
        if self.unsaved {
            return self.fail(&unforkable(why));
        }
        let id = self.state.id.clone();
        self.note_files(restored, at, &format!("omp undo {id}"));
        let news = format!("{why}This is a fork from #{at}.\nThe original: omp --resume {id}");
        self.query(Fork { at: Some(at) }, move |app, id| {
            app.postscripts.push((Severity::Info, news));
            app.offer(choice.fork_draft());
            app.request(Effect::Open(Opening::Resume(app.host.workspace.store().folder(&id))));
        });
    }

    /// Notes what has become of the files' changes since the event `at`. `undo` is the command that acts on them.
    fn note_files(&mut self, restored: Option<Extent>, at: Seq, undo: &str) {
        let note = match restored {
            Some(restored) => format!("Put back {}.\nTo take that back: {undo}", extent(restored)),
            None if self.state.undo.since(Some(at)).is_empty() => return,
            None => format!(
                "The files keep the changes made since then.\nTo undo the last of them: {undo}"
            ),
        };
        self.postscripts.push((Severity::Info, note));
    }

    /// Puts text before the draft, as a prompt for the user to edit.
    pub fn offer(&mut self, prompt: &str) {
        if !prompt.is_empty() {
            self.draft.prepend(&draft::literal(prompt));
        }
    }
}

fn unforkable(why: &str) -> UserError {
    UserError::new(format!("{why}A session that is not saved cannot be forked"))
        .hint("start omp without `--no-session`")
}
