//! The one way into a session, for a frontend in this process and for a connection alike.

use std::sync::Arc;

use actix::Addr;
use omp_engine::request::{
    AskAside, AwaitRebuild, Configure, Fork, Leave, ListedModel, ManageMemory, ModelRole,
    RebuildMemory, RebuildProgress, ReconnectMcp, Request, RequestResult, RunInTerminal,
    SlashMeaning, Submission, Submit,
};
use omp_engine::rules::Policy;
use omp_engine::{Command, ErrorKind, Message, State, UserError};
use omp_host::blocking;
use omp_host::providers::settings::{CYCLE_ORDER, THINKING_LEVEL};
use omp_store::SessionFolder;
use omp_tools::{attach, mcp, permissions, skills};
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;

use super::actor::{Decide, Follow, SessionActor};
use super::mailbox::Inspect;
use super::presence::Presence;
use super::{Feed, Services, fork, gone};
use crate::memory::{self, Scope};

/// Carries out a session's requests. What takes time happens here, beside the actor, which only decides and appends.
#[derive(Clone)]
pub struct Handle {
    pub address: Addr<SessionActor>,
    pub services: Arc<Services>,
    pub folder: SessionFolder,
    /// An undo holds it throughout, so that no command starts work in files that are half put back.
    pub command_lock: Arc<Mutex<()>>,
    pub rebuild_progress: watch::Sender<Option<RebuildProgress>>,
    pub presence: Arc<Presence>,
}

impl Handle {
    /// Carries out a request, and returns the `result` of its response. `cancelled` ends a prompt's wait for an MCP
    /// server.
    pub async fn request(
        &self,
        request: Request,
        cancelled: &CancellationToken,
    ) -> Result<Value, UserError> {
        use RequestResult as R;
        let Services { host, mcp, memories, .. } = &*self.services;
        let result = match request {
            Request::Command(command) => self.send(command).await.map(|()| R::Command)?,
            Request::Submit(submit) => R::Submit(self.submit(submit, cancelled).await?),
            Request::Configure(wanted) => R::Configure(self.configure(wanted).await?),
            Request::RunInTerminal(RunInTerminal { command, shared, terminal }) => {
                let arguments = json!({ "command": command, "columns": terminal.columns });
                self.services.terminals.offer(command, terminal).await?;
                let run = Command::Run { name: "bash".into(), arguments, shared };
                self.send(run).await.map(R::RunInTerminal)?
            }
            Request::AskAside(AskAside { question }) => {
                R::AskAside(self.ask_aside(&question).await?)
            }
            Request::Reload(_) => self.reload().map(R::Reload)?,
            Request::AdoptSandbox(_) => host.config.reload_sandbox().map(R::AdoptSandbox)?,
            Request::Leave(Leave { stop }) => R::Leave(self.leave(stop).await?),
            Request::Stop(_) => R::Stop(self.stop().await?),
            Request::PreviewUndo(wanted) => R::PreviewUndo(self.preview_undo(wanted).await?),
            Request::Undo(undo) => R::Undo(self.undo(undo).await?),
            Request::GetDiff(wanted) => R::GetDiff(self.diff(wanted).await?),
            Request::Revert(revert) => R::Revert(self.revert(revert).await?),
            Request::Fork(Fork { at }) => {
                let (services, parent) = (self.services.clone(), self.folder.clone());
                let fork = blocking(move || fork(&services, &parent, at)).await?;
                R::Fork(fork.folder.id().to_owned())
            }
            Request::ListWarnings(_) => R::ListWarnings(self.services.warnings()),
            Request::ListCommands(_) => {
                let services = self.services.clone();
                R::ListCommands(blocking(move || services.commands()).await)
            }
            Request::ListModels(_) => {
                host.providers.discover_models().await?;
                let models = host.providers.available_models()?;
                R::ListModels(models.into_iter().map(ListedModel::from).collect())
            }
            Request::ListRoles(_) => R::ListRoles(self.roles()),
            Request::GetCompactionThreshold(_) => {
                let (policy, state) = (self.services.compaction(), self.state().await?);
                let threshold = policy.automatic.then(|| policy.threshold(&state));
                R::GetCompactionThreshold(threshold)
            }
            Request::GetUsage(wanted) => {
                R::GetUsage(self.services.bill(&self.state().await?, &wanted.models)?.into())
            }
            Request::StartMcp(_) => R::StartMcp(self.start_mcp().await),
            Request::ListMcp(_) => {
                mcp.refresh(Vec::new()).await;
                R::ListMcp(mcp.status())
            }
            Request::ReconnectMcp(ReconnectMcp { name }) => {
                mcp.reconnect(name).await?;
                R::ReconnectMcp(mcp.status())
            }
            Request::ManageMemory(ManageMemory { action }) => {
                let (scope, state) = (Scope::of(memories), self.state().await?);
                R::ManageMemory(memory::commands::perform(action, &scope, Some(state)).await?)
            }
            Request::PreviewRebuild(_) => {
                R::PreviewRebuild(memory::commands::needed_consent(&Scope::of(memories)).await?)
            }
            Request::RebuildMemory(RebuildMemory { consented }) => {
                R::RebuildMemory(self.rebuild_memory(consented).await?)
            }
            Request::AwaitRebuild(AwaitRebuild { seen }) => {
                let mut progress = self.rebuild_progress.subscribe();
                let next = progress.wait_for(|now| now.is_none() || *now != seen).await;
                R::AwaitRebuild(next.ok().and_then(|now| *now))
            }
        };
        Ok(json!(result))
    }

    /// Has the rules decide on a command, once no undo is under way.
    pub async fn send(&self, mut command: Command) -> Result<(), UserError> {
        if let Command::Prompt { message, .. } = &mut command {
            attach::check_images(message).await?;
        }
        let _no_undo = self.command_lock.lock().await;
        self.address.send(Decide(command)).await.map_err(gone)?
    }

    pub async fn follow(&self) -> Result<Feed, UserError> {
        self.address.send(Follow).await.map_err(gone)?
    }

    pub async fn state(&self) -> Result<State, UserError> {
        self.address.send(Inspect).await.map_err(gone)
    }

    /// Expands a prompt and sends it. This is the one place where that happens.
    async fn submit(
        &self,
        submit: Submit,
        cancelled: &CancellationToken,
    ) -> Result<Submission, UserError> {
        let Submit { mut message, delivery, slash, mentions, suffix } = submit;
        let typed = message.text.clone();
        if slash != SlashMeaning::Text {
            match self.expand_command(&typed, cancelled).await? {
                Some(expanded) => message = expanded.with_files_of(message),
                None if slash == SlashMeaning::Command => return Ok(Submission::NoSuchCommand),
                None => {}
            }
        }
        if mentions && typed.contains('@') {
            let workspace = self.services.host.workspace.clone();
            let attach =
                move || attach::mentioned(&mut message, &typed, &workspace).map(|()| message);
            message = blocking(attach).await?;
        }
        permissions::check_attachments(&message, &self.services.host.config)?;
        if !suffix.trim().is_empty() {
            let is_alone = message.text.trim().is_empty();
            message.text = if is_alone { suffix } else { format!("{}\n\n{suffix}", message.text) };
        }
        self.send(Command::Prompt { message, delivery }).await?;
        Ok(Submission::Sent)
    }

    /// The message that a file's command, a skill or an MCP server's prompt stands for.
    async fn expand_command(
        &self,
        typed: &str,
        cancelled: &CancellationToken,
    ) -> Result<Option<Message>, UserError> {
        if !typed.starts_with('/') {
            return Ok(None);
        }
        let (text, config) = (typed.to_owned(), self.services.host.config.clone());
        if let Some(message) = blocking(move || skills::commands::expand(&text, &config)).await? {
            return Ok(Some(message));
        }
        tokio::select! {
            biased;
            expanded = self.services.mcp.expand(typed) => expanded,
            () = cancelled.cancelled() => {
                let message = "the prompt was cancelled while it waited for its MCP server";
                Err(UserError::of(ErrorKind::Interrupted, message))
            }
        }
    }

    /// Sets the model, the thinking level and plan mode. The last two are set even if there is no model, since the user
    /// may choose one next.
    async fn configure(&self, wanted: Configure) -> Result<String, UserError> {
        let model = self.choose_model(wanted.model.as_deref()).await;
        let thinking = wanted.thinking.map(|level| Command::SetThinking { level });
        let plan_mode = wanted.plan_mode.map(|mode| Command::SetPlanMode { mode });
        let until = wanted.until.map(|command| Command::SetUntil { command });
        for command in thinking.into_iter().chain(plan_mode).chain(until) {
            if let Err(error) = self.send(command).await {
                return model.and(Err(error));
            }
        }
        model
    }

    /// Selects the model that `wanted` names or, without it, the session's own, else the default one, with the thinking
    /// level that comes with it. Returns its name.
    pub async fn choose_model(&self, wanted: Option<&str>) -> Result<String, UserError> {
        let (state, host) = (self.state().await?, &self.services.host);
        // Another agent may have used a provider for which omp has no key.
        let is_set_up = |name: &str| {
            let model = host.providers.find_model(name);
            let provider = model.and_then(|model| host.providers.provider(&model.provider));
            provider.is_ok_and(|provider| provider.is_set_up())
        };
        let is_usable = |name: &String| !state.has_foreign_model || is_set_up(name);
        let own = state.model.as_ref().map(|model| model.name()).filter(is_usable);
        let name = host.providers.choose_model(wanted.or(own.as_deref())).await?.name();
        self.send(Command::SetModel { name: name.clone() }).await?;
        let named_level = || host.providers.thinking_level_of(wanted);
        let level = match (&own, wanted) {
            (Some(_), None) => None,
            (Some(_), Some(_)) => named_level(),
            (None, _) => named_level().or_else(|| Some(host.config.get(&THINKING_LEVEL))),
        };
        if let Some(level) = level {
            self.send(Command::SetThinking { level }).await?;
        }
        Ok(name)
    }

    /// Reads the settings again. The safeguards in force are adopted first, so that their sandbox stays.
    fn reload(&self) -> Result<(), UserError> {
        let config = &self.services.host.config;
        config.adopt_safeguards(config.safeguards());
        config.reload()
    }

    fn roles(&self) -> Vec<ModelRole> {
        let host = &self.services.host;
        let mut roles: Vec<ModelRole> = Vec::new();
        for role in host.config.get(&CYCLE_ORDER).iter().map(|role| format!("@{role}")) {
            if let Ok(model) = host.providers.find_model(&role).map(|model| model.name())
                && roles.iter().all(|other| other.model != model)
            {
                roles.push(ModelRole { role, model });
            }
        }
        roles
    }

    async fn start_mcp(&self) -> Vec<String> {
        if !mcp::listing::is_wanted(self.services.options.tools.as_deref()) {
            return Vec::new();
        }
        let servers = &self.services.mcp;
        servers.refresh(Vec::new()).await;
        servers.started(|_| true).await;
        servers.take_warnings()
    }

    async fn rebuild_memory(&self, consented: Vec<String>) -> Result<String, UserError> {
        let progress = |done, total| {
            self.rebuild_progress.send_replace(Some(RebuildProgress { done, total }));
        };
        progress(0, 0);
        // Also if the client leaves halfway, since others may be waiting for the end.
        let _ends = scopeguard::guard((), |()| _ = self.rebuild_progress.send_replace(None));
        memory::commands::rebuild(&Scope::of(&self.services.memories), consented, &progress).await
    }
}
