//! The overview: the live sessions of all projects on one screen, and those whose end nobody has seen.
//!
//! Invariant: [`Overview`] does no I/O. Keys become [`Action`]s, which `actions` carries out. It is a session's client
//! only for as long as one of those takes, so it keeps no owner alive.

mod actions;
mod event_loop;
mod keys;
mod view;
pub mod words;

use std::collections::HashSet;
use std::path::PathBuf;

pub use event_loop::run;
use omp_draw::RenderOptions;
use omp_engine::approval::{Answer, Question};
use omp_engine::{CallId, Millis, State, Status, UserError};
use omp_host::{Workspace, WorktreeHome};
use omp_store::LiveSession;
use omp_text::Line;

use super::editor::Editor;

/// A question takes no answer before it has been in sight for this long, so that no key meant for another lands on it.
const IN_SIGHT_MS: Millis = 400;

/// All that the overview shows and remembers.
struct Overview {
    look: RenderOptions,
    now: Millis,
    /// The folder that omp was started in.
    here: PathBuf,
    home: Option<String>,
    /// The session whose terminal has opened the overview.
    own: Option<String>,
    sessions: Vec<LiveSession>,
    worktrees: Vec<WorktreeHome>,
    dismissed: HashSet<String>,
    /// An id, so that the selection stays with its session as the order changes.
    selected: Option<String>,
    /// The first row of the list that is shown.
    top: usize,
    /// The selected session's call whose question has been sent for.
    wanted: Option<(String, CallId)>,
    asked: Option<Asked>,
    mode: Mode,
    remark: Option<Line>,
    actions: Vec<Action>,
    exit: Option<Exit>,
}

/// The selected session's question.
struct Asked {
    /// The session's state, which the question is drawn from.
    state: State,
    call: CallId,
    question: Question,
    /// Its rows, and the width that they were drawn for.
    drawn: (usize, Vec<Line>),
    scroll: usize,
    page: usize,
    /// Its last row has been on the screen.
    is_read: bool,
    takes_keys_at: Millis,
}

/// An answer, with the question that the user gave it to.
#[derive(Clone)]
struct Reply {
    session: String,
    call: CallId,
    question: Question,
    answer: Answer,
}

/// A task to start in a new session.
#[derive(Clone)]
struct Task {
    text: String,
    folder: String,
    in_worktree: bool,
}

/// What the user has asked for.
#[derive(Clone)]
enum Action {
    Answer(Reply),
    Send { session: Box<LiveSession>, text: String },
    Start(Task),
    Stop(String),
    Dismiss(String),
}

enum Exit {
    Leave,
    Open(String),
}

/// What the keys go to.
enum Mode {
    Moving,
    /// The action that Enter sends, and the text that it lacks.
    Typing(Box<Action>, Editor),
    NewTask(Box<Form>),
    ConfirmingStop(Box<LiveSession>),
}

/// The form for a new task.
struct Form {
    text: Editor,
    folder: Editor,
    in_worktree: bool,
    focus: Field,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Text,
    Folder,
    Worktree,
}

impl Overview {
    fn new(look: RenderOptions, workspace: &Workspace, own: Option<String>) -> Self {
        Self {
            look,
            now: 0,
            here: workspace.cwd.clone(),
            home: workspace.variable("HOME").map(Into::into),
            own,
            sessions: Vec::new(),
            worktrees: Vec::new(),
            dismissed: HashSet::new(),
            selected: None,
            top: 0,
            wanted: None,
            asked: None,
            mode: Mode::Moving,
            remark: None,
            actions: Vec::new(),
            exit: None,
        }
    }

    /// Takes a new list.
    fn update(&mut self, mut sessions: Vec<LiveSession>) {
        for live in sessions.iter().filter(|session| session.status != Status::Closed) {
            self.dismissed.remove(&live.id);
        }
        sessions.retain(|session| !self.dismissed.contains(&session.id));
        let place = self.place();
        self.sessions = sessions;
        if self.selected.is_none() {
            self.select(0);
        } else if let Some(place) = place.filter(|_| self.place().is_none()) {
            self.select(place);
        }
    }

    fn place(&self) -> Option<usize> {
        self.sessions.iter().position(|session| Some(&session.id) == self.selected.as_ref())
    }

    fn current(&self) -> Option<&LiveSession> {
        self.sessions.get(self.place()?)
    }

    /// Selects the session at this place, or else the last.
    fn select(&mut self, place: usize) {
        let session = self.sessions.get(place).or(self.sessions.last());
        self.selected = session.map(|session| session.id.clone());
    }

    /// Drops a question that is no longer the selected session's, and returns the session whose question to fetch.
    fn question_to_fetch(&mut self) -> Option<String> {
        let waiting = self.current().filter(|session| session.status == Status::Waiting);
        let wanted = waiting.and_then(|it| Some((it.id.clone(), it.call.as_ref()?.id)));
        if wanted == self.wanted {
            return None;
        }
        self.asked = None;
        self.wanted.clone_from(&wanted);
        wanted.map(|(session, _)| session)
    }

    /// Takes the state of a session whose question was sent for.
    fn show_question(&mut self, state: State) {
        let Some((_, call)) = self.wanted.clone().filter(|(id, _)| *id == state.id) else { return };
        let question = state.call(call).and_then(|call| call.question()).cloned();
        self.asked = question.map(|question| Asked {
            state,
            call,
            question,
            drawn: (0, Vec::new()),
            scroll: 0,
            page: 1,
            is_read: false,
            takes_keys_at: self.now + IN_SIGHT_MS,
        });
    }

    /// The question, if it can be answered now.
    fn answerable(&self) -> Option<&Asked> {
        self.asked.as_ref().filter(|asked| asked.is_read && asked.takes_keys_at <= self.now)
    }

    /// Says why an action has failed, and gives back what was typed for it.
    fn hand_back(&mut self, action: Action, error: &UserError) {
        self.fail(error);
        self.exit = None;
        if matches!(action, Action::Answer(_)) {
            self.wanted = None;
        }
        if !matches!(self.mode, Mode::Moving) {
            return;
        }
        match &action {
            Action::Start(task) => self.open_form(task),
            Action::Send { text, .. } => {
                let editor = Editor::with_text(text);
                self.mode = Mode::Typing(Box::new(action), editor);
            }
            Action::Answer(_) | Action::Stop(_) | Action::Dismiss(_) => {}
        }
    }

    fn open_form(&mut self, task: &Task) {
        self.mode = Mode::NewTask(Box::new(Form {
            text: Editor::with_text(&task.text),
            folder: Editor::with_text(&task.folder),
            in_worktree: task.in_worktree,
            focus: Field::Text,
        }));
    }

    fn say(&mut self, text: &str) {
        self.remark = Some(Line::plain(text));
    }

    fn fail(&mut self, error: &UserError) {
        self.remark = Some(Line::new(error.with_hint(), self.look.theme.error));
    }

    /// The user's own checkout for a session's folder, and the name of the worktree if that is in one.
    fn checkout_of<'a>(&self, session: &'a LiveSession) -> (PathBuf, Option<&'a str>) {
        let within =
            |home: &WorktreeHome| Some((home.main_root.clone(), Some(home.name_at(&session.cwd)?)));
        self.worktrees.iter().find_map(within).unwrap_or_else(|| (session.cwd.clone().into(), None))
    }

    /// How long until the screen changes by itself.
    fn next_change(&self) -> Millis {
        let due = self.asked.as_ref().and_then(|asked| asked.takes_keys_at.checked_sub(self.now));
        due.filter(|due| *due > 0).unwrap_or(1000 - self.now % 1000)
    }
}
