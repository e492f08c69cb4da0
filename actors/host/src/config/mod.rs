//! The settings in force, which the user can change while omp runs, and the trust that they depend on.

mod safeguards;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use omp_engine::UserError;
use parking_lot::Mutex;
pub use safeguards::{MODE, SANDBOX};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Workspace;
use crate::other_agents::{self, Part};
use crate::settings::{self, Key, Registry, Setting, Settings};
use crate::trust::{Status, Trust, installed};

/// What the command line says about settings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Flags {
    /// More settings files, above the user's and the project's.
    #[serde(skip)]
    pub config_files: Vec<PathBuf>,
    /// Flags that stand for settings, by dotted key. They rank above every file.
    pub overrides: Vec<(String, Value)>,
    /// The project is trusted for this run, whatever its files say.
    pub trusted: bool,
    /// More folders of the workspace, as real paths.
    #[serde(default)]
    pub added_folders: Vec<PathBuf>,
}

/// A workspace's settings and trust. Its clones see a change at once.
#[derive(Clone)]
pub struct Config {
    pub workspace: Arc<Workspace>,
    pub flags: Arc<Flags>,
    /// Every setting that the program has.
    pub registry: Registry,
    loaded: Arc<Mutex<Loaded>>,
    /// The safeguards of one session, which its subagents share. It is empty outside a session.
    session: Arc<Mutex<Option<safeguards::Adopted>>>,
    /// In a copy of the workspace, the configuration of the original, since trust goes by path.
    original: Option<Arc<Self>>,
}

/// What the files said when they were last read.
#[derive(Default)]
struct Loaded {
    settings: Arc<Settings>,
    /// How often the files have been read.
    revision: u64,
    /// How often the user has saved the sandbox's setting.
    sandbox_saves: u64,
    /// What [`Config::set_override`] has set.
    overrides: Map<String, Value>,
    /// What [`Config::trust_notice`] found last time.
    trust_notice: Option<String>,
}

impl Config {
    /// Reads the settings files.
    pub fn load(workspace: Workspace, flags: Flags, registry: Registry) -> Result<Self, UserError> {
        let workspace = workspace.with_added(&flags.added_folders);
        let config = Self { flags: flags.into(), registry, ..Self::with_defaults(workspace) };
        config.reload()?;
        Ok(config)
    }

    /// A configuration that reads no file, so every setting has its default.
    pub fn with_defaults(workspace: Workspace) -> Self {
        Self {
            workspace: workspace.into(),
            flags: Arc::default(),
            registry: Registry(&[]),
            loaded: Arc::default(),
            session: Arc::default(),
            original: None,
        }
    }

    /// The same settings for a new session, which has safeguards of its own. It keeps the added folders that its log
    /// names, unless this run names others.
    pub(crate) fn for_session(&self, logged_folders: &[String]) -> Self {
        let mut config = Self { session: Arc::default(), ..self.clone() };
        if self.flags.added_folders.is_empty() && !logged_folders.is_empty() {
            // A link that has taken a folder's place leads somewhere that the user never added.
            let is_intact = |it: &PathBuf| it.canonicalize().is_ok_and(|real| real == *it);
            let kept: Vec<_> = logged_folders.iter().map(PathBuf::from).filter(is_intact).collect();
            config.workspace = Workspace::clone(&self.workspace).with_added(&kept).into();
        }
        config
    }

    /// The same settings, safeguards and trust in a copy of the workspace.
    pub(crate) fn in_checkout(&self, workspace: Workspace) -> Self {
        let original = Some(self.original().clone().into());
        Self { workspace: workspace.into(), original, ..self.clone() }
    }

    /// The configuration of the workspace that this one is a copy of, or else this one.
    pub fn original(&self) -> &Self {
        self.original.as_deref().unwrap_or(self)
    }

    /// A setting's present value.
    pub fn get<T: DeserializeOwned>(&self, setting: &Setting<T>) -> T {
        self.settings().get(setting)
    }

    /// All the present values, with where each came from.
    pub fn settings(&self) -> Arc<Settings> {
        self.loaded.lock().settings.clone()
    }

    /// A number that rises at each reload, so that a cache can tell when to read its own files again.
    pub(crate) fn revision(&self) -> u64 {
        self.loaded.lock().revision
    }

    /// Reads the files again. After an error, the settings are as they were.
    pub fn reload(&self) -> Result<(), UserError> {
        let Flags { config_files, overrides, trusted, .. } = &*self.flags;
        let mut flags: Map<_, _> = overrides.iter().cloned().collect();
        flags.extend(self.loaded.lock().overrides.clone());
        let layers = settings::read_layers(self.registry, &self.workspace, config_files, flags)?;
        let mut settings = Settings::resolve(self.registry, &layers, *trusted)?;
        let is_granted = || {
            Trust::of(&self.workspace, settings.guarded())
                .is_ok_and(|trust| trust.status() == Status::Trusted)
        };
        if !trusted && !settings.guarded().is_empty() && is_granted() {
            settings = Settings::resolve(self.registry, &layers, true)?;
        }
        let mut loaded = self.loaded.lock();
        loaded.settings = settings.into();
        loaded.revision += 1;
        Ok(())
    }

    /// Writes a key to the user's file, and reloads. The value may be text as a person types it, such as `"8"`.
    pub fn save(&self, key: &str, value: impl Into<Value>) -> Result<(), UserError> {
        let key = self.registry.require(key)?;
        let value = accept(&key, &value.into())?;
        self.write(&key, Some(&value))
    }

    /// Takes a key out of the user's file, and reloads.
    pub fn reset(&self, key: &str) -> Result<(), UserError> {
        self.write(&self.registry.require(key)?, None)
    }

    fn write(&self, key: &settings::Key, value: Option<&Value>) -> Result<(), UserError> {
        settings::save(&settings::user_file(&self.workspace.home), key, value)?;
        if key.name() == safeguards::SANDBOX.key { self.reload_sandbox() } else { self.reload() }
    }

    /// As [`Self::reload`], once the user has saved the sandbox's own setting, which alone may lift a session's sandbox.
    pub fn reload_sandbox(&self) -> Result<(), UserError> {
        self.reload()?;
        self.loaded.lock().sandbox_saves += 1;
        Ok(())
    }

    /// Sets a key for this run alone, above every file and flag. Nothing is saved.
    pub fn set_override(&self, key: &str, value: impl Into<Value>) -> Result<(), UserError> {
        let key = self.registry.require(key)?;
        let value = accept(&key, &value.into())?;
        self.loaded.lock().overrides.insert(key.name(), value);
        self.reload()
    }

    /// What the project asks for as its files stand now, and what the user has said to that.
    pub fn trust(&self) -> Result<Trust, UserError> {
        Trust::of(&self.original().workspace, self.settings().guarded())
    }

    /// As [`Self::trust`], and also the folders of packages that came with the project, which takes git to find out.
    pub fn trust_with_packages(&self) -> Result<Trust, UserError> {
        Trust::with_packages(&self.workspace, self.settings().guarded())
    }

    /// The workspace whose files of Claude Code and Codex count, unless the settings turn those off.
    pub fn other_agents(&self) -> Option<&Workspace> {
        self.get(&other_agents::ENABLED).then(|| &*self.original().workspace)
    }

    /// What the user has said to a part of another agent's file.
    pub fn trust_in(&self, part: &Part) -> Trust {
        Trust::of_part(&self.original().workspace, part)
    }

    /// What the user has said to each part of the other agents' files.
    pub fn trust_in_parts(&self) -> Vec<Trust> {
        let parts = self.other_agents().map(other_agents::parts).unwrap_or_default();
        parts.iter().map(|part| self.trust_in(part)).collect()
    }

    /// Whether a part of another agent's file counts.
    pub fn trusts(&self, part: &Part) -> bool {
        self.flags.trusted || part.is_managed() || self.trust_in(part).status() == Status::Trusted
    }

    /// Whether programs in this folder of packages may start: the user made it, or has trusted it.
    pub fn trusts_packages(&self, folder: &Path) -> bool {
        self.flags.trusted
            || installed::claim(&self.workspace, folder)
                .is_none_or(|claim| Trust::has_answered_yes(&self.original().workspace, &claim))
    }

    /// Whether the project's programs may start. It reads them afresh, so ask just before starting one.
    pub fn is_trusted(&self) -> bool {
        self.flags.trusted || self.trust().is_ok_and(|trust| trust.status() == Status::Trusted)
    }

    /// Keeps the user's answer to these very claims, whatever the files have become since, and reloads.
    pub fn answer_trust(&self, trust: &Trust, trusted: bool) -> Result<(), UserError> {
        trust.answer(trusted)?;
        self.reload()
    }

    /// Whether the user trusted this project's hooks, and has not been asked since the project changed.
    pub fn has_lapsed_hooks(&self) -> bool {
        Trust::once_covered_hooks(&self.original().workspace)
            && self.trust().map_or(true, |trust| trust.status() == Status::Changed)
    }

    /// What to tell the user if some of the project's programs are left out for want of trust, unless they were told
    /// last time.
    pub fn trust_notice(&self) -> Option<String> {
        if self.flags.trusted {
            return None;
        }
        let notice = self.trust().map_or_else(|error| Some(error.with_hint()), |it| it.left_out());
        let before = std::mem::replace(&mut self.loaded.lock().trust_notice, notice.clone());
        notice.filter(|notice| before.as_ref() != Some(notice))
    }
}

fn accept(key: &Key, value: &Value) -> Result<Value, UserError> {
    key.accept(value).map_err(|reason| {
        UserError::usage(format!("bad value for `{}`: {reason}", key.name()))
            .hint("`omp config list` describes each setting")
    })
}
