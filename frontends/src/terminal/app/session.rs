//! Taking up a session, at the start and after `/new` or `/resume`.

use omp_engine::request::{Configure, ListWarnings, StartMcp, Submit};
use omp_engine::{Command, Severity, State, Status, UserError};
use omp_host::Host;
use omp_tools::approval::settings::MODE;
use omp_tools::skills::template::invocation;

use super::{App, draft};
use crate::terminal::link::Role;
use crate::terminal::{commands, mentions};
use omp_draw::{self as draw, Transcript};
use omp_text::Line;

/// How much of a resumed conversation is written out again.
pub(super) const RESUMED_ROWS: usize = 500;

/// What the command line asked for.
#[derive(Default)]
pub struct Start {
    pub configuration: Configure,
    /// Sent at once, unless it is empty.
    pub prompt: Option<Submit>,
    /// Put in the draft, and not sent.
    pub draft: String,
    /// `--resume` with no name.
    pub pick_session: bool,
    /// `--no-session`.
    pub unsaved: bool,
    pub from_overview: bool,
}

impl App {
    /// Shows the first session, and does what the command line asked for.
    pub fn start(&mut self, state: State, start: Start) {
        self.unsaved = start.unsaved;
        self.from_overview = start.from_overview;
        if start.from_overview {
            self.print_heading(&state.title);
        }
        self.welcomes = start.prompt.as_ref().is_none_or(|prompt| prompt.message.is_empty());
        self.ask_for_background();
        self.offer(&start.draft);
        self.load_history();
        self.load_keys();
        self.look_up_branch();
        // The servers connect in the background, after the first frame.
        if self.owns_session() {
            self.query(StartMcp {}, |app, warnings| warnings.iter().for_each(|it| app.warn(it)));
        }
        if start.pick_session {
            commands::run_named(self, "resume");
        } else if state.entries.is_empty() && !self.unsaved {
            self.point_out_live_sessions();
        }
        // Unlike most flags, `--approval-mode` can be applied to a session that is already running.
        let names_mode = self.host.config.flags.overrides.iter().any(|(key, _)| key == MODE.key);
        if names_mode && self.access.role == Role::Successor {
            self.send(Command::SetApprovalMode { mode: self.host.config.get(&MODE) });
        }
        self.load_session(state, start);
        // After the model is chosen, since that is what reads `models.yml`.
        self.try_ask(ListWarnings {}, |app, warnings| {
            warnings.iter().flatten().for_each(|warning| app.warn(warning));
        });
    }

    /// Shows another session. A new one goes on with the model in use, and an old one has its own.
    pub fn switch_to(&mut self, state: State) {
        self.settle();
        let is_new = state.entries.is_empty();
        if !self.state.entries.is_empty() || !is_new {
            let name = if is_new { "new session" } else { &state.title };
            self.print_heading(name);
        }
        let model = self.state.model.as_ref().filter(|_| is_new).map(|model| model.name());
        let thinking = model.is_some().then_some(self.state.thinking);
        let configuration = Configure { model, thinking, ..Configure::default() };
        self.load_session(state, Start { configuration, ..Start::default() });
        self.print_postscripts();
    }

    fn print_heading(&mut self, name: &str) {
        let theme = self.look.theme;
        let rule = Line::new(theme.symbols.horizontal.repeat(2), theme.muted);
        let heading = rule.clone().with(format!(" {name} "), theme.strong).then(&rule);
        self.scrollback.paragraph([heading.truncated(self.size.columns, theme.symbols.ellipsis)]);
    }

    /// Writes the conversation's last screenful once more, under a heading.
    pub fn draw_again(&mut self, heading: &str) {
        self.print_heading(heading);
        let (transcript, lines) = Transcript::resume(&self.state, &self.look, self.size.rows);
        self.scrollback.start_transcript(lines);
        self.transcript = transcript;
        self.print_postscripts();
    }

    /// Gives the session a title.
    pub fn rename(&mut self, title: String) {
        self.ask(Command::Rename { title }, |app, ()| app.hint("renamed"));
    }

    /// Says that other sessions of this folder have work under way, since the user may have come back for one.
    fn point_out_live_sessions(&mut self) {
        let find = |host: &Host| {
            let mut live = host.workspace.store().live();
            live.retain(|session| session.cwd == host.workspace.cwd.to_string_lossy());
            live
        };
        self.off_thread(find, |app, mut live| {
            live.retain(|session| session.id != app.state.id && session.status != Status::Idle);
            let Some(first) = live.first() else { return };
            let doing = if first.status == Status::Waiting { "waiting for you" } else { "working" };
            let others = match live.len() - 1 {
                0 => String::new(),
                more => format!(" (and {more} more)"),
            };
            let title = &first.title;
            app.say(&format!(
                "A session in this folder is {doing}: {title}{others}. `/resume` joins it."
            ));
        });
    }

    fn load_session(&mut self, state: State, start: Start) {
        let (transcript, lines) = Transcript::resume(&state, &self.look, RESUMED_ROWS);
        // Before the conversation, so that it does not cut into a reply that is streaming.
        let key = Some(self.keys.name("quit")).filter(|key| !key.is_empty());
        let leave = key.as_deref().unwrap_or("/quit");
        let arrival = match self.access.role {
            _ if start.from_overview => Some("`/overview` goes back, and leaves any work running.".to_owned()),
            Role::Starter => None,
            Role::Successor => Some(
                "This session was still running, so omp has joined it. It keeps the sandbox, tools and limits that it started with.".to_owned(),
            ),
            Role::Guest => Some(format!(
                "This session is live in another omp, so this one has attached to it. That one's settings hold. Leave with {leave}."
            )),
            Role::Watcher => Some(format!("Watching a live session. Leave with {leave}.")),
        };
        if let Some(text) = arrival {
            self.scrollback.paragraph(draw::notice(Severity::Info, &text, &self.look));
        }
        self.scrollback.start_transcript(lines);
        self.state = state;
        self.transcript = transcript;
        self.approval = Default::default();
        self.attention.reset(self.state.turns);
        self.follow_questions();
        if self.owns_session() {
            self.take_back_held();
        }

        let Start { configuration, prompt, .. } = start;
        // A live session keeps its choices, unless the user has named others.
        if self.access.role != Role::Starter && configuration == Configure::default() {
            return self.send_first(Ok(()), false, prompt);
        }
        // Commands wait behind this, so a prompt typed before the model is known still finds one.
        let was_named = configuration.model.is_some();
        self.try_ask(configuration, move |app, configured| {
            app.send_first(configured.map(drop), was_named, prompt);
        });
    }

    /// Sends the command line's message. If its model or plan mode could not be set, it becomes the draft instead.
    fn send_first(
        &mut self,
        configured: Result<(), UserError>,
        was_named: bool,
        prompt: Option<Submit>,
    ) {
        let prompt = prompt.filter(|it| !it.message.is_empty() || !it.suffix.trim().is_empty());
        if let Some(prompt) = prompt {
            let draft = as_draft(&prompt);
            if configured.is_ok() {
                self.submit_or_hand_back(Submit { mentions: true, ..prompt }, draft);
            } else {
                self.draft.prepend(&draft);
            }
        }
        if let Err(error) = configured {
            commands::first_start(self, error, was_named);
        }
    }
}

/// The draft from which the user can send the command line's message again.
fn as_draft(Submit { message, suffix, .. }: &Submit) -> String {
    let is_unsaid = |path: &&String| !message.text.contains(&format!("@{path}"));
    let unsaid = message.attachments.iter().map(|file| &file.path).filter(is_unsaid);
    let words: Vec<_> =
        unsaid.map(|path| mentions::write(path)).chain([message.text.clone()]).collect();
    let text = format!("{}\n\n{suffix}", words.join(" "));
    if invocation(&text).is_some() { text.trim().to_owned() } else { draft::literal(text.trim()) }
}
