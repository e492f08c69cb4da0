//! `omp overview`: the live sessions of all projects, on one screen or as a table.

use std::io::stdout;

use omp_host::now;
use omp_store::LiveSession;
use omp_text::figures::cost;
use omp_text::sanitize;

use super::columns::align;
use super::{CliResult, Globals, print, print_json, say};
use crate::terminal::overview::{self, words};
use crate::terminal::{app, tty};

const MAX_DOING_CHARACTERS: usize = 80;

/// See the live sessions of all projects, and answer, steer, start or stop them
#[derive(clap::Args)]
pub struct Overview {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Overview {
    pub async fn run(self, globals: Globals) -> CliResult {
        if !self.json && tty::is_present() && !tty::is_dumb() {
            let host = globals.host()?;
            let look = app::look(&host, 0);
            overview::run(host, look, None).await?;
            return Ok(());
        }
        let sessions = globals.workspace()?.store().overview();
        if self.json {
            return Ok(print_json(&sessions, &mut stdout())?);
        }
        if sessions.is_empty() {
            say("note", "no session is live; `omp --background MESSAGE` starts one");
            return Ok(());
        }
        print(&align(&sessions.iter().map(row).collect::<Vec<_>>()).join("\n"))
    }
}

fn row(session: &LiveSession) -> Vec<String> {
    let cells = [
        session.id.clone(),
        session.status.name().to_owned(),
        words::time(session, now()),
        cost(&session.spent),
        words::changes(session),
        session.cwd.clone(),
        words::title(session).to_owned(),
        omp_engine::output::one_line(&words::doing(session), MAX_DOING_CHARACTERS),
    ];
    cells.iter().map(|cell| sanitize(cell).to_string()).collect()
}
