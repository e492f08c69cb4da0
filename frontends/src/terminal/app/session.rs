//! Taking up a session, at the start and after `/new` or `/resume`.

use futures_util::FutureExt;
use omp_engine::planning::PlanMode;
use omp_engine::{Command, Delivery, Message, Severity, State, ThinkingLevel, UserError};

use super::{App, Effect, draft, update};
use crate::terminal::commands;
use crate::terminal::draw::{self, Transcript};
use crate::terminal::link::Role;
use crate::terminal::text::Line;

/// How much of a resumed conversation is written out again.
const RESUMED_ROWS: usize = 500;

/// What the command line asked for.
#[derive(Default)]
pub struct Start {
    pub model: Option<String>,
    pub thinking: Option<ThinkingLevel>,
    pub plan_mode: Option<PlanMode>,
    /// Sent at once, unless it is empty.
    pub message: Message,
    /// Put in the draft, and not sent.
    pub draft: String,
    /// `--resume` with no name.
    pub pick_session: bool,
    /// `--no-session`.
    pub unsaved: bool,
}

impl App {
    pub fn start(&mut self, state: State, start: Start) {
        self.unsaved = start.unsaved;
        self.offer(&start.draft);
        self.load_history();
        self.look_up_branch();
        commands::mcp::start_servers(self);
        if start.pick_session {
            commands::run_named(self, "resume");
        }
        self.take_up(state, start);
        // After the model is chosen, since that is what reads `models.yml`.
        let warn =
            |app: &mut App| app.services.warnings().iter().for_each(|warning| app.warn(warning));
        self.request(Effect::SessionRequest(Box::new(move |_| {
            async move { update(warn) }.boxed_local()
        })));
    }

    /// A new session goes on with the model in use. An old one has its own.
    pub fn switch_to(&mut self, state: State) {
        self.settle();
        let is_new = state.entries.is_empty();
        if !self.state.entries.is_empty() || !is_new {
            let name = if is_new { "new session" } else { &state.title };
            self.head(name);
        }
        let model = self.state.model.as_ref().filter(|_| is_new).map(|model| model.name());
        let thinking = model.is_some().then_some(self.state.thinking);
        self.take_up(state, Start { model, thinking, ..Start::default() });
    }

    fn head(&mut self, name: &str) {
        let theme = self.look.theme;
        let rule = Line::new(theme.symbols.horizontal.repeat(2), theme.muted);
        let heading = rule.clone().with(format!(" {name} "), theme.strong).then(&rule);
        self.scrollback.paragraph([heading.truncated(self.size.columns, theme.symbols.ellipsis)]);
    }

    /// Scrollback cannot be taken back, so the conversation's new end is written under it.
    pub(super) fn draw_after_rewind(&mut self) {
        self.head("rewound");
        let (transcript, lines) = Transcript::resume(&self.state, &self.look, self.size.rows);
        self.scrollback.start_transcript(lines);
        self.transcript = transcript;
    }

    pub fn session_ended(&mut self) {
        if !self.owns_session() {
            self.say("The session's owner has closed it.");
        }
    }

    fn take_up(&mut self, state: State, start: Start) {
        let (transcript, lines) = Transcript::resume(&state, &self.look, RESUMED_ROWS);
        // Before the conversation, so that it does not cut into a reply that is streaming.
        let arrival = match self.seat.role {
            Role::Owner => None,
            Role::Guest => Some(
                "This session is live in another omp, so this one has attached to it. That one's settings hold. Ctrl+D leaves.",
            ),
            Role::Watcher => Some("Watching a live session. Ctrl+D leaves."),
        };
        if let Some(text) = arrival {
            self.scrollback.paragraph(draw::notice(Severity::Info, text, &self.look));
        }
        self.scrollback.start_transcript(lines);
        (self.state, self.transcript, self.approval) = (state, transcript, Default::default());
        self.attention.reset(self.state.turns);
        self.follow_questions();
        if self.owns_session() {
            self.take_back_held();
        }

        // Commands wait behind this, so a prompt typed before the model is known still finds one.
        let Start { model, thinking, plan_mode, message, .. } = start;
        self.request(Effect::SessionRequest(Box::new(move |peer| {
            async move {
                let chosen = peer.choose_model(model.as_deref()).await;
                let thinks = match thinking {
                    Some(level) => peer.send(Command::SetThinking { level }).await,
                    None => Ok(()),
                };
                let plans = match plan_mode {
                    Some(mode) => peer.send(Command::SetPlanMode { mode }).await,
                    None => Ok(()),
                };
                update(move |app| {
                    app.report(thinks);
                    match plans {
                        // A message that was meant for plan mode must not go without it.
                        Err(error) if chosen.is_ok() => {
                            app.draft.prepend(&draft::literal(&message.text));
                            app.fail(&error);
                        }
                        _ => app.model_chosen(chosen, model.is_some(), message),
                    }
                })
            }
            .boxed_local()
        })));
    }

    fn model_chosen(&mut self, chosen: Result<(), UserError>, was_named: bool, message: Message) {
        let unsaid = message
            .attachments
            .iter()
            .filter(|file| !message.text.contains(&format!("@{}", file.path)));
        let words: Vec<_> = unsaid
            .map(|file| crate::terminal::mentions::write(&file.path))
            .chain([message.text.clone()])
            .collect();
        let as_draft = draft::literal(words.join(" ").trim());
        match chosen {
            Ok(()) if message.is_empty() => {}
            Ok(()) => self.send_or_hand_back(
                Command::Prompt { message, delivery: Delivery::Steer },
                as_draft,
            ),
            Err(error) => {
                if !as_draft.is_empty() {
                    self.draft.prepend(&as_draft);
                }
                commands::first_start(self, error, was_named);
            }
        }
    }

    /// The last words, under the conversation.
    pub fn farewell(&mut self) {
        if !self.unsaved && !self.state.entries.is_empty() {
            let line = Line::new(
                format!("To continue: omp --resume {}", self.state.id),
                self.look.theme.muted,
            );
            self.print([line]);
        }
    }
}
