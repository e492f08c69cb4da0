//! One run of a program: JSON in, and its stdout back.

use std::ffi::OsString;
use std::io;

use futures_util::future::join;
use omp_host::process::{self, Command, Exit, Pipes, Receiver};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::manifests::Origin;
use super::{Launch, Programs};

const MAX_OUTPUT_MIB: usize = 8;
const CHUNK_BYTES: usize = 16 << 10;
const QUOTED_BYTES: usize = 1000;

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
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let exchange = exchange(self.command(origin, launch), &input, &mut stdout, &mut stderr);
        let fault = match omp_host::awake::timeout(launch.timeout, exchange).await {
            Ok(Ok(Some(Exit::Code(0)))) => return Ok(stdout),
            Ok(Ok(Some(exit))) => format!("failed ({exit})"),
            Ok(Ok(None)) => format!("wrote over {MAX_OUTPUT_MIB} MiB, and was stopped"),
            Ok(Err(error)) => format!("could not be started: {error}"),
            Err(_) => format!("timed out after {} s", launch.timeout.as_secs_f64()),
        };
        // Masked before it is cut, which could leave half a secret.
        let mut said = String::from_utf8_lossy(&stderr).trim().to_owned();
        self.secrets.masker().mask_in_place(&mut said);
        Err(match &said[said.ceil_char_boundary(said.len().saturating_sub(QUOTED_BYTES))..] {
            "" => fault,
            end => format!("{fault}: {end}"),
        })
    }

    fn command(&self, origin: &Origin, launch: &Launch) -> Command<'_> {
        let word = |word: &String| match word.strip_prefix("./") {
            Some(beside) => origin.path.with_file_name(beside).into(),
            None => OsString::from(word),
        };
        Command::new(word(&launch.program), &self.config.workspace)
            .args(launch.arguments.iter().map(word))
            // A `__pycache__` beside the manifest would be a change to the project, and end its trust.
            .variables([("PYTHONDONTWRITEBYTECODE", "1")])
            .without_variables(["PWD"])
            .without_variables(self.secrets.credential_variables())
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
