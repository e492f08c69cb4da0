//! What the sessions of one run share, put together.

use omp_engine::request::SlashCommand;
use omp_tools::shell::Terminals;
use omp_tools::skills::commands;
use omp_tools::snapshots::Recorder;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use omp_engine::UserError;
use omp_host::settings::Registry;
use omp_host::{Config, Flags, Host, Variables, Workspace};
use omp_tools::language_servers::LanguageServers;
use omp_tools::tool::Warned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::subagents::{Agents, Lineage, Subagent};
use crate::mcp::Servers;
use crate::memory::Memories;

/// What the command line or an editor says about a run. A detached owner is sent it as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    /// The only tools to offer the model.
    pub tools: Option<Vec<String>>,
    pub system_prompt: Option<String>,
    pub append_system_prompt: Option<String>,
    /// What the final reply of each turn must fit.
    pub output_schema: Option<super::OutputSchema>,
    /// Somebody can answer questions.
    pub interactive: bool,
    /// The client that starts the session does not stay to watch it.
    pub in_background: bool,
    /// The user may well reject what the session does, so memory does not take it in unasked.
    pub is_trial: bool,
    /// A session without a title gets one from a small model.
    pub titles: bool,
    /// An editor's MCP servers, as entries of `mcp.json`.
    pub mcp_servers: Map<String, Value>,
    pub flags: Flags,
}

/// All that a session is opened with. The session hands each of its workers and tools the parts that it needs.
#[derive(Clone)]
pub struct Services {
    pub host: Host,
    pub options: Options,
    pub mcp: Arc<Servers>,
    pub memories: Arc<Memories>,
    /// Tools that a program which embeds omp adds after the built-in ones.
    pub extra_tools: Vec<Arc<dyn omp_tools::AnyTool>>,
    /// The editor that saves the changes to files, if there is one that can.
    pub editor_files: Option<omp_tools::files::EditorFiles>,
    pub(super) language_servers: Arc<LanguageServers>,
    pub(super) recorder: Recorder,
    pub(super) terminals: Arc<Terminals>,
    pub(super) warned: Arc<Warned>,
    pub(super) hooked: Arc<Hooked>,
    /// Empty unless the session is a subagent.
    pub(super) lineage: Lineage,
}

/// What the session's hooks examine, as the present turn found them.
#[derive(Default)]
pub(super) struct Hooked {
    pub prompts: AtomicBool,
    pub answers: AtomicBool,
}

impl Services {
    /// Reads the settings, and starts nothing.
    pub fn load(
        cwd: &Path,
        variables: Variables,
        options: Options,
        registry: Registry,
    ) -> Result<Self, UserError> {
        let workspace = Workspace::locate(cwd, variables)?;
        Ok(Self::new(Config::load(workspace, options.flags.clone(), registry)?, options))
    }

    pub fn new(config: Config, options: Options) -> Self {
        let host = Host::new(config);
        Self {
            mcp: Servers::new(host.clone(), options.mcp_servers.clone()).into(),
            memories: Memories::new(host.clone(), options.interactive).into(),
            language_servers: language_servers(&host),
            recorder: Recorder::new(host.config.clone(), options.interactive),
            extra_tools: Vec::new(),
            editor_files: None,
            terminals: Arc::default(),
            warned: Arc::default(),
            hooked: Arc::default(),
            lineage: Lineage::default(),
            host,
            options,
        }
    }

    /// The services of a new session, which has safeguards, snapshots and language servers of its own.
    pub(super) fn for_session(&self, logged_folders: &[String]) -> Self {
        let host = self.host.for_session(logged_folders);
        let language_servers = language_servers(&host);
        language_servers.look_ahead();
        let recorder = Recorder::new(host.config.clone(), self.options.interactive);
        Self { language_servers, recorder, host, hooked: Arc::default(), ..self.clone() }
    }

    /// The services of a subagent, which works in `checkout` if it has one of its own.
    pub(super) fn for_subagent(&self, subagent: Subagent, checkout: Option<Workspace>) -> Self {
        let mut below = Self { hooked: Arc::default(), ..self.clone() };
        below.options.output_schema = None;
        if let Some(checkout) = checkout {
            below.host = self.host.in_checkout(checkout);
            below.language_servers = language_servers(&below.host);
        }
        let root = below.host.workspace.root.clone();
        below.recorder = self.recorder.for_subagent(root, subagent.parent.clone(), subagent.call);
        below.lineage = self.lineage.extended(subagent);
        below
    }

    /// The commands that a prompt can name: those of files, then the MCP prompts known so far. It blocks.
    pub fn commands(&self) -> Vec<SlashCommand> {
        [commands::list(&self.host.config), self.mcp.prompts()].concat()
    }

    /// What is wrong with the user's and the project's files, short of stopping the run.
    pub fn warnings(&self) -> Vec<String> {
        let Host { config, providers, .. } = &self.host;
        let agents: Vec<_> = Agents::faults(config).iter().map(UserError::with_hint).collect();
        [config.settings().warnings(), &providers.warnings(), &agents].concat()
    }
}

fn language_servers(host: &Host) -> Arc<LanguageServers> {
    LanguageServers::new(host.config.clone(), host.secrets.clone()).into()
}
