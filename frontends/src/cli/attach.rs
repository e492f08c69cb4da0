//! `omp attach`: the terminal frontend, on a session that another process owns.

use omp_host::Workspace;
use std::path::PathBuf;

use omp_engine::UserError;
use omp_store::SessionFolder;

use super::run::Run;
use super::{CliResult, Globals};
use crate::terminal::link::Role;
use crate::terminal::{self, Exit, Launcher, Link, Start};

/// Join a live session from another terminal
#[derive(clap::Args)]
pub struct Attach {
    /// An id or the start of one. Without it, the newest live session of this folder, or else the only one
    session: Option<String>,
    /// Only watch: send nothing and answer nothing
    #[arg(long)]
    watch: bool,
}

impl Attach {
    pub async fn run(self, globals: Globals) -> CliResult {
        let here = globals.workspace()?;
        let folder = match &self.session {
            Some(name) => here.store().find(name, &here.cwd)?,
            None => live_session(&here)?,
        };
        if !terminal::tty::is_present() {
            let hint = format!("`omp replay {} --follow` prints what happens", folder.id());
            return Err(UserError::usage("`omp attach` needs a terminal").hint(hint).into());
        }
        let link =
            Link::attach(folder, if self.watch { Role::Watcher } else { Role::Guest }).await?;
        // Paths in the draft are about the session's files.
        let cwd = Some(PathBuf::from(&link.state.cwd)).filter(|cwd| cwd.is_dir());
        let services =
            globals.or_in(cwd.unwrap_or(here.cwd)).services_with(Run::default().options(true))?;
        match terminal::run(Launcher::new(services), link, Start::default()).await? {
            Exit::Quit | Exit::Leave => Ok(()),
            Exit::Resume(id) => Run::resuming(id, String::new()).run(globals).await,
        }
    }
}

fn live_session(here: &Workspace) -> Result<SessionFolder, UserError> {
    let mut live = here.store().try_list()?;
    live.retain(|listing| listing.live && listing.meta.parent.is_none());
    match (live.iter().find(|listing| listing.meta.is_in(&here.cwd)), live.as_slice()) {
        (Some(listing), _) | (None, [listing]) => Ok(here.store().folder(&listing.id)),
        (None, []) => Err(UserError::new("no session is live").hint(
            "a session is live from its first prompt until omp exits; `omp --continue` resumes the last one",
        )),
        (None, _) => Err(UserError::new(format!(
            "{} sessions are live, and none in this folder",
            live.len()
        ))
        .hint("name one: `omp sessions --all` lists them")),
    }
}
