//! The flags that every subcommand takes.

use omp_host::{Host, Workspace};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use omp_actors::session::{Options, Services};
use omp_engine::UserError;
use omp_store::SessionFolder;

use crate::own_folder::{has_foreign_folder, own_folder};

#[derive(Clone, clap::Args)]
pub struct Globals {
    /// Work in this folder
    #[arg(long, global = true, value_name = "FOLDER")]
    cwd: Option<PathBuf>,
    /// Read settings from this file too, above the user's and the project's
    #[arg(long, global = true, value_name = "FILE")]
    config: Vec<PathBuf>,
}

impl Globals {
    /// The arguments from the first that is none of these flags.
    pub fn skip(arguments: &[OsString]) -> &[OsString] {
        let first = arguments.first().map(|word| word.to_string_lossy()).unwrap_or_default();
        let (flag, length) = first.split_once('=').map_or((&*first, 2), |(flag, _)| (flag, 1));
        match flag {
            "--cwd" | "--config" => Self::skip(arguments.get(length..).unwrap_or_default()),
            _ => arguments,
        }
    }

    /// Reads the settings, for a command that opens no session.
    pub fn host(&self) -> Result<Host, UserError> {
        Ok(self.services()?.host.clone())
    }

    pub fn services(&self) -> Result<Arc<Services>, UserError> {
        self.services_with(Options::default())
    }

    /// Reads the settings, and starts the debug log if one is asked for.
    pub fn services_with(&self, mut options: Options) -> Result<Arc<Services>, UserError> {
        options.flags.config_files.clone_from(&self.config);
        let services =
            Services::load(self.cwd(), std::env::vars_os().collect(), options, crate::SETTINGS)?;
        crate::diagnostics::start(&services.host);
        Ok(Arc::new(services))
    }

    /// The same flags, with this for `--cwd` if that was not given.
    pub fn or_in(&self, cwd: PathBuf) -> Self {
        Self { cwd: self.cwd.clone().or(Some(cwd)), ..self.clone() }
    }

    /// The same flags, with this for `--cwd`.
    pub fn within(self, cwd: PathBuf) -> Self {
        Self { cwd: Some(cwd), ..self }
    }

    /// As [`Self::within`], and the files of `--config` stay those that it names from here.
    pub fn moved_to(mut self, cwd: PathBuf) -> Result<Self, UserError> {
        let here = self.workspace()?;
        for file in &mut self.config {
            *file = here.resolve(&*file);
        }
        Ok(self.within(cwd))
    }

    /// The same flags, in the session's own folder if that still exists. Opening it anywhere else would move it.
    pub fn in_folder_of(&self, session: &SessionFolder) -> Result<Self, UserError> {
        // `--cwd` settles where an imported session goes on.
        if self.cwd.is_some() && has_foreign_folder(session)? {
            return Ok(self.clone());
        }
        let own = own_folder(session, &self.workspace()?.cwd)?;
        Ok(Self { cwd: own.or(self.cwd.clone()), ..self.clone() })
    }

    /// The same flags, for a resume. The conversation is about the files of its own folder, so it goes on there unless
    /// `--cwd` moves it. It returns `None` if that is where these flags lead already.
    pub fn resuming(
        &self,
        session: &SessionFolder,
        here: &Path,
    ) -> Result<Option<Self>, UserError> {
        if self.cwd.is_some() {
            return Ok(None);
        }
        Ok(own_folder(session, here)?.map(|cwd| self.clone().within(cwd)))
    }

    /// The folders alone, for a command that reads no settings.
    pub fn workspace(&self) -> Result<Workspace, UserError> {
        Workspace::locate(self.cwd(), std::env::vars_os().collect())
    }

    fn cwd(&self) -> &Path {
        self.cwd.as_deref().unwrap_or(".".as_ref())
    }
}
