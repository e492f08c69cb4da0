//! `omp fork`: a new session from any point of another.

use std::io::{IsTerminal, Write, stderr, stdout};

use omp_actors::session;
use omp_engine::Seq;

use super::source::session_to_read;
use super::{CliResult, Globals, say};

/// Start a new session from any point of another, and print its id
#[derive(clap::Args)]
pub struct Fork {
    /// An id, the start of one, `last` for the newest in this folder, or a .jsonl file
    #[arg(default_value = "last")]
    session: String,
    /// Keep the events up to this one, and not all of them
    #[arg(long, value_name = "SEQ", value_parser = clap::value_parser!(u64).range(1..))]
    at: Option<Seq>,
}

impl Fork {
    pub async fn run(self, globals: Globals) -> CliResult {
        let services = globals.services()?;
        let parent = session_to_read(&services.host, &self.session)?;
        let fork = session::fork(&services, &parent, self.at)?;
        if let Some(damage) = fork.damage {
            say("warning", &format!("{damage}; the fork has the events up to {}", fork.at));
        }
        writeln!(stdout(), "{}", fork.folder.id())?;
        if stderr().is_terminal() {
            say("hint", &format!("`omp --resume {}` goes on with it", fork.folder.id()));
        }
        Ok(())
    }
}
