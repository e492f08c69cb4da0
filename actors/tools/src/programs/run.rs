//! One run of a program: JSON in, and its stdout back.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use futures_util::future::join;
use omp_host::process::{self, Command, Exit, Pipes, Receiver};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::manifests::Origin;
use super::{Launch, Programs};

const MAX_OUTPUT_MIB: usize = 8;
const CHUNK_BYTES: usize = 16 << 10;
const QUOTED_BYTES: usize = 1000;

/// How a program ended by itself.
pub struct Ended {
    pub exit: Exit,
    pub stdout: Vec<u8>,
    /// Masked.
    pub stderr: String,
}

impl Ended {
    /// Its end as a failure, which completes "it …".
    pub fn fault(&self) -> String {
        quoting(format!("failed ({})", self.exit), &self.stderr)
    }
}

impl Programs {
    /// Runs a program on `input`, and returns its stdout. An error completes "it …", and is masked. Dropping the future
    /// kills the program and all that it started.
    pub(crate) async fn run(
        &self,
        origin: &Origin,
        launch: &Launch,
        mut input: Value,
        session: &str,
    ) -> Result<Vec<u8>, String> {
        if origin.is_projects && !self.source().is_trusted() {
            return Err("was not started, as the project has changed since it was trusted (see `omp trust show`)".into());
        }
        input["session"] = json!(session);
        input["cwd"] = json!(self.config.workspace.cwd.to_string_lossy());
        input["subagent"] = self.is_subagent.into();
        let ended = self.execute(self.command(origin, launch), &input, launch).await?;
        if ended.exit == Exit::Code(0) { Ok(ended.stdout) } else { Err(ended.fault()) }
    }

    /// Runs one of Claude Code's hooks, for which every exit has a meaning. The caller sees to trust.
    pub(crate) async fn run_claudes(
        &self,
        launch: &Launch,
        input: &Value,
        project: &Path,
    ) -> Result<Ended, String> {
        let command = Command::new(&launch.program, &self.config.workspace)
            .args(&launch.arguments)
            .variables([("CLAUDE_PROJECT_DIR", project)]);
        self.execute(command, input, launch).await
    }

    async fn execute(
        &self,
        command: Command<'_>,
        input: &Value,
        launch: &Launch,
    ) -> Result<Ended, String> {
        let command = command
            // A `__pycache__` beside the manifest would be a change to the project, and end its trust.
            .variables([("PYTHONDONTWRITEBYTECODE", "1")])
            .without_variables(["PWD"])
            .without_variables(self.secrets.credential_variables());
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let exchange = exchange(command, input, &mut stdout, &mut stderr);
        let result = omp_host::awake::timeout(launch.timeout, exchange).await;
        // Masked before it is cut, which could leave half a secret.
        let mut stderr = String::from_utf8_lossy(&stderr).trim().to_owned();
        self.secrets.masker().mask_in_place(&mut stderr);
        let fault = match result {
            Ok(Ok(Some(exit))) => return Ok(Ended { exit, stdout, stderr }),
            Ok(Ok(None)) => format!("wrote over {MAX_OUTPUT_MIB} MiB, and was stopped"),
            Ok(Err(error)) => format!("could not be started: {error}"),
            Err(_) => format!("timed out after {} s", launch.timeout.as_secs_f64()),
        };
        Err(quoting(fault, &stderr))
    }

    fn command(&self, origin: &Origin, launch: &Launch) -> Command<'_> {
        let word = |word: &String| match word.strip_prefix("./") {
            Some(beside) => origin.path.with_file_name(beside).into(),
            None => OsString::from(word),
        };
        Command::new(word(&launch.program), &self.config.workspace)
            .args(launch.arguments.iter().map(word))
    }
}

fn quoting(fault: String, stderr: &str) -> String {
    match &stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(QUOTED_BYTES))..] {
        "" => fault,
        end => format!("{fault}: {end}"),
    }
}

/// `None` if the program wrote too much.
async fn exchange(
    command: Command<'_>,
    input: &Value,
    stdout: &mut Vec<u8>,
    stderr: &mut Vec<u8>,
) -> io::Result<Option<Exit>> {
    let (child, Pipes { stdin: mut writer, stdout: mut answers, stderr: mut errors }) =
        command.spawn_piped()?;
    // A program need not read its input.
    let write = async move { writer.write_all(format!("{input}\n").as_bytes()).await };
    let exit = tokio::select! {
        biased;
        exit = child.wait() => exit?,
        () = overflow(&mut answers, stdout) => return Ok(None),
        () = overflow(&mut errors, stderr) => return Ok(None),
        _ = join(write, std::future::pending::<()>()) => return Ok(None),
    };
    // What it left running may hold the pipes open for ever.
    stdout.extend(process::read_waiting(&answers));
    stderr.extend(process::read_waiting(&errors));
    child.spare();
    Ok(Some(exit))
}

/// Collects what the pipe gives, and returns only if that is too much.
async fn overflow(pipe: &mut Receiver, bytes: &mut Vec<u8>) {
    while bytes.len() <= MAX_OUTPUT_MIB << 20 {
        bytes.reserve(CHUNK_BYTES);
        if !matches!(pipe.read_buf(bytes).await, Ok(1..)) {
            std::future::pending().await
        }
    }
}
