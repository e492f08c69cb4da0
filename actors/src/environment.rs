//! Where a session runs, and with which settings.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};

use omp_engine::UserError;
use serde_json::Value;

use crate::models;
use crate::repository::LOCATION_VARIABLES;
use crate::settings::{self, Layer, Registry, Setting, Settings};
use crate::subagents::{Agents, Subagent};
use crate::tools::names;
use crate::trust::{Status, Trust};
use crate::working_folder::WorkingFolder;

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
    pub overrides: Vec<(String, Value)>,
    /// The project is trusted for this run, whatever its files say.
    pub trusted: bool,
    /// An editor's MCP servers, as entries of `mcp.json`.
    pub mcp_servers: serde_json::Map<String, Value>,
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
    /// Present when the session is a subagent. It shares all that follows with its parent.
    pub subagent: Option<Subagent>,
    loaded: Arc<RwLock<Loaded>>,
    models: Arc<Mutex<models::Known>>,
    pub(crate) working_folder: Arc<WorkingFolder>,
    pub(crate) clients: Arc<crate::http::Clients>,
    pub(crate) trust_notice: Arc<Mutex<Option<String>>>,
    pub(crate) memory: Arc<crate::memory::Shared>,
    pub(crate) secrets: Arc<crate::secrets::Secrets>,
    /// What [`Environment::override_setting`] has set.
    pub(crate) overridden: Arc<Mutex<BTreeMap<String, Value>>>,
    pub(crate) mcp: crate::mcp::Shared,
    pub(crate) language_servers: Arc<crate::lsp::Servers>,
    pub(crate) packer: Arc<crate::undo::Packer>,
    pub(crate) session_safeguards: Arc<crate::approval::safeguards::SessionSafeguards>,
    pub(crate) warned: Arc<crate::reporter::Warned>,
    /// A subagent uses that of the session which faces the user, and not its own.
    pub(crate) recorder: crate::undo::Recorder,
    /// The rules with a `condition`, as this session's turn found them.
    pub(crate) triggers: Mutex<Arc<[crate::definitions::Trigger]>>,
}

/// What the files said when they were last read.
#[derive(Default)]
struct Loaded {
    layers: Vec<Layer>,
    settings: Arc<Settings>,
}

impl Loaded {
    fn new(layers: Vec<Layer>, trusted: bool) -> Result<Self, UserError> {
        let settings = Arc::new(Settings::resolve(Registry::ALL, &layers, trusted)?);
        Ok(Self { layers, settings })
    }
}

impl Environment {
    pub fn load(
        cwd: &Path,
        variables: BTreeMap<OsString, OsString>,
        options: Options,
    ) -> Result<Self, UserError> {
        let environment = Self::locate(cwd, variables, options)?;
        environment.reload()?;
        Ok(environment)
    }

    /// The folders alone: no file is read, so every setting has its default.
    pub fn locate(
        cwd: &Path,
        mut variables: BTreeMap<OsString, OsString>,
        options: Options,
    ) -> Result<Self, UserError> {
        variables.retain(|name, _| LOCATION_VARIABLES.iter().all(|location| name != location));
        let cwd = cwd.canonicalize().map_err(|error| {
            if cwd == Path::new(".") {
                return UserError::usage(format!("the current folder is gone or closed: {error}"))
                    .hint("`cd` to another, or name one with `--cwd`");
            }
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
        let workspace = crate::project::workspace_of(&cwd).to_owned();
        let secrets = crate::secrets::Secrets::new(&home).into();
        Ok(Self {
            home,
            working_folder: Arc::new(WorkingFolder::open(&cwd)),
            cwd,
            workspace,
            variables,
            options,
            subagent: None,
            loaded: Arc::default(),
            models: Arc::default(),
            overridden: Arc::default(),
            mcp: Default::default(),
            clients: Default::default(),
            memory: Default::default(),
            trust_notice: Arc::default(),
            language_servers: Arc::default(),
            packer: Arc::default(),
            session_safeguards: Arc::default(),
            warned: Default::default(),
            recorder: Default::default(),
            secrets,
            triggers: Mutex::default(),
        })
    }

    /// For a subagent of this environment's session. A change of settings holds for both at once.
    pub(crate) fn below(&self, subagent: Subagent) -> Self {
        Self { subagent: Some(subagent), packer: Arc::default(), ..self.shared() }
    }

    /// For a session that is no subagent. A frontend may open several with one environment, each with its own safeguards.
    pub(crate) fn for_session(&self) -> Self {
        Self { session_safeguards: Arc::default(), ..self.shared() }
    }

    fn shared(&self) -> Self {
        Self {
            home: self.home.clone(),
            cwd: self.cwd.clone(),
            workspace: self.workspace.clone(),
            variables: self.variables.clone(),
            options: self.options.clone(),
            subagent: None,
            loaded: self.loaded.clone(),
            models: self.models.clone(),
            overridden: self.overridden.clone(),
            mcp: self.mcp.clone(),
            working_folder: self.working_folder.clone(),
            clients: self.clients.clone(),
            language_servers: self.language_servers.clone(),
            trust_notice: self.trust_notice.clone(),
            memory: self.memory.clone(),
            packer: self.packer.clone(),
            session_safeguards: self.session_safeguards.clone(),
            warned: self.warned.clone(),
            recorder: Default::default(),
            secrets: self.secrets.clone(),
            triggers: Mutex::default(),
        }
    }

    /// Reads the files again. After an error, the settings are as they were.
    pub fn reload(&self) -> Result<(), UserError> {
        let mut loaded = Loaded::new(settings::read_layers(self)?, self.options.trusted)?;
        let guarded = loaded.settings.guarded();
        let is_granted = || {
            Trust::with_settings(self, guarded).is_ok_and(|trust| trust.status() == Status::Trusted)
        };
        if !self.options.trusted && !guarded.is_empty() && is_granted() {
            loaded = Loaded::new(loaded.layers, true)?;
        }
        self.replace(loaded);
        self.known_models().forget_files();
        self.secrets.look_again();
        Ok(())
    }

    pub(crate) fn known_models(&self) -> MutexGuard<'_, models::Known> {
        self.models.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn loaded(&self) -> RwLockReadGuard<'_, Loaded> {
        self.loaded.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn replace(&self, loaded: Loaded) {
        *self.loaded.write().unwrap_or_else(PoisonError::into_inner) = loaded;
    }

    /// What is wrong with the files, short of stopping the run.
    pub fn warnings(&self) -> Vec<String> {
        let agents: Vec<_> = Agents::faults(self).iter().map(UserError::with_hint).collect();
        [self.settings().warnings(), &self.model_warnings(), &agents].concat()
    }

    /// Writes to the user's file, and reloads. The value may be text as a person types it, such as `"8"`.
    pub fn save_setting(&self, key: &str, value: impl Into<Value>) -> Result<(), UserError> {
        let key = Registry::ALL.require(key)?;
        let value = accept(&key, &value.into())?;
        settings::save(&settings::user_file(&self.home), &key, Some(&value))?;
        self.reload()
    }

    /// Sets a key for this environment alone, above every file and flag. Nothing is saved.
    pub fn override_setting(&self, key: &str, value: impl Into<Value>) -> Result<(), UserError> {
        let key = Registry::ALL.require(key)?;
        let value = accept(&key, &value.into())?;
        self.overridden.lock().unwrap_or_else(PoisonError::into_inner).insert(key.name(), value);
        self.reload()
    }

    /// Takes a key out of the user's file, and reloads.
    pub fn reset_setting(&self, key: &str) -> Result<(), UserError> {
        settings::save(&settings::user_file(&self.home), &Registry::ALL.require(key)?, None)?;
        self.reload()
    }

    /// The folders that may hold a project's own files: the workspace's root, then the working folder.
    pub(crate) fn project_folders(&self) -> impl DoubleEndedIterator<Item = &PathBuf> {
        [&self.workspace].into_iter().chain((self.cwd != self.workspace).then_some(&self.cwd))
    }

    /// Run in the home folder, the project's `.omp` is the user's own.
    pub(crate) fn is_home(&self, folder: &Path) -> bool {
        folder.canonicalize().is_ok_and(|real| self.home.canonicalize().is_ok_and(|it| it == real))
    }

    pub fn store(&self) -> omp_store::Store {
        omp_store::Store::new(self.home.join("sessions"))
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
        self.loaded().settings.clone()
    }

    pub fn setting<T: serde::de::DeserializeOwned>(&self, setting: &Setting<T>) -> T {
        self.settings().get(setting)
    }

    /// A path as a person or a model writes it: absolute, under `~` or `memory://root`, or relative to the working
    /// folder.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        if let Ok(rest) = path.as_ref().strip_prefix("memory://root") {
            return self
                .memory_folder(&crate::project::Project::of(&self.workspace).id())
                .join(rest);
        }
        let typed = match (path.as_ref().strip_prefix("~"), self.variable("HOME")) {
            (Ok(rest), Some(home)) => Path::new(home).join(rest),
            _ => self.cwd.join(&path),
        };
        if names::has_lookalikes(path.as_ref()) { names::as_spelt(&typed) } else { typed }
    }
}

fn accept(key: &settings::Key, value: &Value) -> Result<Value, UserError> {
    key.accept(value).map_err(|reason| {
        UserError::usage(format!("bad value for `{}`: {reason}", key.name()))
            .hint("`omp config list` describes each setting")
    })
}
