//! The terminal's state, and what keys and records do to it. Each file adds one part.
//!
//! Invariant: no I/O and no clock. The event loop sets `now` and `size`, and carries out the [`Effect`]s.

mod approval;
mod attention;
mod completion;
mod draft;
mod effect;
mod input;
pub mod keys;
mod leaving;
mod queue;
mod session;
mod status;
#[cfg(test)]
mod tests;
mod travel;
mod view;
mod welcome;

use std::any::Any;
use std::collections::VecDeque;

use omp_engine::{Event, Millis, Record, Severity, State, TurnEnd, UserError};
use omp_host::Host;

use super::background::Background;
use super::editor::{Editor, Vim};
use super::history::History;
use super::keymap::Keymap;
use super::link::{Role, SessionAccess};
use super::panels::Panel;
use super::settings::KEYS;
use super::tty::Size;
use omp_draw::{self as draw, RenderOptions, Transcript};
use omp_text::Line;

pub use effect::{Effect, Exit, Job, SessionRequest, Then, Update, session_request, update};
pub use session::Start;
pub use view::look;

const HINT_MS: Millis = 2500;

/// All that the terminal shows and remembers.
pub struct App {
    /// A replica, kept up by the same fold as the session's own.
    pub state: State,
    /// For the files that the terminal reads by itself. All that is the session's comes through requests.
    pub host: Host,
    pub now: Millis,
    pub size: Size,
    pub look: RenderOptions,
    pub draft: Editor,
    pub keys: Keymap,
    /// Present while the draft is edited as in vim.
    vim: Option<Vim>,
    /// The files of pasted images, which last until omp exits.
    pasted_images: Vec<tempfile::TempPath>,
    pub effects: VecDeque<Effect>,
    /// Nothing of this run is kept on disk.
    pub unsaved: bool,
    /// The overview has opened this session, and comes back when the terminal leaves it.
    pub from_overview: bool,
    pub access: SessionAccess,
    /// The last stop was asked for in this terminal.
    stopped_here: bool,
    /// In the draft's place, with all the keys.
    panel: Option<Box<dyn Panel>>,
    transcript: Transcript,
    scrollback: view::Scrollback,
    /// Notes that wait until the conversation has been written again, which would push them out of sight.
    postscripts: Vec<(Severity, String)>,
    /// In the status line, until the time given or the next key.
    hint: Option<(String, Millis)>,
    history: History,
    branch: Option<String>,
    approval: approval::Approval,
    attention: attention::Attention,
    completion: completion::Completion,
    presses: input::Presses,
    background: Background,
    /// The first screen is still wanted.
    welcomes: bool,
}

impl App {
    pub fn new(host: Host, size: Size, now: Millis) -> Self {
        Self {
            state: State::default(),
            look: look(&host, size.columns),
            keys: Keymap::new(&host.config.get(&KEYS)),
            host,
            now,
            size,
            draft: Editor::default(),
            effects: VecDeque::new(),
            unsaved: false,
            vim: None,
            pasted_images: Vec::new(),
            from_overview: false,
            access: SessionAccess::default(),
            stopped_here: false,
            panel: None,
            transcript: Transcript::default(),
            scrollback: Default::default(),
            postscripts: Vec::new(),
            hint: None,
            history: History::default(),
            branch: None,
            approval: Default::default(),
            attention: Default::default(),
            completion: Default::default(),
            presses: Default::default(),
            background: Default::default(),
            welcomes: false,
        }
    }

    /// Folds the session's next records into the state, and reacts to them.
    pub fn apply(&mut self, records: &[Record]) {
        for record in records.iter() {
            self.state.apply(record);
            if let Event::CallFinished { call, .. } = record.event {
                self.save_images(call);
            }
        }
        let happened =
            |wanted: fn(&Event) -> bool| records.iter().any(|record| wanted(&record.event));
        if happened(|event| matches!(event, Event::StopRequested { .. })) {
            // With several terminals, the queue returns to the one that pressed Esc, or else to the session's own.
            let cancelled =
                happened(|event| *event == Event::StopRequested { end: TurnEnd::Cancelled });
            if std::mem::take(&mut self.stopped_here) || (!cancelled && self.owns_session()) {
                self.take_back_held();
            }
        }
        if happened(|event| matches!(event, Event::Rewound { .. })) {
            // Scrollback cannot be taken back, so the conversation's new end is written under it.
            self.draw_again("rewound");
        }
        if self.state.is_idle()
            && happened(|event| {
                matches!(event, Event::TurnEnded { .. } | Event::CallFinished { .. })
            })
        {
            self.look_up_branch();
        }
        if happened(|event| *event == Event::TurnEnded { end: TurnEnd::Done })
            && self.panel.is_none()
        {
            super::commands::offer_finished_plan(self);
        } else if !self.state.is_idle() || !self.state.planning.is_on() {
            super::commands::withdraw_plan_offer(self);
        }
        self.follow_questions();
    }

    /// Does what has come due. Keys that are waiting go first, since one may take an answer back.
    pub fn tick(&mut self) {
        self.hint.take_if(|(_, until)| *until <= self.now);
        self.background.awaited_until.take_if(|until| *until <= self.now);
        self.send_due_answer();
    }

    /// When the screen will next change by itself. Never, while idle.
    pub fn next_change(&self) -> Option<Millis> {
        let hint = self.hint.as_ref().map(|(_, until)| *until);
        let changes = [hint, self.approval_due(), self.status_due(), self.transcript_due()];
        changes.into_iter().flatten().chain(self.background.awaited_until).min()
    }

    /// Whether the session is this terminal's own, and not one that it visits.
    pub fn owns_session(&self) -> bool {
        matches!(self.access.role, Role::Starter | Role::Successor)
    }

    pub fn only_watches(&self) -> bool {
        self.access.role == Role::Watcher
    }

    /// Shows a panel in the draft's place.
    pub fn open(&mut self, panel: impl Panel) {
        self.panel = Some(Box::new(panel));
    }

    /// Closes the open panel, if it is of this type.
    pub fn close<P: Panel>(&mut self) {
        if self.panel::<P>().is_some() {
            self.panel = None;
        }
    }

    /// The open panel, if it is of this type.
    pub fn panel<P: Panel>(&mut self) -> Option<&mut P> {
        (self.panel.as_deref_mut()? as &mut dyn Any).downcast_mut()
    }

    /// Closes the open panel and returns it, if it is of this type.
    pub fn take_panel<P: Panel>(&mut self) -> Option<Box<P>> {
        self.panel::<P>()?;
        (self.panel.take()? as Box<dyn Any>).downcast().ok()
    }

    /// Shows a text in the status line for a moment.
    pub fn hint(&mut self, text: impl Into<String>) {
        self.hint = Some((text.into(), self.now + HINT_MS));
    }

    /// Adds a paragraph to the scrollback. It is for the user alone, and no part of the session.
    pub fn print(&mut self, lines: impl IntoIterator<Item = Line>) {
        self.settle();
        self.transcript.keep_all();
        self.scrollback.paragraph(lines);
    }

    /// Prints a note.
    pub fn say(&mut self, text: &str) {
        self.print(draw::notice(Severity::Info, text, &self.look));
    }

    pub fn warn(&mut self, text: &str) {
        self.print(draw::notice(Severity::Warning, text, &self.look));
    }

    fn print_postscripts(&mut self) {
        for (severity, text) in std::mem::take(&mut self.postscripts) {
            self.print(draw::notice(severity, &text, &self.look));
        }
    }

    /// Prints an error.
    pub fn fail(&mut self, error: &UserError) {
        // The notes wait for a rewind or a fork, which may be what has failed.
        self.print_postscripts();
        self.print(draw::error(error, &self.look));
    }

    /// Prints the error, if there is one.
    pub fn report(&mut self, result: Result<(), UserError>) {
        self.on_success(result, |_, ()| {});
    }

    /// Gives the value to `then`, or shows the error.
    pub fn on_success<T>(&mut self, result: Result<T, UserError>, then: impl FnOnce(&mut App, T)) {
        match result {
            Ok(value) => then(self, value),
            Err(error) => self.fail(&error),
        }
    }
}
