//! Where a session runs, and with which settings.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use omp_engine::UserError;

use crate::settings::{Setting, Settings};

/// What the command line says about a run, apart from settings.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The only tools to offer the model.
    pub tools: Option<Vec<String>>,
    pub system_prompt: Option<String>,
    pub append_system_prompt: Option<String>,
    /// Somebody can answer questions.
    pub interactive: bool,
    /// More settings files, above the user's and the project's.
    pub config_files: Vec<PathBuf>,
    /// Flags that stand for settings, by dotted key. They rank above every file.
    pub overrides: Vec<(String, serde_json::Value)>,
}

pub struct Environment {
    /// `~/.omp`, or `OMP_HOME`.
    pub home: PathBuf,
    /// A real path.
    pub cwd: PathBuf,
    /// The root of the repository that holds `cwd` or, outside one, `cwd`.
    pub workspace: PathBuf,
    pub variables: BTreeMap<OsString, OsString>,
    pub options: Options,
    settings: RwLock<Arc<Settings>>,
}

impl Environment {
    pub fn load(
        cwd: &Path,
        variables: BTreeMap<OsString, OsString>,
        options: Options,
    ) -> Result<Self, UserError> {
        let cwd = cwd.canonicalize().map_err(|error| {
            UserError::usage(format!("cannot work in `{}`: {error}", cwd.display()))
                .hint("name a folder that exists")
        })?;
        let path = |name: &str| {
            variables.get(OsStr::new(name)).filter(|value| !value.is_empty()).map(|to| cwd.join(to))
        };
        let home =
            path("OMP_HOME").or_else(|| Some(path("HOME")?.join(".omp"))).ok_or_else(|| {
                UserError::new("HOME is not set, so omp has nowhere to keep sessions")
                    .hint("set HOME or OMP_HOME")
            })?;
        let workspace =
            cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&cwd).to_owned();
        Ok(Self { home, cwd, workspace, variables, options, settings: RwLock::default() })
    }

    /// A variable that is set, and not blank.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables
            .get(OsStr::new(name))?
            .to_str()
            .map(str::trim)
            .filter(|value| !value.is_empty())
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn setting<T: serde::de::DeserializeOwned>(&self, setting: &Setting<T>) -> T {
        self.settings().get(setting)
    }

    /// A path as a person or a model writes it: absolute, under `~`, or relative to the working folder.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        match (path.as_ref().strip_prefix("~"), self.variable("HOME")) {
            (Ok(rest), Some(home)) => Path::new(home).join(rest),
            _ => self.cwd.join(path),
        }
    }
}
