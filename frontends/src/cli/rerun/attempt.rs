//! One model's part in a rerun.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use omp_actors::session::{Opening, Services, Session};
use omp_engine::approval::Sandbox;
use omp_engine::output::duration;
use omp_engine::request::Configure;
use omp_engine::state::receipt::FileStat;
use omp_engine::state::{Spent, Turn};
use omp_engine::{Command, Delivery, Event, Message, Severity, State, TurnEnd, UserError};
use omp_host::files::disk;
use omp_host::process::{self, Exit};
use omp_store::SessionFolder;
use omp_tools::worktree::Worktree;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::output::say;

const MAX_CHECK_TIME: Duration = Duration::from_secs(1800);
const MAX_CHECK_BYTES: u64 = 1 << 20;
const MAX_CHECK_LINES: usize = 10;

/// A fork that is ready to run the turn.
pub struct Attempt<'a> {
    pub services: Arc<Services>,
    pub session: SessionFolder,
    pub worktree: Worktree,
    /// The model as the user named it, which may include a thinking level.
    pub wanted: &'a str,
    /// The model as `provider/id`.
    pub model: String,
}

/// What came of an attempt. It is a row of `--json`.
#[derive(Serialize)]
pub struct Outcome {
    pub model: String,
    pub session: String,
    pub worktree: String,
    pub folder: PathBuf,
    pub end: TurnEnd,
    /// The calls that needed an approval, which nobody was there to give.
    pub unapproved_calls: usize,
    pub reply: String,
    pub changes: Vec<FileStat>,
    pub duration_ms: u64,
    pub spent: Spent,
    pub check: Option<Check>,
    /// The sandbox that the turn ran in, which holds for the check too.
    #[serde(skip)]
    pub sandbox: Sandbox,
}

/// The result of `--check`.
#[derive(Serialize)]
pub struct Check {
    pub passed: bool,
    /// Absent if the command did not end by itself.
    pub exit_code: Option<i32>,
    /// The last lines that it printed, or why it did not end.
    pub output: String,
}

impl Outcome {
    /// What came of the turn's first run, from the session's state as that has just ended.
    pub fn of_first_run(turn: &Turn, state: &State) -> Self {
        let model = state.model.as_ref().map(|model| model.name()).unwrap_or_default();
        Self {
            model,
            session: state.id.clone(),
            worktree: "(the first run)".into(),
            folder: state.cwd.clone().into(),
            end: state.last_end.clone().unwrap_or(TurnEnd::Cancelled),
            unapproved_calls: 0,
            reply: String::new(),
            changes: state.receipt().map(|receipt| receipt.files).unwrap_or_default(),
            duration_ms: state.updated_at.saturating_sub(turn.started_at),
            spent: turn.spent,
            check: None,
            sandbox: state.safeguards.sandbox,
        }
    }

    /// Whether the turn came to its end, and the check passed if there is one.
    pub fn is_success(&self) -> bool {
        self.end == TurnEnd::Done && self.check.as_ref().is_none_or(|check| check.passed)
    }
}

impl Attempt<'_> {
    /// Runs the turn. A failure is an outcome like any other, so that the other models go on.
    pub async fn run(&self, message: &Message, stop: &CancellationToken) -> Outcome {
        let mut outcome = Outcome {
            model: self.model.clone(),
            session: self.session.id().to_owned(),
            worktree: self.worktree.name.clone(),
            folder: self.worktree.root.clone(),
            end: TurnEnd::Cancelled,
            unapproved_calls: 0,
            reply: String::new(),
            changes: Vec::new(),
            duration_ms: 0,
            spent: Spent::default(),
            check: None,
            sandbox: Sandbox::Workspace,
        };
        let turn = async {
            let opening = Opening::Resume(self.session.clone());
            let session = Session::open(self.services.clone(), opening)?;
            let followed = self.follow(&session, message, stop, &mut outcome).await;
            followed.and(session.close().await)
        };
        let ran = turn.await;
        let changes = async { self.worktree.work().await?.changes().await };
        let read = changes.await.map(|changes| outcome.changes = changes);
        let unread = |error| UserError::new(format!("cannot read its changes: {error}"));
        if let Err(error) = ran.and(read.map_err(unread)) {
            outcome.end = TurnEnd::Failed { error };
        }
        say("note", &format!("{} ended after {}", self.model, duration(outcome.duration_ms)));
        outcome
    }

    async fn follow(
        &self,
        session: &Session,
        message: &Message,
        stop: &CancellationToken,
        outcome: &mut Outcome,
    ) -> Result<(), UserError> {
        session.ask(Configure { model: Some(self.wanted.into()), ..Configure::default() }).await?;
        let mut feed = session.follow().await?;
        let (turns, started, mut is_stopped) = (feed.state().turns, Instant::now(), false);
        session
            .send(Command::Prompt { message: message.clone(), delivery: Delivery::Steer })
            .await?;
        while feed.state().turns == turns || !feed.state().is_idle() {
            let records = tokio::select! {
                records = feed.next() => records?.ok_or_else(|| UserError::new("its session closed"))?,
                () = stop.cancelled(), if !is_stopped => {
                    is_stopped = true;
                    session.send(Command::Cancel).await?;
                    continue;
                }
            };
            for record in records.iter() {
                match &record.event {
                    Event::CallFinished { outcome: omp_engine::Outcome::Unapproved, .. } => {
                        outcome.unapproved_calls += 1;
                    }
                    Event::Noticed { severity: Severity::Warning | Severity::Error, text } => {
                        say("warning", &format!("{}: {text}", self.model));
                    }
                    _ => {}
                }
            }
        }
        let state = feed.state();
        outcome.duration_ms = started.elapsed().as_millis() as u64;
        outcome.end = state.last_end.clone().unwrap_or(TurnEnd::Cancelled);
        let this_turn = state.ledger.recent_turns.iter().filter(|(turn, _)| *turn > turns);
        outcome.spent = this_turn.map(|(_, spent)| *spent).sum();
        outcome.sandbox = state.safeguards.sandbox;
        if outcome.end == TurnEnd::Done {
            outcome.reply = state.last_reply().map(|reply| reply.text()).unwrap_or_default();
        }
        Ok(())
    }

    /// Runs the user's check, unless it is stopped. What it changes is taken out again, so that a merge brings only the
    /// model's work.
    pub async fn check(
        &self,
        command: &str,
        sandbox: Sandbox,
        stop: &CancellationToken,
    ) -> Option<Check> {
        let work = self.worktree.work().await;
        let check = stop.run_until_cancelled(self.run_check(command, sandbox)).await;
        if let Err(error) = async { work?.restore().await }.await {
            say(
                "warning",
                &format!("`{}` keeps what the check changed: {error}", self.worktree.name),
            );
        }
        check
    }

    /// A check runs what the model wrote, so it is confined as the model's commands were.
    async fn run_check(&self, command: &str, sandbox: Sandbox) -> Check {
        let host = &self.services.host;
        let run = async {
            let output = tempfile::tempfile()?;
            let shell = process::find_program("bash", &host.workspace).unwrap_or("/bin/sh".into());
            let keys = host.secrets.credential_variables().into_iter();
            let child = process::Command::new(shell, &host.workspace)
                .args(["-c", "--", command])
                .without_variables(keys.filter(|name| !command.contains(&*name.to_string_lossy())))
                .without_variables(["PWD"])
                .sandboxed(sandbox)
                .stdout(output.try_clone()?)
                .stderr(output.try_clone()?)
                .spawn()?;
            let exit =
                tokio::time::timeout(MAX_CHECK_TIME, child.wait()).await.map_err(|_| {
                    io::Error::other(format!(
                        "it ran for {} minutes",
                        MAX_CHECK_TIME.as_secs() / 60
                    ))
                })??;
            drop(child);
            io::Result::Ok((exit, disk::read_end(output, MAX_CHECK_BYTES)?.1))
        };
        match run.await {
            Ok((exit, printed)) => {
                let printed = host.secrets.masker().mask(&printed).into_owned();
                let lines: Vec<_> = printed.lines().collect();
                let output = lines[lines.len().saturating_sub(MAX_CHECK_LINES)..].join("\n");
                let exit_code = if let Exit::Code(code) = exit { Some(code) } else { None };
                Check { passed: exit_code == Some(0), exit_code, output }
            }
            Err(error) => Check { passed: false, exit_code: None, output: error.to_string() },
        }
    }
}
