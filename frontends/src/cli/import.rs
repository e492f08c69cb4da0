//! `omp import`: session files as sessions of this user's.

use std::io::{IsTerminal, Write, stderr, stdout};
use std::path::PathBuf;

use omp_engine::UserError;
use omp_engine::output::counted;
use omp_replay::import::Change;

use super::{CliResult, Globals, say, warn_all};
use crate::archive::{self, Agent, Imported, Run, SessionFile};

/// Import the history of Claude Code, Codex or pi, or a JSONL export, and print each session's id
#[derive(clap::Args)]
pub struct Import {
    /// A session file, or a folder with such files at any depth
    #[arg(required_unless_present = "from", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Import all the sessions of this agent
    #[arg(long, value_name = "AGENT", ignore_case = true, value_delimiter = ',')]
    from: Vec<Agent>,
}

/// How many files have come to what.
#[derive(Default)]
struct Tally {
    done: usize,
    created: u64,
    continued: u64,
    unchanged: u64,
    failed: u64,
}

impl Import {
    pub async fn run(self, globals: Globals) -> CliResult {
        let host = globals.host()?;
        let mut files = Vec::new();
        for agent in &self.from {
            files.extend(agent.session_files(&host)?);
        }
        for path in &self.paths {
            files.extend(archive::session_files(&host.workspace.resolve(path))?);
        }
        omp_store::return_large_buffers();
        let (run, mut tally) = (Run::default(), Tally::default());
        let is_single = matches!(files[..], [SessionFile { is_named: true, .. }]);
        let shows_progress = !is_single && stderr().is_terminal();
        let import = |file: &SessionFile| run.import(&host, file);
        omp_replay::in_order(&files, import, |file, imported| -> CliResult {
            if shows_progress {
                write!(stderr(), "\r\x1b[K")?;
            }
            match imported {
                Err(error) if is_single => return Err(error.into()),
                imported => tally.report(file, imported)?,
            }
            if shows_progress && tally.done < files.len() {
                write!(stderr(), "Importing: {} of {} files", tally.done, files.len())?;
            }
            Ok(())
        })?;
        let Tally { created, continued, unchanged, failed, .. } = tally;
        if !is_single {
            let new = counted(created, "session", "sessions");
            say("note", &format!("{new} imported, {continued} continued, {unchanged} unchanged"));
        }
        if failed > 0 {
            let message = format!("{failed} of {} files could not be imported", files.len());
            return Err(UserError::new(message)
                .hint("see to those files and run it again; nothing is imported twice")
                .into());
        }
        if created + continued + unchanged == 0 {
            return Err(UserError::new("none of the files is a session")
                .hint("`omp import --from claude`, `codex` or `pi` finds that agent's sessions")
                .into());
        }
        Ok(())
    }
}

impl Tally {
    fn report(&mut self, file: &SessionFile, imported: Result<Imported, UserError>) -> CliResult {
        let name = file.path.display();
        self.done += 1;
        match imported {
            Ok(Imported::Session { id, change, warnings }) => {
                warn_all(warnings);
                match change {
                    Change::Created => self.created += 1,
                    Change::Continued => self.continued += 1,
                    Change::Unchanged => self.unchanged += 1,
                }
                if file.is_named && change == Change::Unchanged {
                    say("note", &format!("`{name}` was imported before"));
                }
                writeln!(stdout(), "{id}")?;
            }
            Ok(Imported::Subagent) => {}
            Ok(Imported::NoSession) => say("note", &format!("`{name}` holds no session")),
            Err(error) => {
                say("error", &error.with_hint());
                self.failed += 1;
            }
        }
        Ok(())
    }
}
