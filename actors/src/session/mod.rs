//! The session actor, which alone decides and appends, and the handle that frontends hold.

mod actor;
mod connection;
mod feed;
mod fork;
mod hooked_call;
mod journal;
mod mailbox;
#[cfg(test)]
mod panics;
mod policy;
mod prepare;
mod remote;
mod services;
pub mod settings;
mod socket;
pub mod subagents;
mod title;
mod tools;
mod workers;

use omp_tools::shell::Jobs;
use std::sync::Arc;
use std::time::Duration;

use actix::{Addr, AsyncContext, Context, MailboxError};
use futures_util::future::OptionFuture;
use omp_engine::{Command, Record, State, UserError};
use omp_host::providers::settings::THINKING_LEVEL;
use omp_store::{Scratch, SessionFolder};
use omp_tools::Toolbox;
use tokio::io::{AsyncBufRead, AsyncWrite};

use crate::memory::{Memory, News};
use actor::{Close, FinishHooks, Follow, SessionActor, Submit};

pub use feed::{Feed, Tail};
pub use fork::{Fork, fork};
pub use remote::{Attached, Remote};
pub use services::{Options, Services};

/// Longer than any tool's own escalation from a polite signal to SIGKILL.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

pub enum Opening {
    New,
    Resume(SessionFolder),
    /// Logged in a private temporary folder, which goes when the session closes.
    Unsaved,
}

/// Commands in, events out. While it holds its folder's lock, it also serves them on a socket there.
#[derive(Clone)]
pub struct Session {
    address: Addr<SessionActor>,
    services: Arc<Services>,
    toolbox: Arc<Toolbox>,
    jobs: Arc<Jobs>,
    memory: Arc<Memory>,
    folder: SessionFolder,
    opened_with: Arc<[Record]>,
    _scratch: Option<Arc<Scratch>>,
}

impl Session {
    /// Nothing is logged until there is something worth keeping, so a session that is only looked at stays as it was.
    pub fn open(services: Arc<Services>, opening: Opening) -> Result<Self, UserError> {
        let services =
            if services.lineage.is_subagent() { services } else { services.for_session().into() };
        let jobs = Arc::<Jobs>::default();
        let toolbox = Arc::new(tools::toolbox(&services, &jobs)?);
        let new_id = || uuid::Uuid::now_v7().to_string();
        let mut torn_tail = None;
        let (folder, lock, state, scratch) = match opening {
            Opening::New => {
                (services.host.workspace.store().folder(&new_id()), None, State::default(), None)
            }
            Opening::Resume(folder) => {
                // The lock comes first, so that nothing is appended between reading the log and writing to it.
                let lock = folder.lock()?;
                let state;
                (state, torn_tail) = folder.load()?.resumable()?;
                (folder, Some(lock), state, None)
            }
            Opening::Unsaved => {
                let scratch = Scratch::new()?;
                let folder = SessionFolder::at(scratch.path().join(new_id()));
                (folder, None, State::default(), Some(Arc::new(scratch)))
            }
        };
        let mut context = Context::new();
        let mut actor = SessionActor::new(
            &services,
            toolbox.clone(),
            jobs.clone(),
            &folder,
            lock,
            state,
            context.address(),
        );
        let (opened_with, memory) = (actor.open(torn_tail, &mut context), actor.memory());
        let address = context.run(actor);
        memory.hear(News::Opened);
        Ok(Self {
            address,
            services,
            toolbox,
            jobs,
            memory,
            folder,
            opened_with,
            _scratch: scratch,
        })
    }

    pub fn services(&self) -> &Arc<Services> {
        &self.services
    }

    pub fn folder(&self) -> &SessionFolder {
        &self.folder
    }

    /// The events that opened the session in this process, which come before any feed.
    pub fn opened_with(&self) -> &[Record] {
        &self.opened_with
    }

    pub async fn send(&self, command: Command) -> Result<(), UserError> {
        submit(&self.address, command).await
    }

    /// Records whose subagent the session is.
    pub(crate) async fn adopt(&self, parent: omp_engine::subagents::Parent) {
        let _ = self.address.send(mailbox::Reported(omp_engine::Report::Adopted(parent))).await;
    }

    pub async fn follow(&self) -> Result<Feed, UserError> {
        self.address.send(Follow).await.map_err(gone)?
    }

    /// Speaks the RPC protocol until the session closes or, after the input's end, comes to rest. The inner error
    /// is the one that the client was told.
    pub async fn serve(
        &self,
        input: impl AsyncBufRead,
        output: impl AsyncWrite,
    ) -> std::io::Result<Result<(), UserError>> {
        connection::serve(self.address.clone(), Some(self.services.clone()), input, output).await
    }

    /// Selects the model that `wanted` names or, without it, the session's own, else the default one, with
    /// the thinking level that comes with it.
    pub async fn choose_model(&self, wanted: Option<&str>) -> Result<(), UserError> {
        let feed = self.follow().await?;
        let is_usable = |name: &String| {
            !feed.state().has_foreign_model || self.services.host.providers.find_model(name).is_ok()
        };
        let own = feed.state().model.as_ref().map(|model| model.name()).filter(is_usable);
        let model = self.services.host.providers.choose_model(wanted.or(own.as_deref())).await?;
        self.send(Command::SetModel { name: model.name() }).await?;
        let level = match (&own, wanted) {
            (Some(_), None) => None,
            (Some(_), Some(_)) => self.services.host.providers.thinking_level_of(wanted),
            (None, _) => self
                .services
                .host
                .providers
                .thinking_level_of(wanted)
                .or_else(|| Some(self.services.host.config.get(&THINKING_LEVEL))),
        };
        match level {
            Some(level) => self.send(Command::SetThinking { level }).await,
            None => Ok(()),
        }
    }

    /// Waits for the hooks that watch the log to catch up, and says whether any had run.
    pub async fn finish_hooks(&self) -> bool {
        self.address.send(FinishHooks).await.unwrap_or_default()
    }

    /// Stops what runs, waits for the log, and lets go of the session.
    pub async fn close(&self) -> Result<(), UserError> {
        let wound_down = async {
            let mut feed = self.follow().await?;
            self.send(Command::Cancel).await?;
            feed.until(State::is_idle).await
        };
        // What does not stop in time is left open in the log, as after a crash.
        let wound_down = tokio::time::timeout(SHUTDOWN_TIMEOUT, wound_down);
        // Jobs are stopped first, since the result of one would start another turn.
        let _ = tokio::join!(biased; self.jobs.stop_all(), wound_down);
        let packed = self.services.recorder.close();
        tokio::join!(self.finish_hooks(), self.toolbox.close(), self.memory.close(), packed);
        let (closed, clients_told) = self.address.send(Close).await.map_err(gone)?;
        OptionFuture::from(clients_told).await;
        closed
    }
}

/// The one way in, for a handle and for a connection.
async fn submit(session: &Addr<SessionActor>, mut command: Command) -> Result<(), UserError> {
    if let Command::Prompt { message, .. } = &mut command {
        omp_tools::attach::check_images(message).await?;
    }
    session.send(Submit(command)).await.map_err(gone)?
}

fn gone(_: MailboxError) -> UserError {
    UserError::new("the session has closed")
        .hint("its log is whole: take it up again with `omp --continue`")
}
