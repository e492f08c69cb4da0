//! The `bash` tool.

use std::ffi::OsString;
use std::io;
use std::time::Duration;

use omp_engine::approval::Detail;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::AsyncReadExt;
use tokio::time::sleep;

use super::{CallContext, Tool, ToolApproval, ToolError};
use crate::Environment;
use crate::approval::judge_command;
use crate::approval::settings::PASS_KEYS;
use crate::process::{self, Child, Command, Exit, Receiver};

const DEFAULT_SECONDS: u64 = 300;
const MOST_SECONDS: u64 = 3600;
/// How long output may still come after the shell has ended, as from `> >(tee log)`.
const LINGER: Duration = Duration::from_millis(200);
const CHUNK_BYTES: usize = 64 * 1024;

/// Nobody is there to answer, whatever the user has set for their own terminal.
const UNATTENDED: [(&str, &str); 16] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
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
    // Python would hold stdout back, and so put it after stderr or lose it in a timeout.
    ("PYTHONUNBUFFERED", "1"),
];

pub struct Bash;

/// Run a command in a new bash, with no terminal and no input. Returns stdout and stderr together.
#[derive(Deserialize, JsonSchema)]
pub struct BashArgs {
    #[serde(alias = "cmd")]
    pub command: String,
    /// Seconds: 300 by default, 3600 at most.
    #[serde(default)]
    pub timeout: u64,
    /// Folder to run in.
    #[serde(default, alias = "workdir")]
    pub cwd: String,
}

impl Tool for Bash {
    const NAME: &'static str = "bash";
    type Args = BashArgs;

    fn approval(&self) -> ToolApproval<BashArgs> {
        ToolApproval::FromArguments(|args, environment| {
            judge_command(&args.command, &environment.resolve(&args.cwd), environment)
        })
    }

    fn details(&self, args: &BashArgs, _: &Environment) -> Vec<Detail> {
        let code = args.command.clone();
        let mut details =
            vec![Detail::Code { label: "Command".into(), language: "bash".into(), code }];
        if !args.cwd.is_empty() {
            details.push(Detail::Text { label: "In".into(), text: args.cwd.clone() });
        }
        details
    }

    async fn run(&self, args: BashArgs, context: &CallContext) -> Result<(), ToolError> {
        let (child, mut output) = start(&args, &context.environment)?;
        let seconds =
            if args.timeout == 0 { DEFAULT_SECONDS } else { args.timeout.min(MOST_SECONDS) };
        let ending = async {
            let ending = tokio::select! {
                biased;
                exit = child.wait() => return exit.map(Ending::Exited),
                () = context.cancel.cancelled() => Ending::Cancelled,
                () = sleep(Duration::from_secs(seconds)) => Ending::TimedOut,
            };
            child.terminate().await;
            Ok(ending)
        };
        let ending = copy_until(ending, &mut output, context)
            .await
            .map_err(|error| ToolError::new(format!("Lost track of the command: {error}.")))?;
        child.spare();
        finish_reading(output, context).await;

        let (summary, result) = match ending {
            Ending::Exited(exit @ Exit::Code(0)) => (exit.to_string(), Ok(())),
            Ending::Exited(exit) => (exit.to_string(), Err(ToolError::new(format!("[{exit}]")))),
            Ending::Cancelled => {
                let text = "[Cancelled: the command was stopped, and its output is cut short.]";
                ("cancelled".into(), Err(ToolError::cancelled(text)))
            }
            Ending::TimedOut => {
                let text = format!(
                    "[Timed out after {seconds} s: the command was stopped, and its output is cut short. Give a \
                     longer `timeout` if it needs one.]"
                );
                (format!("timed out after {seconds} s"), Err(ToolError::new(text)))
            }
        };
        context.summarize(summary).await;
        result
    }
}

enum Ending {
    Exited(Exit),
    Cancelled,
    TimedOut,
}

fn start(args: &BashArgs, environment: &Environment) -> Result<(Child, Receiver), ToolError> {
    let refused = |why: String| ToolError::new(format!("The command was not run: {why}."));
    let cwd = environment.resolve(&args.cwd);
    if args.command.trim().is_empty() {
        return Err(refused("it is empty".into()));
    }
    if args.command.contains('\0') {
        return Err(refused("it holds a NUL character".into()));
    }
    if !cwd.is_dir() {
        return Err(refused(format!("there is no folder `{}`", cwd.display())));
    }
    let spawn = || {
        // One pipe for both streams keeps them in order.
        let (output, end) = process::output_pipe()?;
        let shell = process::find_program("bash", environment).unwrap_or("/bin/sh".into());
        let command = Command::new(shell, environment)
            .args(["-c", "--", &args.command, "bash"])
            .variables(UNATTENDED)
            .without_variable("PWD")
            .cwd(cwd)
            .sandboxed();
        let is_unneeded = |name: &&OsString| {
            !environment.setting(&PASS_KEYS) && !args.command.contains(&*name.to_string_lossy())
        };
        let keys = environment.credential_variables().into_iter().filter(is_unneeded);
        let command = keys.fold(command, Command::without_variable);
        Ok((command.stdout(end.try_clone()?).stderr(end).spawn()?, output))
    };
    spawn().map_err(|error: io::Error| match error.kind() {
        io::ErrorKind::ArgumentListTooLong => {
            refused("it is too long; `write` it to a file and run that".into())
        }
        _ => refused(error.to_string()),
    })
}

async fn copy_until<T>(
    end: impl Future<Output = T>,
    output: &mut Receiver,
    context: &CallContext,
) -> T {
    let copy_then_wait = async {
        copy(output, context).await;
        std::future::pending().await
    };
    tokio::select! {
        biased;
        ended = end => ended,
        never = copy_then_wait => never,
    }
}

/// Loses nothing when it is dropped.
async fn copy(output: &mut Receiver, context: &CallContext) {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    while let Ok(1..) = output.read_buf(&mut chunk).await {
        context.print(&chunk).await;
        chunk.clear();
    }
}

/// What the command left running may hold the pipe open for ever.
async fn finish_reading(mut output: Receiver, context: &CallContext) {
    tokio::select! {
        biased;
        () = sleep(LINGER) => context.print(process::read_waiting(&output)).await,
        () = copy(&mut output, context) => return,
    }
    // Closing the pipe would kill it at its next print. The pause keeps a flood from costing omp a core.
    tokio::spawn(async move {
        let mut chunk = vec![0; CHUNK_BYTES];
        while let Ok(1..) = output.read(&mut chunk).await {
            sleep(Duration::from_millis(10)).await;
        }
    });
}
