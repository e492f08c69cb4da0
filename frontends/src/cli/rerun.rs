//! `omp rerun`: a past turn again, on several models at once, each in a fork with a worktree of its own.

mod attempt;
mod table;

use std::io::stdout;
use std::path::PathBuf;

use attempt::{Attempt, Outcome};
use clap::builder::NonEmptyStringValueParser;
use futures_util::future::join_all;
use omp_actors::session::settings::{MAX_COST, MAX_TIME};
use omp_actors::session::{ForkSource, Options};
use omp_engine::state::Block;
use omp_engine::{Author, ErrorKind, Event, Message, Seq, State, TurnEnd, UserError};
use omp_host::Flags;
use omp_store::SessionFolder;
use omp_text::figures::count;
use omp_tools::approval::settings::{MODE, SANDBOX};
use omp_tools::worktree::random_name;
use tokio_util::sync::CancellationToken;

use super::run::{dollars, seconds};
use super::source::session_to_read;
use super::{CliResult, Globals, print, print_json, say};
use crate::interruptions::Interruptions;

const MAX_MODELS: usize = 16;

/// Run a past turn again on one or more models, each in a worktree, and compare the results
#[derive(clap::Args)]
pub struct Rerun {
    /// An id, the start of one, or `last` for the newest in this folder
    #[arg(default_value = "last")]
    session: String,
    /// Run the turn that holds this event, and not the last one
    #[arg(long, value_name = "SEQ", value_parser = clap::value_parser!(u64).range(1..))]
    at: Option<Seq>,
    /// The models, each as provider/id, part of a name, or @role. One that is named twice runs twice
    #[arg(long, required = true, num_args = 1.., value_delimiter = ',')]
    model: Vec<String>,
    /// A shell command to run in each worktree afterwards, such as the tests
    #[arg(long, value_name = "COMMAND", value_parser = NonEmptyStringValueParser::new())]
    check: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    /// Stop each turn after this long, such as 600, 90s, 10m or 1h
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    max_time: Option<u64>,
    /// Stop each turn once it has cost this much
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    max_cost: Option<f64>,
    /// What runs without asking, if not what the session allowed: always-ask, write or yolo
    #[arg(long, value_name = "MODE")]
    approval_mode: Option<String>,
    /// Where commands and cells may write: only in the worktree (workspace), or anywhere (off)
    #[arg(long, value_name = "WHERE")]
    sandbox: Option<String>,
    /// Trust this project's files, for this run only
    #[arg(long)]
    trust: bool,
}

/// The message that began a turn.
struct Prompt {
    seq: Seq,
    message: Message,
    /// The user said more while the turn ran.
    was_steered: bool,
    /// It is absent if the turn is still under way, or crashed.
    first_run: Option<Outcome>,
}

impl Rerun {
    pub async fn run(self, globals: Globals) -> CliResult {
        if self.model.len() > MAX_MODELS {
            let message = format!("a rerun takes at most {MAX_MODELS} models");
            return Err(UserError::usage(message).hint("name fewer").into());
        }
        let parent = session_to_read(&globals.host()?, &self.session)?;
        let services = globals.in_folder_of(&parent)?.services_with(self.options())?;
        let (prompt, state) = find_prompt(&parent, self.at)?;
        let mut models = Vec::new();
        for wanted in &self.model {
            models.push(services.host.providers.choose_model(Some(wanted)).await?.name());
        }
        // The files are those of the prompt's own moment, which may be long after the event before it.
        let source = ForkSource::of(&services.host.workspace, &parent, Some(prompt.seq))?;
        for note in source.notes() {
            say("note", note);
        }
        if prompt.was_steered {
            say("note", "the messages that you sent during the turn are not sent again");
        }

        let mut attempts = Vec::new();
        for (wanted, model) in self.model.iter().zip(models) {
            let name = random_name(model.rsplit('/').next().unwrap_or_default());
            let (fork, worktree) =
                source.fork(&services, &parent, Some(prompt.seq - 1), &name).await?;
            let cwd = PathBuf::from(fork.folder.meta().unwrap_or_default().cwd);
            let services = globals.clone().moved_to(cwd)?.services_with(self.options())?;
            attempts.push(Attempt { services, session: fork.folder, worktree, wanted, model });
        }
        let models = count(attempts.len(), "model");
        say("note", &format!("running the turn of event {} again on {models}", prompt.seq));
        let stop = CancellationToken::new();
        let outcomes = self.run_all(&attempts, &prompt.message, &stop).await?;

        if self.json {
            print_json(&outcomes, &mut stdout())?;
        } else {
            print(&table::render(prompt.first_run.as_ref(), &outcomes))?;
        }
        let mut hint =
            "`omp merge WORKTREE --patch` shows a result, and `omp merge WORKTREE` takes it"
                .to_owned();
        if !state.undo.since(Some(prompt.seq)).is_empty() {
            let undo = format!("omp undo {} --at {}", parent.id(), prompt.seq);
            hint += &format!("; before that, `{undo}` takes back the first run and all since");
        }
        say("hint", &hint);
        if stop.is_cancelled() {
            return Err(UserError::of(ErrorKind::Interrupted, "interrupted").into());
        }
        if !outcomes.iter().any(Outcome::is_success) {
            return Err(UserError::new("no model succeeded").into());
        }
        Ok(())
    }

    /// Runs the turns at once. The checks then run one by one, since a project's tests often share a port or a database.
    async fn run_all(
        &self,
        attempts: &[Attempt<'_>],
        message: &Message,
        stop: &CancellationToken,
    ) -> CliResult<Vec<Outcome>> {
        let mut interruptions = Interruptions::listen()?;
        let signal = stop.clone();
        actix::spawn(async move {
            interruptions.next().await;
            signal.cancel();
        });
        let mut outcomes = join_all(attempts.iter().map(|it| it.run(message, stop))).await;
        if let Some(command) = &self.check {
            for (attempt, outcome) in attempts.iter().zip(&mut outcomes) {
                outcome.check = attempt.check(command, outcome.sandbox, stop).await;
            }
        }
        Ok(outcomes)
    }

    fn options(&self) -> Options {
        let flags = [
            (MODE.key, self.approval_mode.as_deref().map(Into::into)),
            (SANDBOX.key, self.sandbox.as_deref().map(Into::into)),
            (MAX_TIME.key, self.max_time.map(Into::into)),
            (MAX_COST.key, self.max_cost.map(Into::into)),
        ];
        let given = flags.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        let flags = Flags { overrides: given.collect(), trusted: self.trust, ..Flags::default() };
        Options { flags, is_trial: true, ..Options::default() }
    }
}

/// The user's last prompt up to the event `at` or, without one, on the current branch. The session's state comes too.
fn find_prompt(session: &SessionFolder, at: Option<Seq>) -> Result<(Prompt, State), UserError> {
    let (mut state, mut prompts) = (State::default(), Vec::<Prompt>::new());
    for record in omp_replay::Playback::new(session, None) {
        let record = record?;
        let ends = matches!(&record.event, Event::TurnEnded { end } if *end != TurnEnd::Crashed);
        let ended = state.turn.as_ref().filter(|_| ends).cloned();
        state.apply(&record);
        if let Some(turn) = ended
            && let Some(prompt) = prompts.last_mut().filter(|prompt| prompt.seq == turn.seq)
        {
            prompt.first_run = Some(Outcome::of_first_run(&turn, &state));
        }
        let (seq, Some(turn)) = (state.seq, &state.turn) else { continue };
        let Some(Block::Message(message)) = state.entry(seq).map(|entry| &entry.block) else {
            continue;
        };
        if message.author != Author::User {
            continue;
        }
        if turn.seq == seq {
            prompts.push(Prompt {
                seq,
                message: message.clone(),
                was_steered: false,
                first_run: None,
            });
        } else if let Some(last) = prompts.last_mut() {
            last.was_steered = true;
        }
    }
    if let Some(at) = at.filter(|at| *at > state.seq) {
        return Err(omp_replay::no_such_event(session, at, state.seq));
    }
    let is_wanted = |it: &Prompt| at.map_or(state.is_on_branch(it.seq), |at| it.seq <= at);
    let prompt = prompts.into_iter().rfind(is_wanted).ok_or_else(|| {
        let until = at.map(|at| format!(" up to event {at}")).unwrap_or_default();
        UserError::new(format!("session {} has no turn{until}", session.id()))
            .hint("`omp replay` shows its events")
    })?;
    Ok((prompt, state))
}
