//! `omp` with no subcommand: open a session, and hand it to a frontend.

use omp_host::Flags;
use std::io::{IsTerminal, stdin};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use omp_actors::session::settings::{MAX_COST, MAX_STEPS, MAX_TIME};
use omp_actors::session::{Opening, Options, OutputSchema, Services, Session};
use omp_engine::planning::PlanMode;
use omp_engine::request::{Configure, Submit};
use omp_engine::{ThinkingLevel, UserError};
use omp_tools::approval::settings::{MODE, SANDBOX};
use omp_tools::skills::settings::{EXTENSIONS, RULES, SKILLS};

use super::{CliResult, Globals, first_message, say, warn_all, worktree};
use crate::terminal::settings::HIDE_THINKING;
use crate::{print, rpc, terminal};

#[derive(Default, clap::Args)]
pub struct Run {
    #[arg(skip)]
    draft: String,
    #[arg(skip)]
    schema: Option<OutputSchema>,
    #[arg(skip)]
    json: Option<Rc<print::JsonMode>>,
    /// The first message. A word that starts with @ attaches that file
    #[arg(value_name = "MESSAGE")]
    words: Vec<String>,
    /// Print the final reply and exit. Piped input is added to the message
    #[arg(short, long)]
    print: bool,
    /// Run without the interactive terminal, and print in this form
    #[arg(long, value_enum, ignore_case = true)]
    mode: Option<Mode>,
    /// Send the message to a session with no terminal, print its id, and return
    #[arg(long, conflicts_with_all = ["print", "mode", "no_session"])]
    background: bool,
    /// Make the final reply JSON that fits the JSON Schema in this file
    #[arg(long, value_name = "FILE")]
    output_schema: Option<PathBuf>,
    /// Whenever the model stops, run this command, and send the model back to work until it passes
    #[arg(long, value_name = "COMMAND")]
    until: Option<String>,

    /// Resume this folder's newest session
    #[arg(short, long = "continue", group = "session", help_heading = "Session")]
    continue_last: bool,
    /// Resume a session: an id, the start of one, or `last`. Without one, choose from a list
    #[arg(short, long, value_name = "SESSION", group = "session", help_heading = "Session")]
    resume: Option<Option<String>>,
    /// Keep no record of this session
    #[arg(long, group = "session", help_heading = "Session")]
    no_session: bool,
    /// Work in a git worktree and branch of this name, or of a new one
    #[arg(long, value_name = "NAME", conflicts_with = "resume", help_heading = "Session")]
    worktree: Option<Option<String>>,
    /// Make this folder part of the workspace too. It can be repeated, and a resumed session keeps it
    #[arg(long, value_name = "FOLDER", help_heading = "Session")]
    add_dir: Vec<PathBuf>,

    /// The model: provider/id, part of a name, or @role
    #[arg(long, help_heading = "Model")]
    model: Option<String>,
    /// How much the model thinks: off, minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL", value_parser = thinking_level, help_heading = "Model")]
    thinking: Option<ThinkingLevel>,
    /// Hide the model's reasoning, and show pulsing dots instead
    #[arg(long, help_heading = "Model")]
    hide_thinking: bool,
    /// Replace omp's own system prompt with this text or file
    #[arg(long, value_name = "TEXT", help_heading = "Model")]
    system_prompt: Option<String>,
    /// Add this text or file to the system prompt
    #[arg(long, value_name = "TEXT", help_heading = "Model")]
    append_system_prompt: Option<String>,
    /// Leave out all skills
    #[arg(long, help_heading = "Model")]
    no_skills: bool,
    /// Leave out all rules
    #[arg(long, help_heading = "Model")]
    no_rules: bool,

    /// Stop a turn after this long, such as 600, 90s, 10m or 1h
    #[arg(long, value_name = "TIME", value_parser = seconds, help_heading = "Limits")]
    max_time: Option<u64>,
    /// Stop a turn once it has cost this much
    #[arg(long, value_name = "DOLLARS", value_parser = dollars, help_heading = "Limits")]
    max_cost: Option<f64>,
    /// Stop a turn after this many replies of the model
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Limits")]
    max_steps: Option<u32>,

    /// Offer the model only these tools
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Tools")]
    tools: Option<Vec<String>>,
    /// Offer the model no tools
    #[arg(long, conflicts_with = "tools", help_heading = "Tools")]
    no_tools: bool,
    /// Run no hooks, and offer no custom tools
    #[arg(long, help_heading = "Tools")]
    no_extensions: bool,
    /// What runs without asking: reads (always-ask), edits too (write), or all but catastrophes and lasting losses (yolo)
    #[arg(long, value_name = "MODE", help_heading = "Tools")]
    approval_mode: Option<String>,
    /// The same as --approval-mode yolo
    #[arg(long, alias = "auto-approve", help_heading = "Tools")]
    yolo: bool,
    /// Where commands and cells may write: only in the workspace (workspace), or anywhere (off)
    #[arg(long, value_name = "WHERE", help_heading = "Tools")]
    sandbox: Option<String>,
    /// Let the model change nothing until you accept its plan
    #[arg(long, help_heading = "Tools")]
    plan_mode: bool,
    /// End a resumed session's plan mode, accepting its plan
    #[arg(long, conflicts_with = "plan_mode", help_heading = "Tools")]
    accept_plan: bool,
    /// Trust this project's files, for this run only
    #[arg(long, help_heading = "Tools")]
    trust: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Mode {
    /// The final reply
    Text,
    /// Each event as a line of JSON, and then the result
    Json,
    /// Each event as a line of JSON, and read commands from stdin
    Rpc,
}

impl Run {
    /// As `omp --resume`, with some text waiting to be edited.
    pub(super) fn resuming(session: String, draft: String) -> Self {
        Self { resume: Some(Some(session)), draft, ..Self::default() }
    }

    pub(super) fn prints(&self) -> bool {
        self.print || self.mode.is_some() || self.background
    }

    pub(super) fn words(&self) -> &[String] {
        &self.words
    }

    pub async fn run(mut self, globals: Globals) -> CliResult {
        self.json = (self.mode == Some(Mode::Json)).then(Rc::default);
        let json = self.json.clone();
        let result = self.in_its_checkout(globals).await;
        if let Some(json) = json {
            json.finish(&result);
        }
        result
    }

    async fn in_its_checkout(mut self, globals: Globals) -> CliResult {
        self.resolve_paths(&globals)?;
        let Some(value) = self.worktree.take() else { return self.start(globals).await };
        let name = worktree::name_from(value, &mut self.words)?;
        let visit = worktree::Visit::start(&globals, name, self.continue_last).await?;
        let in_background = self.background;
        let result = self.start(globals.moved_to(visit.cwd.clone())?).await;
        visit.end(in_background && result.is_ok()).await;
        result
    }

    /// Settles what the flags' paths lead to, before a worktree or a resumed session changes the working folder.
    fn resolve_paths(&mut self, globals: &Globals) -> Result<(), UserError> {
        if let Some(file) = &self.output_schema {
            self.schema = Some(OutputSchema::read(&globals.workspace()?.resolve(file))?);
        }
        for folder in &mut self.add_dir {
            let refused = |why: String| {
                UserError::usage(format!("cannot add `{}`: {why}", folder.display()))
                    .hint("give `--add-dir` a folder that exists")
            };
            let real = globals.workspace()?.resolve(&*folder).canonicalize();
            let real = real.map_err(|error| refused(error.to_string()))?;
            if !real.is_dir() {
                return Err(refused("it is not a folder".into()));
            }
            *folder = real;
        }
        Ok(())
    }

    async fn start(self, globals: Globals) -> CliResult {
        if self.background {
            return self.in_background(&globals).await;
        }
        if !self.prints() && terminal::tty::is_present() {
            return self.in_terminal(&globals).await;
        }
        let is_rpc = self.mode == Some(Mode::Rpc);
        if is_rpc && !self.words.is_empty() {
            let hint = r#"send it on stdin, as {"type":"prompt","text":"…"}"#;
            return Err(UserError::usage("`--mode rpc` takes no message").hint(hint).into());
        }
        let (services, opening) = self.locate(&globals, self.options(is_rpc))?;
        let prompt =
            if is_rpc { None } else { Some(first_message::gather(&self.words, &services.host)?) };
        let session = Session::open(services, opening)?;
        let result = match prompt {
            Some(prompt) => self.print(&session, prompt).await,
            None => self.serve_rpc(&session).await,
        };
        let closed = session.close().await;
        warn_all(session.services().memories.take_parting_warnings());
        result.and(closed.map_err(Into::into))
    }

    async fn print(&self, session: &Session, prompt: Submit) -> CliResult {
        let printer = print::Printer::follow(session, self.json.as_deref()).await?;
        self.configure(session).await?;
        printer.run(prompt).await
    }

    async fn serve_rpc(&self, session: &Session) -> CliResult {
        self.configure(session).await?;
        rpc::run(session).await
    }

    async fn configure(&self, session: &Session) -> Result<(), UserError> {
        let configured = session.ask(self.configuration()).await;
        warn_all(session.services().warnings());
        configured.map(drop)
    }

    fn configuration(&self) -> Configure {
        let accepted = self.accept_plan.then_some(PlanMode::Accepted);
        let plan_mode = self.plan_mode.then_some(PlanMode::On).or(accepted);
        Configure {
            model: self.model.clone(),
            thinking: self.thinking,
            plan_mode,
            until: self.until.clone(),
        }
    }

    /// The session is interactive, so a question waits there until a terminal joins it.
    async fn in_background(&self, globals: &Globals) -> CliResult {
        let (services, opening) = self.locate(globals, self.options(true))?;
        let prompt = first_message::gather(&self.words, &services.host)?;
        let launcher = terminal::Launcher::new(services);
        let started = launcher.run_in_background(opening, self.configuration(), prompt).await?;
        warn_all(started.warnings);
        super::print(&started.id)
    }

    async fn in_terminal(mut self, globals: &Globals) -> CliResult {
        loop {
            let pick_session = self.resume.take_if(|name| name.is_none()).is_some();
            let (services, opening) = self.locate(globals, self.options(true))?;
            let words = std::mem::take(&mut self.words);
            let start = terminal::Start {
                prompt: Some(first_message::gather(&words, &services.host)?),
                configuration: self.configuration(),
                draft: std::mem::take(&mut self.draft),
                pick_session,
                unsaved: self.no_session,
                from_overview: false,
            };
            let launcher = terminal::Launcher::new(services);
            let link = launcher.begin(opening).await?;
            let exit = terminal::run(launcher, link, start).await?;
            let terminal::Exit::Resume(id) = exit else { return Ok(()) };
            self.resume = Some(Some(id));
            // The other session has its own model and mode.
            self.model = None;
            self.thinking = None;
            self.plan_mode = false;
            self.accept_plan = false;
            self.until = None;
        }
    }

    pub(super) fn options(&self, interactive: bool) -> Options {
        let mode = if self.yolo { Some("yolo") } else { self.approval_mode.as_deref() };
        let flags = [
            (MODE.key, mode.map(Into::into)),
            (SANDBOX.key, self.sandbox.as_deref().map(Into::into)),
            (HIDE_THINKING.key, self.hide_thinking.then(|| true.into())),
            (omp_tools::settings::UNDO.key, self.no_session.then(|| false.into())),
            (SKILLS.key, self.no_skills.then(|| false.into())),
            (RULES.key, self.no_rules.then(|| false.into())),
            (EXTENSIONS.key, self.no_extensions.then(|| false.into())),
            (MAX_TIME.key, self.max_time.map(Into::into)),
            (MAX_STEPS.key, self.max_steps.map(Into::into)),
            (MAX_COST.key, self.max_cost.map(Into::into)),
        ];
        Options {
            tools: if self.no_tools { Some(Vec::new()) } else { self.tools.clone() },
            system_prompt: self.system_prompt.clone(),
            append_system_prompt: self.append_system_prompt.clone(),
            output_schema: self.schema.clone(),
            interactive,
            in_background: self.background,
            titles: interactive && self.mode.is_none(),
            flags: Flags {
                overrides: flags
                    .into_iter()
                    .filter_map(|(key, value)| Some((key.to_owned(), value?)))
                    .collect(),
                trusted: self.trust,
                added_folders: self.add_dir.clone(),
                ..Flags::default()
            },
            ..Options::default()
        }
    }

    /// Where the session runs, once the user has said whether they trust the project there.
    fn locate(&self, globals: &Globals, options: Options) -> CliResult<(Arc<Services>, Opening)> {
        let (services, opening) = self.find(globals, options)?;
        if services.options.interactive && stdin().is_terminal() {
            crate::trust_question::ask(&services.host)?;
        }
        Ok((services, opening))
    }

    fn find(&self, globals: &Globals, options: Options) -> CliResult<(Arc<Services>, Opening)> {
        let services = globals.services_with(options.clone())?;
        let (store, cwd) = (services.host.workspace.store(), &services.host.workspace.cwd);
        let folder = match &self.resume {
            Some(Some(name)) => store.find(name, cwd)?,
            Some(None) => store.last_conversation(cwd)?,
            None if self.continue_last => store.last_conversation(cwd)?,
            // An unset variable must not pass for a check.
            None if self.until.as_ref().is_some_and(|command| command.trim().is_empty()) => {
                let error = UserError::usage("the command of `--until` is empty");
                return Err(error.hint("name one, as in `--until 'cargo test'`").into());
            }
            None if self.no_session => return Ok((services, Opening::Unsaved)),
            None => return Ok((services, Opening::New)),
        };
        let services = match globals.resuming(&folder, cwd)? {
            Some(moved) => {
                let moved = moved.services_with(options)?;
                let there = moved.host.workspace.cwd.display();
                say("note", &format!("the session goes on in its own folder, {there}"));
                moved
            }
            None => services,
        };
        Ok((services, Opening::Resume(folder)))
    }
}

fn thinking_level(text: &str) -> Result<ThinkingLevel, String> {
    text.parse().map_err(|error: UserError| error.with_hint())
}

pub(super) fn seconds(text: &str) -> Result<u64, &'static str> {
    let span =
        text.parse().or_else(|_| text.parse::<jiff::SignedDuration>().map(|span| span.as_secs()));
    span.ok()
        .and_then(|seconds: i64| seconds.try_into().ok())
        .filter(|seconds| *seconds > 0)
        .ok_or("give a second or more, as in 600, 90s, 10m or 1h")
}

pub(super) fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse::<f64>().ok();
    amount
        .filter(|dollars| dollars.is_finite() && *dollars > 0.0)
        .ok_or("give an amount above zero, as in 2.50")
}
