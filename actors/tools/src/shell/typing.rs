//! Jobs that have a terminal, which the model types to: a REPL, a debugger, a question.
//!
//! Invariant: what is typed is a `bash` call, so hooks and the gate see it. It is whole lines of plain text, or one of two
//! keys, so no editing key can make it something else than what they saw.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use omp_engine::jobs::{Job, JobId};
use omp_host::awake;
use omp_host::process::{Command, Receiver, Sender};
use rustix::termios::{self, LocalModes, OptionalActions, OutputModes, Winsize};
use tokio::io::AsyncWriteExt;
use tokio::sync::{Mutex, watch};

use super::attended::open_pseudo_terminal;
use super::job::last_of;
use super::jobs::{Jobs, Live, MAX_JOB_OUTPUT_BYTES};
use super::running::Running;
use crate::tool::artifact;
use crate::{CallContext, ToolError};

/// How long an answer is waited for, unless the call says.
const DEFAULT_SECONDS: u64 = 10;
/// A program that has printed, and then is silent for this long, is taken to wait for input.
const QUIET: Duration = Duration::from_millis(400);
/// A terminal drops the rest of a longer line.
const MAX_LINE_BYTES: usize = 1000;

/// The input of a job's terminal.
pub struct Keyboard {
    keys: Mutex<Sender>,
    pub command: String,
    /// Where the job started.
    pub cwd: PathBuf,
}

impl Keyboard {
    /// Starts a `shell` that runs `script` in a terminal of its own. `command` is what that comes to.
    pub fn start(
        shell: Command,
        script: &str,
        command: &str,
        cwd: PathBuf,
    ) -> io::Result<(Running, Self)> {
        let (ours, theirs, device) = open_pseudo_terminal()?;
        termios::tcsetwinsize(
            &theirs,
            Winsize { ws_col: 200, ws_row: 50, ws_xpixel: 0, ws_ypixel: 0 },
        )?;
        let mut modes = termios::tcgetattr(&theirs)?;
        // The model knows what it has typed.
        modes.local_modes -= LocalModes::ECHO;
        modes.output_modes -= OutputModes::ONLCR;
        termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
        // Opening the device makes it the controlling terminal. It is dumb, as its output is read as lines.
        let child = shell
            .args(["-c", &format!(": <>{device}; {script}"), "bash"])
            .variables([("TERM", "dumb")])
            .stdin(theirs.try_clone()?)
            .stdout(theirs.try_clone()?)
            .stderr(theirs)
            .spawn()?;
        let keys = Sender::from_owned_fd_unchecked(ours.try_clone()?)?.into();
        let running = Running { child, output: Receiver::from_owned_fd_unchecked(ours)? };
        Ok((running, Self { keys, command: command.into(), cwd }))
    }
}

/// Prints what the job that this call has started says at first, and how to answer.
pub async fn first_answer(jobs: &Jobs, context: &CallContext) -> Result<(), ToolError> {
    let state = context.reporter.state().await;
    let Some(id) = state.jobs.iter().find(|job| job.call == context.call).map(|job| job.id) else {
        return Ok(());
    };
    context
        .print(format!("\n[Type to it with `job`: {id}. `^C` and `^D` are those keys.]\n"))
        .await;
    match jobs.get(id) {
        Some(live) => {
            let mut printed = live.printed.subscribe();
            let so_far = live.unread(MAX_JOB_OUTPUT_BYTES);
            if !so_far.is_empty() {
                printed.mark_changed();
            }
            context.print_verbatim(&so_far);
            answer(&live, printed, DEFAULT_SECONDS, context).await;
        }
        None => context.print_verbatim(
            &last_of(&artifact::path(&context.session, id), id).unwrap_or_default(),
        ),
    }
    conclude(id, context).await
}

/// Types `text` and Enter to a job, and prints its answer.
pub async fn type_to(
    jobs: &Jobs,
    id: JobId,
    text: &str,
    seconds: u64,
    context: &CallContext,
) -> Result<(), ToolError> {
    let refused = |why: &str| ToolError::new(format!("Nothing was typed: {why}."));
    let live = jobs.get(id).ok_or_else(|| refused(&format!("no job {id} is running")))?;
    let keyboard =
        live.keyboard.get().ok_or_else(|| refused("the job was started without `terminal`"))?;
    let keys = keys_for(text).map_err(|why| refused(&why))?;
    context.secrets.learn_from_files_named(text, &keyboard.cwd);
    let seconds = if seconds == 0 { DEFAULT_SECONDS } else { seconds };
    let printed = live.printed.subscribe();
    let typed = async { keyboard.keys.lock().await.write_all(keys.as_bytes()).await };
    let typed = context
        .cancel
        .run_until_cancelled(tokio::time::timeout(Duration::from_secs(seconds), typed));
    if !matches!(typed.await.ok_or_else(ToolError::stopped)?, Ok(Ok(()))) {
        return Err(ToolError::new("The job did not take all of the input."));
    }
    answer(&live, printed, seconds, context).await;
    conclude(id, context).await
}

fn keys_for(text: &str) -> Result<String, String> {
    match text.strip_suffix('\n').unwrap_or(text) {
        "^C" | "\x03" => Ok("\x03".into()),
        "^D" | "\x04" => Ok("\x04".into()),
        text if text.contains(|c: char| c.is_control() && c != '\n') => Err(
            "it has a tab or another control character; only `^C` and `^D` can be sent, each alone"
                .into(),
        ),
        text if text.lines().any(|line| line.len() > MAX_LINE_BYTES) => {
            Err(format!("a terminal takes at most {MAX_LINE_BYTES} bytes in a line"))
        }
        text => Ok(format!("{text}\n")),
    }
}

/// Prints the job's new output once it has printed and fallen silent, has ended, or the time is over.
async fn answer(
    live: &Live,
    mut printed: watch::Receiver<()>,
    seconds: u64,
    context: &CallContext,
) {
    let silent = async {
        let _ = printed.changed().await;
        while tokio::time::timeout(QUIET, printed.changed()).await.is_ok() {}
    };
    let waited =
        awake::timeout(Duration::from_secs(seconds), live.ended.run_until_cancelled(silent));
    context.cancel.run_until_cancelled(waited).await;
    context.print_verbatim(&live.unread(MAX_JOB_OUTPUT_BYTES));
}

async fn conclude(id: JobId, context: &CallContext) -> Result<(), ToolError> {
    let state = context.reporter.state().await;
    let status = state.job(id).map_or("over", Job::status);
    context.conclude(&format!("[Job {id}: {status}]"), status).await;
    if context.cancel.is_cancelled() { Err(ToolError::cancelled("")) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_editing_key_is_typed() {
        assert_eq!(["y", "y\n", "^C"].map(|it| keys_for(it).unwrap()), ["y\n", "y\n", "\x03"]);
        assert!(["ls\x15rm a", "a\x7fb", "rm a\t", "a\rb"].iter().all(|it| keys_for(it).is_err()));
    }
}
