//! Running a program that prints a credential: a `!command` of `models.yml`, or a cloud's own command-line tool.

use std::io::{self, Read, Seek};
use std::os::fd::OwnedFd;
use std::time::Duration;

use omp_engine::UserError;
use omp_engine::output::one_line;
use tokio::io::AsyncReadExt;

use crate::process::{self, Command, Exit};
use crate::providers::Providers;

/// How long the program may take, which is enough to unlock a password manager.
const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: u64 = 64 << 10;
const MAX_COMPLAINT_CHARS: usize = 300;

impl Providers {
    /// What a program prints. An error is the end of a sentence that starts with the program.
    pub(in crate::providers) async fn output_of(
        &self,
        words: &[&str],
        stderr: Option<OwnedFd>,
    ) -> Result<String, String> {
        match crate::awake::timeout(TIMEOUT, self.run(words, stderr)).await {
            Ok(Ok((Exit::Code(0), output))) if !output.is_empty() => Ok(output),
            Ok(Ok((Exit::Code(0), _))) => Err("printed nothing".to_owned()),
            Ok(Ok((exit, _))) => Err(format!("failed: {exit}")),
            Ok(Err(error)) => Err(format!("failed: {error}")),
            Err(_) => Err(format!("took over {} s", TIMEOUT.as_secs())),
        }
    }

    /// What a cloud's own tool prints. An error repeats its complaint, which says why a login has lapsed.
    pub(in crate::providers) async fn ask_tool(&self, words: &[&str]) -> Result<String, UserError> {
        let stderr = tempfile::tempfile().ok();
        let theirs = stderr.as_ref().and_then(|file| file.try_clone().ok()).map(OwnedFd::from);
        self.output_of(words, theirs).await.map_err(|what| {
            let mut complaint = String::new();
            if let Some(mut file) = stderr {
                let _ = file.rewind();
                let _ = file.take(MAX_OUTPUT_BYTES).read_to_string(&mut complaint);
            }
            let message = format!("`{}` {what}", words.join(" "));
            UserError::new(match complaint.trim() {
                "" => message,
                complaint => format!("{message}: {}", one_line(complaint, MAX_COMPLAINT_CHARS)),
            })
        })
    }

    async fn run(&self, words: &[&str], stderr: Option<OwnedFd>) -> io::Result<(Exit, String)> {
        // Not in the project, whose files could change what the program does.
        let folder = self.workspace.home.ancestors().find(|folder| folder.is_dir());
        let (ours, theirs) = process::output_pipe()?;
        let mut command = Command::new(words[0], &self.workspace)
            .args(&words[1..])
            .cwd(folder.unwrap_or(&self.workspace.home))
            .stdout(theirs);
        if let Some(stderr) = stderr {
            command = command.stderr(stderr);
        }
        let child = command.spawn()?;
        let mut output = String::new();
        ours.take(MAX_OUTPUT_BYTES).read_to_string(&mut output).await?;
        Ok((child.wait().await?, output.trim().to_owned()))
    }
}
