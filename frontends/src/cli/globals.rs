//! The flags that every subcommand takes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use omp_actors::{Environment, Options};
use omp_engine::UserError;
use omp_store::SessionFolder;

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
    pub(super) fn skip(arguments: &[OsString]) -> &[OsString] {
        let first = arguments.first().map(|word| word.to_string_lossy()).unwrap_or_default();
        let (flag, length) = first.split_once('=').map_or((&*first, 2), |(flag, _)| (flag, 1));
        match flag {
            "--cwd" | "--config" => Self::skip(arguments.get(length..).unwrap_or_default()),
            _ => arguments,
        }
    }

    pub fn environment(&self) -> Result<Arc<Environment>, UserError> {
        self.environment_with(Options::default())
    }

    pub fn environment_with(&self, options: Options) -> Result<Arc<Environment>, UserError> {
        let options = Options { config_files: self.config.clone(), ..options };
        let environment = Environment::load(self.cwd(), std::env::vars_os().collect(), options)?;
        super::diagnostics::start(&environment);
        Ok(Arc::new(environment))
    }

    /// The same flags, with this for `--cwd` if that was not given.
    pub fn or_in(&self, cwd: PathBuf) -> Self {
        Self { cwd: self.cwd.clone().or(Some(cwd)), ..self.clone() }
    }

    /// The same flags, with this for `--cwd`.
    pub fn within(self, cwd: PathBuf) -> Self {
        Self { cwd: Some(cwd), ..self }
    }

    /// The same flags, in the session's own folder if that still exists. Opening it anywhere else would move it.
    pub fn in_folder_of(&self, session: &SessionFolder) -> Self {
        let own = session.meta().map(|meta| PathBuf::from(meta.cwd)).filter(|cwd| cwd.is_dir());
        Self { cwd: own.or(self.cwd.clone()), ..self.clone() }
    }

    /// An environment for which no settings have been read.
    pub fn folders(&self) -> Result<Environment, UserError> {
        Environment::locate(self.cwd(), std::env::vars_os().collect(), Options::default())
    }

    fn cwd(&self) -> &Path {
        self.cwd.as_deref().unwrap_or(".".as_ref())
    }
}
