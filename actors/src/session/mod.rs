//! The session actor, which alone decides and appends, and the handle that frontends hold.

mod actor;
mod aside;
mod connection;
mod feed;
mod fork;
mod handle;
mod hooked_call;
mod journal;
mod live;
mod mailbox;
mod output_schema;
pub mod owner;
#[cfg(test)]
mod panics;
mod policy;
mod prepare;
mod presence;
mod remote;
mod services;
pub mod settings;
mod socket;
pub mod subagents;
mod title;
mod tools;
mod undo;
mod usage;
mod workers;

use omp_tools::shell::Jobs;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use actix::{AsyncContext, Context, MailboxError};
use futures_util::future::OptionFuture;
use omp_engine::request::{Request, Returns};
use omp_engine::rules::Policy;
use omp_engine::{Command, Record, State, UserError};
use omp_store::{Scratch, SessionFolder};
use omp_tools::Toolbox;
use tokio::io::{AsyncBufRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use crate::memory::{Memory, News};
use actor::{Close, FinishHooks, SessionActor};
use connection::Transport;
use handle::Handle;
use presence::Presence;

pub use feed::Feed;
pub use fork::{Fork, ForkSource, fork};
pub use live::watch_overview;
pub use output_schema::OutputSchema;
pub use remote::{Attached, Connecting, Parting, Remote};
pub use services::{Options, Services};
pub use tools::toolbox;

/// Longer than any tool's own escalation from a polite signal to SIGKILL.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

/// Which session to open.
#[derive(Clone)]
pub enum Opening {
    New,
    Resume(SessionFolder),
    /// Logged in a private temporary folder, which goes when the session closes.
    Unsaved,
}

/// An open session, which takes commands and gives events. While it holds its folder's lock, it also serves them on a
/// socket there.
#[derive(Clone)]
pub struct Session {
    handle: Handle,
    toolbox: Arc<Toolbox>,
    jobs: Arc<Jobs>,
    memory: Arc<Memory>,
    opened_with: Arc<[Record]>,
    _scratch: Option<Arc<Scratch>>,
}

impl Session {
    /// Opens a session. Nothing is logged until there is something worth keeping, so one that is only looked at stays
    /// as it was.
    pub fn open(services: Arc<Services>, opening: Opening) -> Result<Self, UserError> {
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
        let services = if services.lineage.is_subagent() {
            services
        } else {
            services.for_session(&state.added_folders).into()
        };
        let jobs = Arc::new(Jobs::new(services.wakes_for_jobs()));
        let toolbox = Arc::new(tools::toolbox(&services, &jobs)?);
        let presence = Presence {
            is_unsaved: scratch.is_some(),
            is_unseen: services.options.in_background.into(),
            ..Presence::default()
        };
        let mut context = Context::new();
        let handle = Handle {
            address: context.address(),
            services,
            folder,
            command_lock: Arc::default(),
            rebuild_progress: Default::default(),
            presence: Arc::new(presence),
        };
        let mut actor = SessionActor::new(&handle, toolbox.clone(), jobs.clone(), lock, state);
        let opened_with = actor.open(torn_tail, &mut context);
        let memory = actor.workers.memory.clone();
        context.run(actor);
        memory.hear(News::Opened);
        Ok(Self { handle, toolbox, jobs, memory, opened_with, _scratch: scratch })
    }

    pub fn services(&self) -> &Arc<Services> {
        &self.handle.services
    }

    pub fn folder(&self) -> &SessionFolder {
        &self.handle.folder
    }

    /// The events that opened the session in this process, which come before any feed.
    pub fn opened_with(&self) -> &[Record] {
        &self.opened_with
    }

    /// Sends a command. It returns once the command is accepted, and not when its work is done.
    pub async fn send(&self, command: Command) -> Result<(), UserError> {
        self.handle.send(command).await
    }

    /// Carries out a request, and returns its result.
    pub async fn ask<R: Returns>(&self, request: R) -> Result<R::Output, UserError> {
        R::read(self.request(request.into()).await?)
    }

    /// As [`Self::ask`], with the result as a connection would give it.
    pub async fn request(&self, request: Request) -> Result<serde_json::Value, UserError> {
        self.handle.request(request, &CancellationToken::new()).await
    }

    /// Records whose subagent the session is.
    pub(crate) async fn adopt(&self, parent: omp_engine::subagents::Parent) {
        let _ =
            self.handle.address.send(mailbox::Reported(omp_engine::Report::Adopted(parent))).await;
    }

    /// A feed that starts at the present state.
    pub async fn follow(&self) -> Result<Feed, UserError> {
        self.handle.follow().await
    }

    /// Speaks the RPC protocol until the session closes or, after the input's end, comes to rest. The inner error
    /// is the one that the client was told.
    pub async fn serve(
        &self,
        input: impl AsyncBufRead,
        output: impl AsyncWrite,
    ) -> std::io::Result<Result<(), UserError>> {
        connection::serve(self.handle.clone(), Transport::Stdio, input, output).await
    }

    /// As [`Configure`](omp_engine::request::Configure) with a model alone.
    pub async fn choose_model(&self, wanted: Option<&str>) -> Result<(), UserError> {
        self.handle.choose_model(wanted).await.map(drop)
    }

    /// Waits for a client to ask that the session be closed. Calling this is a promise to close it then.
    pub fn close_requested(&self) -> impl Future<Output = ()> {
        self.handle.presence.closes_on_request.store(true, Ordering::Relaxed);
        self.handle.presence.closing.cancelled()
    }

    /// Waits for the hooks that watch the log to catch up, and says whether any had run.
    pub async fn finish_hooks(&self) -> bool {
        self.handle.address.send(FinishHooks).await.unwrap_or_default()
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
        let packed = self.handle.services.recorder.close();
        tokio::join!(self.finish_hooks(), self.toolbox.close(), self.memory.close(), packed);
        let (closed, clients_told) = self.handle.address.send(Close).await.map_err(gone)?;
        OptionFuture::from(clients_told).await;
        closed
    }
}

fn gone(_: MailboxError) -> UserError {
    UserError::new("the session has closed")
        .hint("its log is whole: take it up again with `omp --continue`")
}
