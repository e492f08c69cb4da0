//! Leaving a session, which never stops its work or leaves it running without a word.

use omp_actors::session::settings::KEEP_JOBS;
use omp_engine::Status;

use super::{App, Effect, Exit};
use crate::terminal::link::Parting;
use crate::terminal::panels::{Choice, Item};
use omp_text::Line;
use omp_text::figures::{count, period};

impl App {
    /// Quits. If that would cut work short, the user first chooses what becomes of it.
    pub fn quit(&mut self) {
        let is_stopping = self.state.turn.as_ref().is_some_and(|turn| turn.stopping.is_some());
        let is_working = !self.state.is_idle() && !is_stopping;
        let jobs = self.state.running_jobs().count();
        if !self.owns_session() || (!is_working && jobs == 0) {
            return self.request(Effect::Exit(Exit::Quit));
        }
        let (title, how_long) = if is_working {
            let doing = if self.question().is_some() {
                "waits for your answer"
            } else {
                "is still working"
            };
            (format!("omp {doing}"), "`omp --continue` comes back to it".to_owned())
        } else {
            (format!("{} still running", count(jobs, "job")), self.how_long_jobs_run())
        };
        let mut items = vec![('y', Item::new("Stop it and quit", Some(Exit::Quit)))];
        // Nothing could come back to a session that is not saved.
        if !self.unsaved {
            items.push(('l', Item::new("Leave it running", Some(Exit::Leave)).about(how_long)));
        }
        items.push(('n', Item::new("Stay", None)));
        let chosen = |app: &mut App, exit: Option<Exit>| app.effects.extend(exit.map(Effect::Exit));
        self.open(Choice::new(title, items, chosen));
    }

    /// Says what has become of the session that the terminal has just left.
    pub fn part(&mut self, Parting { goes_on, warnings }: Parting, was_stopped: bool) {
        for warning in &warnings {
            self.warn(warning);
        }
        if !goes_on || !self.owns_session() {
            return;
        }
        let jobs = self.state.running_jobs().count();
        let news = match Status::of(&self.state) {
            Status::Working if !was_stopped => "The turn goes on in the background.".to_owned(),
            Status::Waiting if !was_stopped => "The session waits for your answer.".to_owned(),
            _ if jobs > 0 => {
                format!("Left {} running, {}.", count(jobs, "job"), self.how_long_jobs_run())
            }
            _ => return,
        };
        let id = &self.state.id;
        self.say(&format!("{news}\nTo stop it: omp stop {id}"));
    }

    /// Prints how to resume the session, if it was saved.
    pub fn print_resume_hint(&mut self) {
        if !self.unsaved && !self.state.entries.is_empty() {
            let hint = format!("To continue: omp --resume {}", self.state.id);
            self.print([Line::new(hint, self.look.theme.muted)]);
        }
    }

    fn how_long_jobs_run(&self) -> String {
        format!("for {} at most", period(self.host.config.get(&KEEP_JOBS).into()))
    }
}
