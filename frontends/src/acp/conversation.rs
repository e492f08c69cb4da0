//! One session, between its feed and the editor.

use std::collections::HashMap;

use agent_client_protocol::v1::schema as acp;
use futures_util::future::{AbortHandle, Abortable, LocalBoxFuture, OptionFuture, abortable};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use omp_actors::session::{Feed, Session};
use omp_engine::approval::Question;
use omp_engine::request::{SlashMeaning, Submission, Submit};
use omp_engine::state::{Block, ReplyStatus};
use omp_engine::{CallId, Command, Delivery, Seq, State, Stop, TurnEnd, UserError};
use serde_json::json;
use tokio::sync::mpsc;

use super::commands::{self, Outcome};
use super::editor::{Editor, Reply};
use super::undo::Proposal;
use super::updates::{self, Shown};
use super::{calls, choices, login, prompt};
use crate::output::{say, warn_all};

/// What the editor asks of one session.
pub enum SessionRequest {
    /// Answer the request that opened the session.
    Open {
        shows_history: bool,
        reply: Reply,
    },
    Prompt(Vec<acp::ContentBlock>, Reply),
    Choose {
        choice: String,
        value: String,
        reply: Reply,
    },
    Cancel,
    Close(Reply),
}

impl SessionRequest {
    /// Answers the request with an error, unless it is one that takes no answer.
    pub fn refuse(self, error: UserError) {
        match self {
            Self::Open { reply, .. }
            | Self::Choose { reply, .. }
            | Self::Prompt(_, reply)
            | Self::Close(reply) => reply.send::<()>(Err(error)),
            Self::Cancel => {}
        }
    }
}

/// One session as the editor sees it: what it has been shown, and what waits for an answer.
pub struct Conversation<'a> {
    session: Session,
    id: acp::SessionId,
    editor: &'a Editor,
    feed: Feed,
    shown: Shown,
    /// Each is answered when the session is idle, at this position or later.
    prompts: Vec<(Seq, Reply)>,
    /// Commands that started no turn. Each is answered when the editor has been shown this position.
    commands: Vec<(Seq, Reply)>,
    asked: HashMap<CallId, (Question, AbortHandle)>,
    answers: FuturesUnordered<Abortable<LocalBoxFuture<'static, Command>>>,
    undo: Option<Proposal>,
    /// For the start of the next reply, as the protocol has no place for them between turns.
    warnings: Vec<String>,
}

impl<'a> Conversation<'a> {
    /// Serves the editor's requests, and returns when the session has closed.
    pub async fn serve(
        session: Session,
        model: Option<String>,
        editor: &'a Editor,
        mut requests: mpsc::Receiver<SessionRequest>,
    ) {
        let chosen = session.choose_model(model.as_deref()).await;
        let needs_login =
            chosen.is_err() && login::is_needed(&session.services().host, model.as_deref());
        let ended = async {
            chosen?;
            let feed = session.follow().await?;
            let conversation = Conversation {
                id: session.folder().id().to_owned().into(),
                shown: Shown::after(feed.state()),
                warnings: session.services().warnings(),
                session: session.clone(),
                editor,
                feed,
                prompts: Vec::new(),
                commands: Vec::new(),
                asked: HashMap::new(),
                answers: FuturesUnordered::new(),
                undo: None,
            };
            conversation.run(&mut requests).await
        };
        let ended = ended.await;
        requests.close();
        let closed = session.close().await;
        warn_all(session.services().memories.take_parting_warnings());
        let error = ended.as_ref().err().cloned();
        let error = error.unwrap_or_else(|| UserError::new("the session has closed"));
        while let Some(request) = requests.recv().await {
            match request {
                SessionRequest::Open { reply, .. } if needs_login => reply.require_login(&error),
                request => request.refuse(error.clone()),
            }
        }
        match (ended, closed) {
            (Ok(Some(reply)), closed) => reply.send(closed.map(|()| json!({}))),
            (_, Err(error)) => say("error", &error.with_hint()),
            (_, Ok(())) => {}
        }
    }

    /// Gives the request to close, if that is what ended it.
    async fn run(
        mut self,
        requests: &mut mpsc::Receiver<SessionRequest>,
    ) -> Result<Option<Reply>, UserError> {
        let servers = self.session.services().mcp.clone();
        servers.refresh(Vec::new()).await;
        let mut started = Box::pin(servers.started(|_| true).fuse());
        let ended = loop {
            let next = async {
                self.editor.caught_up().await;
                self.feed.next().await
            };
            let undo = OptionFuture::from(self.undo.as_mut().map(|undo| &mut undo.answer));
            tokio::select! {
                biased;
                request = requests.recv() => match request {
                    Some(SessionRequest::Close(reply)) => break Ok(Some(reply)),
                    Some(request) => self.handle(request).await,
                    None => break Ok(None),
                },
                Some(answer) = self.answers.next() => if let Ok(command) = answer {
                    // It is refused if the call has just been stopped.
                    let _ = self.session.send(command).await;
                },
                Some(is_agreed) = undo => self.settle_undo(is_agreed).await,
                records = next => match records {
                    Ok(Some(_)) => self.follow().await,
                    ended => break ended.map(|_| None),
                },
                () = &mut started => if !servers.prompts().is_empty() {
                    self.offer_commands();
                },
            }
        };
        let waiting = self.prompts.into_iter().chain(self.commands).map(|(_, reply)| reply);
        for reply in waiting.chain(self.undo.map(|undo| undo.reply)) {
            let cancelled = acp::PromptResponse::new(acp::StopReason::Cancelled);
            reply.send(ended.as_ref().map(|_| cancelled).map_err(Clone::clone));
        }
        ended
    }

    async fn handle(&mut self, request: SessionRequest) {
        if matches!(request, SessionRequest::Prompt(..) | SessionRequest::Cancel) {
            self.settle_undo(false).await;
        }
        match request {
            SessionRequest::Open { shows_history, reply } => {
                let state = self.feed.state();
                if shows_history {
                    for update in updates::history(state) {
                        self.update(update);
                    }
                }
                let services = self.session.services();
                let response = acp::NewSessionResponse::new(self.id.clone())
                    .modes(choices::modes(services))
                    .config_options(choices::all(services, state));
                reply.send(Ok(response));
                // Those that files define do not wait for the slowest server.
                self.offer_commands();
            }
            SessionRequest::Prompt(blocks, reply) => match self.submit(blocks).await {
                Ok((position, Outcome::Turn)) => self.prompts.push((position, reply)),
                Ok((position, Outcome::Said(text))) => {
                    self.update(updates::paragraph(&text));
                    self.commands.push((position, reply));
                    self.follow().await;
                }
                Ok((_, Outcome::Undo(preview))) => {
                    self.undo = Some(Proposal::put(*preview, reply, self.editor, &self.id));
                }
                Err(error) => reply.send::<()>(Err(error)),
            },
            SessionRequest::Choose { choice, value, reply } => {
                let chosen = choices::choose(&self.session, &choice, &value).await;
                if let Ok(all) = &chosen
                    && choice == choices::MODE
                {
                    let mode = acp::CurrentModeUpdate::new(value);
                    let options = acp::ConfigOptionUpdate::new(all.clone());
                    self.update(acp::SessionUpdate::CurrentModeUpdate(mode));
                    self.update(acp::SessionUpdate::ConfigOptionUpdate(options));
                }
                reply.send(chosen.map(acp::SetSessionConfigOptionResponse::new));
            }
            SessionRequest::Cancel | SessionRequest::Close(_) => {
                drop(self.session.send(Command::Cancel).await)
            }
        }
    }

    async fn submit(
        &mut self,
        blocks: Vec<acp::ContentBlock>,
    ) -> Result<(Seq, Outcome), UserError> {
        let workspace = self.session.services().host.workspace.clone();
        let message = omp_host::blocking(move || prompt::message(blocks, &workspace)).await?;
        let own = commands::parse(&message);
        let slash = if own.is_some() { SlashMeaning::Command } else { SlashMeaning::CommandOrText };
        let submission =
            self.session.ask(Submit { slash, ..Submit::new(message, Delivery::Steer) }).await?;
        let outcome = match own.filter(|_| submission == Submission::NoSuchCommand) {
            Some((name, rest)) => {
                commands::run(name, rest, &self.session, self.feed.state()).await?
            }
            None => Outcome::Turn,
        };
        for warning in std::mem::take(&mut self.warnings) {
            self.update(updates::remark("Warning", &warning));
        }
        Ok((self.session.follow().await?.state().seq, outcome))
    }

    /// Ends the `/undo` that waits for an answer, if there is one.
    async fn settle_undo(&mut self, is_agreed: bool) {
        let Some(undo) = self.undo.take() else { return };
        let (end, failures) = undo.settle(is_agreed, &self.session).await;
        self.update(acp::SessionUpdate::ToolCallUpdate(end));
        for failure in &failures {
            self.update(updates::paragraph(failure));
        }
        if is_agreed {
            let position = self.session.follow().await.map_or(0, |feed| feed.state().seq);
            self.commands.push((position, undo.reply));
            self.follow().await;
        } else {
            undo.reply.send(Ok(acp::PromptResponse::new(acp::StopReason::Cancelled)));
        }
    }

    async fn follow(&mut self) {
        self.shown.catch_up(self.feed.state()).into_iter().for_each(|update| self.update(update));
        self.ask();
        let state = self.feed.state();
        for (_, reply) in self.commands.extract_if(.., |(position, _)| *position <= state.seq) {
            reply.send(Ok(acp::PromptResponse::new(acp::StopReason::EndTurn)));
        }
        if state.is_idle() {
            // The editor has its own copy of a message that a cancelled turn never read.
            for queued in &state.queue {
                let _ = self.session.send(Command::Withdraw { message: queued.seq }).await;
            }
            for (_, reply) in self.prompts.extract_if(.., |(position, _)| *position <= state.seq) {
                reply.send(stop_reason(state).map(acp::PromptResponse::new));
            }
        }
    }

    /// Puts each new question to the editor, and withdraws those that no longer stand.
    fn ask(&mut self) {
        let state = self.feed.state();
        self.asked.retain(|id, (question, asking)| {
            let stands = state.call(*id).and_then(|call| call.question()) == Some(question);
            if !stands {
                asking.abort();
            }
            stands
        });
        for (id, call) in state.calls_under_way() {
            let Some(question) = call.question().filter(|_| !self.asked.contains_key(&id)) else {
                continue;
            };
            let response = self.editor.ask(calls::permission(&self.id, state, id, call, question));
            let answer = response.map(move |response| calls::answer(id, response.ok()));
            let (answer, asking) = abortable(answer.boxed_local());
            self.answers.push(answer);
            self.asked.insert(id, (question.clone(), asking));
        }
    }

    fn offer_commands(&self) {
        let commands = acp::AvailableCommandsUpdate::new(prompt::commands(self.session.services()));
        self.update(acp::SessionUpdate::AvailableCommandsUpdate(commands));
    }

    fn update(&self, update: acp::SessionUpdate) {
        self.editor.update(&self.id, update);
    }
}

fn stop_reason(state: &State) -> Result<acp::StopReason, UserError> {
    let stopped = |stop| state.last_reply().is_some_and(|it| it.status == ReplyStatus::Ended(stop));
    match &state.last_end {
        Some(TurnEnd::Failed { .. }) if is_filtered(state) => Ok(acp::StopReason::Refusal),
        Some(TurnEnd::Failed { error }) => Err(error.clone()),
        Some(TurnEnd::Done) if stopped(Stop::Length) => Ok(acp::StopReason::MaxTokens),
        Some(TurnEnd::Done) => Ok(acp::StopReason::EndTurn),
        Some(TurnEnd::Cancelled | TurnEnd::Crashed) | None => Ok(acp::StopReason::Cancelled),
    }
}

/// Whether the provider's filter ended a reply to the newest message.
fn is_filtered(state: &State) -> bool {
    let newest = state.entries.iter().rev().find_map(|entry| match &entry.block {
        Block::Reply(reply) => Some(reply.status == ReplyStatus::Ended(Stop::Filtered)),
        Block::Message(_) => Some(false),
        _ => None,
    });
    newest.unwrap_or_default()
}
