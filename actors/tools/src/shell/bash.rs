//! The `bash` tool.

use futures_util::future::OptionFuture;
use omp_engine::approval::ToolApprovalDecision;
use omp_engine::state::receipt::Verdict;
use omp_engine::{Caller, Report, ToolKind};
use std::cell::RefCell;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use omp_engine::approval::shell::{Commands, GIT_READER_SETTINGS};
use omp_engine::approval::{Detail, Policy, ToolTier, judge_code};
use omp_engine::jobs::{JobEnd, JobId};
use omp_host::process::{self, Command, Exit};
use omp_host::{Config, Workspace};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::attended::{Attended, Offer, Terminals};
use super::checks::{checks_in, only_checks};
use super::jobs::{Jobs, Live, NewJob};
use super::running::{Ending, Running};
use super::typing::{self, Keyboard};
use super::unanswered::{TELLING_BYTES, WANTED_INPUT, asks_unseen, wanted_input};
use crate::Reach;
use crate::approval::settings::PASS_KEYS;
use crate::approval::{Machine, judge_command};
use crate::tool::arguments::timeout_in_seconds;
use crate::{CallContext, Tool, ToolError};

const DEFAULT_SECONDS: u64 = 300;
/// How much of the end of an output is read for its colours.
const COLORED_BYTES: usize = 64 << 10;
/// How much of a job's last output goes with the news of its end.
const NEWS_BYTES: usize = 2000;

/// The variables that keep programs from paging and prompting. Nobody is there to answer, whatever the user has set for
/// their own terminal. No other is set, as a project's tests may depend on any.
const UNATTENDED: [(&str, &str); 13] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
];

/// The variable that brings the shell its command. Among its arguments, `pgrep -f` would find the pattern in the shell.
const COMMAND_VARIABLE: &str = "_0";
const RUN_COMMAND: &str = r#"_1=$_0; unset _0; eval " $_1""#;

/// The `bash` tool.
pub struct Bash {
    pub config: Config,
    pub jobs: Arc<Jobs>,
    pub terminals: Arc<Terminals>,
}

/// Run a command in a new shell, with no input. `background` makes it a job; so does `terminal`, and then `job` types
/// `command` to it.
#[derive(Deserialize, JsonSchema)]
pub struct BashArgs {
    pub command: String,
    /// Seconds, default 300
    #[serde(default)]
    pub timeout: u64,
    #[serde(default)]
    pub cwd: String,
    #[serde(default)]
    pub background: bool,
    #[serde(default)]
    pub terminal: bool,
    #[serde(default)]
    pub job: JobId,
    /// The width of the terminal in which the user typed the command, who wants its colours. The model is not offered it.
    #[serde(default)]
    #[schemars(skip)]
    pub columns: Option<u16>,
}

impl Tool for Bash {
    const NAME: &'static str = "bash";
    const KIND: ToolKind = ToolKind::Shell;
    const SUBJECT: &'static [&'static str] = &["{command}"];
    const ALIASES: &'static [&'static str] = &["shell", "shell_command", "exec_command"];
    const ARGUMENT_ALIASES: &'static [(&'static str, &'static str)] = &[
        ("cmd", "command"),
        ("workdir", "cwd"),
        ("tty", "terminal"),
        ("async", "background"),
        ("run_in_background", "background"),
    ];
    // A `description` is a caption for people, who are shown the command itself.
    const UNLISTED: &'static [&'static str] = &["cwd", "columns", "description"];
    type Args = BashArgs;

    fn understand(&self, fields: &mut Map<String, Value>) {
        timeout_in_seconds(fields);
        // Codex gives a program and its arguments as a list.
        if let Some(command) = fields.get_mut("command")
            && let Ok(words) = Vec::<&str>::deserialize(&*command)
            && let Ok(line) = shlex::try_join(words)
        {
            *command = line.into();
        }
        // Hooks, rules and the gate all judge what is typed in the folder where its job began.
        let id = fields
            .get("job")
            .and_then(|it| it.as_u64().or_else(|| it.as_str()?.trim().parse().ok()));
        let folder = id.and_then(|id| Some(self.jobs.get(id)?.keyboard.get()?.cwd.clone()));
        match folder {
            Some(folder) if folder == self.config.workspace.cwd => _ = fields.shift_remove("cwd"),
            Some(folder) => _ = fields.insert("cwd".into(), folder.to_string_lossy().into()),
            None => {}
        }
    }

    fn decide(&self, args: &BashArgs) -> ToolApprovalDecision {
        let cwd = self.config.workspace.resolve(&args.cwd);
        let mut decision = judge_command(&args.command, &cwd, &self.config);
        if args.job == 0 {
            return decision;
        }
        // A shell or an interpreter may be what reads it, so it can be as bad as a command or a cell. Any program may, so
        // it is never known to be safe.
        let as_code = judge_code(&args.command, &cwd, &Machine::new(&self.config));
        decision.destroys.extend(as_code.destroys);
        decision.losses.extend(as_code.losses);
        let policy = decision.policy.filter(|policy| *policy != Policy::Allow);
        ToolApprovalDecision { tier: ToolTier::Exec, policy, ..decision }
    }

    fn commands(&self, args: &BashArgs) -> Commands {
        if args.is_interactive() {
            return Commands::default();
        }
        let cwd = self.config.workspace.resolve(&args.cwd);
        crate::approval::commands(&args.command, &cwd, &self.config)
    }

    fn reach(&self, args: &BashArgs) -> Reach {
        let cwd = self.config.workspace.resolve(&args.cwd);
        if args.is_interactive() {
            Reach::Workspace
        } else if crate::approval::only_reads(&args.command, &cwd, &self.config) {
            Reach::Files(Vec::new())
        } else if only_checks(&args.command) {
            Reach::Checks
        } else {
            Reach::Workspace
        }
    }

    fn details(&self, args: &BashArgs) -> Vec<Detail> {
        let code = args.command.clone();
        let mut details =
            vec![Detail::Code { label: "Command".into(), language: "bash".into(), code }];
        if !args.cwd.is_empty() {
            details.push(Detail::Text { label: "In".into(), text: args.cwd.clone() });
        }
        if args.job != 0 {
            let job =
                self.jobs.get(args.job).and_then(|job| Some(job.keyboard.get()?.command.clone()));
            let text = format!("job {}: {}", args.job, job.unwrap_or_default());
            details.push(Detail::Text { label: "Typed to".into(), text });
        } else if args.terminal {
            details.push(Detail::Text { label: "As".into(), text: "a job with a terminal".into() });
        } else if args.background {
            details.push(Detail::Text { label: "As".into(), text: "a background job".into() });
        }
        details
    }

    async fn run(&self, args: BashArgs, context: &CallContext) -> Result<(), ToolError> {
        if args.job != 0 {
            return typing::type_to(&self.jobs, args.job, &args.command, args.timeout, context)
                .await;
        }
        if args.background || args.terminal {
            return self.start_job(args, context).await;
        }
        let caller = context.state.call(context.call).map(|call| call.caller);
        let is_users = matches!(caller, Some(Caller::User { .. }));
        let offer = is_users.then(|| self.terminals.claim(&args.command)).flatten();
        let (mut running, input) = start(&args, context, offer)?;
        let attended = if let Input::User(attended) = input { Some(attended) } else { None };
        let seconds = if args.timeout == 0 { DEFAULT_SECONDS } else { args.timeout };
        let kept_bytes = if args.columns.is_some() { COLORED_BYTES } else { TELLING_BYTES };
        let last_printed = RefCell::new(Vec::new());
        let print = async |bytes: &[u8]| {
            let kept = attended.as_ref().map(|attended| attended.receive(bytes));
            let bytes = kept.as_deref().unwrap_or(bytes);
            {
                let mut last = last_printed.borrow_mut();
                last.extend_from_slice(bytes);
                let excess = last.len().saturating_sub(kept_bytes);
                last.drain(..excess);
            }
            context.print(bytes).await;
            OptionFuture::from(attended.as_ref().map(Attended::show)).await;
        };
        let wants_keyboard = OptionFuture::from(attended.as_ref().map(Attended::wants_keyboard));
        let ending = tokio::select! {
            biased;
            ending = running.follow(&context.cancel, Some(Duration::from_secs(seconds)), &print) => ending,
            Some(attended) = wants_keyboard => attended.hand_over(&mut running, &context.cancel, &print).await,
            () = self.jobs.detached(context.call) => {
                report_checks(&args, Verdict::Background, context).await;
                let job = NewJob { title: args.command, is_detached: true, news_bytes: NEWS_BYTES };
                let work = async move |job: &Live| watch(running, None, job).await;
                return self.jobs.adopt(job, context, work).await;
            }
        };
        let ending = ending.map_err(|error| format!("Lost track of the command: {error}."))?;
        running.finish(&print).await;
        OptionFuture::from(attended.as_ref().map(Attended::show)).await;
        let last_printed = last_printed.take();
        if args.columns.is_some() {
            context.note_colors(&last_printed);
        }
        if let Ending::Exited(exit) = ending
            && caller == Some(Caller::Model)
            && let has_succeeded = exit == Exit::Code(0)
            && (wanted_input(&last_printed, has_succeeded)
                || asks_unseen(&args.command, &context.workspace.resolve(&args.cwd), has_succeeded))
        {
            context.start_line();
            context.print(WANTED_INPUT).await;
        }
        context.summarize(ending.to_string()).await;
        let verdict = match ending {
            Ending::Exited(Exit::Code(0)) => Verdict::Passed,
            Ending::Exited(_) => Verdict::Failed,
            Ending::Cancelled | Ending::TimedOut(_) => Verdict::Stopped,
        };
        report_checks(&args, verdict, context).await;
        match ending {
            Ending::Exited(Exit::Code(0)) => {
                context.note_clean_exit();
                Ok(())
            }
            Ending::Exited(exit) => Err(ToolError::new(format!("[{exit}]")).shown_as("")),
            Ending::Cancelled => Err(ToolError::cancelled(
                "[Cancelled: the command was stopped, and its output is cut short.]",
            ).shown_as("")),
            Ending::TimedOut(_) => Err(ToolError::new(format!(
                "[Timed out after {seconds} s: the command was stopped, and its output is cut short. Give a \
                 longer `timeout` if it needs one.]"
            )).shown_as("")),
        }
    }
}

impl BashArgs {
    /// Whether more decides what it does than the command's own text.
    fn is_interactive(&self) -> bool {
        self.terminal || self.job != 0
    }
}

impl Bash {
    async fn start_job(&self, args: BashArgs, context: &CallContext) -> Result<(), ToolError> {
        self.jobs.check_room()?;
        let (running, input) = start(&args, context, None)?;
        let limit = (args.timeout > 0).then(|| Duration::from_secs(args.timeout));
        report_checks(&args, Verdict::Background, context).await;
        let job = NewJob { title: args.command, is_detached: false, news_bytes: NEWS_BYTES };
        let work = async move |job: &Live| {
            if let Input::Model(keyboard) = input {
                let _ = job.keyboard.set(keyboard);
            }
            watch(running, limit, job).await
        };
        self.jobs.adopt(job, context, work).await?;
        if args.terminal { typing::first_answer(&self.jobs, context).await } else { Ok(()) }
    }
}

/// Who can type to a command.
enum Input {
    Nobody,
    User(Attended),
    Model(Keyboard),
}

/// Follows a command that has become a job to its end.
async fn watch(mut running: Running, limit: Option<Duration>, job: &Live) -> JobEnd {
    let print = async |bytes: &[u8]| {
        job.print(bytes);
        tokio::task::consume_budget().await;
    };
    let ending = running.follow(&job.stop, limit, &print).await;
    running.finish(&print).await;
    match ending {
        Ok(Ending::Cancelled) => JobEnd::Stopped,
        Ok(ending) => JobEnd::Finished { status: ending.to_string() },
        Err(error) => JobEnd::Finished { status: format!("omp lost track of it ({error})") },
    }
}

/// Tells the session of the checks in a command, for the turn's receipt.
async fn report_checks(args: &BashArgs, verdict: Verdict, context: &CallContext) {
    let workspace = &context.workspace;
    let checks = checks_in(&args.command, &workspace.resolve(&args.cwd), &workspace.cwd, verdict);
    let report = |check| context.reporter.report(Report::Checked { call: context.call, check });
    for check in checks.early {
        report(check).await;
    }
    if !checks.last.is_empty() && verdict != Verdict::Background {
        // What the command changed before these must not look like a change after them.
        context.end_changes().await;
    }
    for check in checks.last {
        report(check).await;
    }
}

/// The folder that a command goes to before all else, if it names that without regard to where it starts.
fn folder_entered(command: &str, workspace: &Workspace) -> Option<PathBuf> {
    let first = command.trim_start().split(['\n', ';']).next()?.split("&&").next()?;
    let [program, folder] = <[String; 2]>::try_from(shlex::split(first)?).ok()?;
    (program == "cd" && folder.starts_with(['/', '~'])).then(|| workspace.resolve(folder))
}

/// The variables that keep git from writing its index, fetching, and starting a hook or a file monitor, if the gate has
/// let the command through as one that only reads.
fn reader_variables(context: &CallContext) -> Vec<(String, String)> {
    let grant = context.state.call(context.call).and_then(|call| call.grant.as_ref());
    if grant.is_none_or(|grant| grant.tier > ToolTier::Read) {
        return Vec::new();
    }
    let settings = GIT_READER_SETTINGS.map(|(key, value)| format!("'{key}={value}'")).join(" ");
    let variables = [
        ("GIT_CONFIG_PARAMETERS", settings.as_str()),
        ("GIT_OPTIONAL_LOCKS", "0"),
        ("GIT_ALLOW_PROTOCOL", "none"),
    ];
    variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

fn start(
    args: &BashArgs,
    context: &CallContext,
    offer: Option<Offer>,
) -> Result<(Running, Input), ToolError> {
    let CallContext { workspace, config, secrets, .. } = context;
    let refused = |why: String| ToolError::new(format!("The command was not run: {why}."));
    let mut cwd = workspace.resolve(&args.cwd);
    // In any other folder, the command would act on files that the gate has not judged.
    if !cwd.is_dir()
        && let Some(entered) = folder_entered(&args.command, workspace)
    {
        cwd = entered;
    }
    if args.command.trim().is_empty() {
        return Err(refused("it is empty".into()));
    }
    if args.command.contains('\0') {
        return Err(refused("it holds a NUL character".into()));
    }
    if !cwd.is_dir() {
        return Err(refused(format!("there is no folder `{}`", cwd.display())));
    }
    secrets.learn_from_files_named(&args.command, &cwd);
    let spawn = || {
        let bash = super::Shell::find(workspace).bash;
        let command = Command::new(bash.clone().unwrap_or("/bin/sh".into()), workspace)
            .variables(reader_variables(context))
            .without_variables(["PWD"])
            .cwd(&cwd)
            .sandboxed(config.safeguards().sandbox);
        let is_unneeded = |name: &&OsString| {
            !config.get(&PASS_KEYS) && !args.command.contains(&*name.to_string_lossy())
        };
        let keys = secrets.credential_variables().into_iter().filter(is_unneeded);
        let command = command.without_variables(keys);
        if let Some((offer, bash)) = offer.zip(bash) {
            return offer
                .start(command, &bash)
                .map(|(running, attended)| (running, Input::User(attended)));
        }
        let command = command.variables(UNATTENDED).variables([(COMMAND_VARIABLE, &args.command)]);
        if args.terminal {
            let (running, keyboard) = Keyboard::start(command, RUN_COMMAND, &args.command, cwd)?;
            return Ok((running, Input::Model(keyboard)));
        }
        // One pipe for both streams keeps them in order.
        let terminal = args.columns.and_then(|columns| process::output_terminal(columns).ok());
        let (output, end) = terminal.map_or_else(process::output_pipe, Ok)?;
        let command =
            command.args(["-c", RUN_COMMAND, "bash"]).stdout(end.try_clone()?).stderr(end);
        Ok((Running { child: command.spawn()?, output }, Input::Nobody))
    };
    spawn().map_err(|error: io::Error| match error.kind() {
        io::ErrorKind::ArgumentListTooLong => {
            refused("it is too long; `write` it to a file and run that".into())
        }
        _ => refused(error.to_string()),
    })
}
