//! `omp import`: session files as sessions of this user's.

use std::io::{Write, stdout};
use std::path::PathBuf;

use omp_engine::UserError;

use super::{CliResult, Globals, say};
use crate::archive::{self, Imported};

/// Import a JSONL export, or a session of oh-my-pi or pi, and print its id
#[derive(clap::Args)]
pub struct Import {
    /// A session file, or a folder of them such as ~/.pi/agent/sessions
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Import {
    pub async fn run(self, globals: Globals) -> CliResult {
        let host = globals.host()?;
        let mut files = Vec::new();
        for path in &self.paths {
            files.extend(archive::session_files(&host.workspace.resolve(path))?);
        }
        let mut failed = 0;
        for file in &files {
            match archive::import(&host, file) {
                Ok(Imported { folder, is_new, warnings }) => {
                    for warning in warnings.iter() {
                        say("warning", warning);
                    }
                    if !is_new {
                        say("note", &format!("`{}` was imported before", file.display()));
                    }
                    writeln!(stdout(), "{}", folder.id())?;
                }
                Err(error) if files.len() == 1 => return Err(error.into()),
                Err(error) => {
                    say("error", &error.message);
                    failed += 1;
                }
            }
        }
        if failed > 0 {
            let message = format!("{failed} of {} files could not be imported", files.len());
            return Err(UserError::new(message)
                .hint("correct those files and run it again; nothing is imported twice")
                .into());
        }
        Ok(())
    }
}
