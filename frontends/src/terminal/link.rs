//! All that the terminal knows of a session: a state to start from, the records that follow, and a way to ask.

use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::{self, LocalBoxStream};
use futures_util::{FutureExt, StreamExt};
use omp_actors::session::{Attached, Remote, Services, Session};
use omp_engine::request::{Request, RequestKind, Returns};
use omp_engine::{Record, State, UserError};
use omp_host::Host;
use omp_store::SessionFolder;
use serde_json::Value;

pub use omp_actors::session::Opening;

/// What a [`Peer`] will answer.
pub type Sent<'a, T = ()> = LocalBoxFuture<'a, Result<T, UserError>>;

/// The terminal's connection to a session.
pub struct Link {
    pub state: State,
    /// It ends when the session does.
    pub records: LocalBoxStream<'static, Result<Arc<[Record]>, UserError>>,
    pub peer: Rc<dyn Peer>,
}

/// What a terminal may do in its session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// The session runs in this process, and ends with it.
    #[default]
    Owner,
    Guest,
    /// A guest that sends nothing.
    Watcher,
}

/// What the terminal is to its session, and where that keeps its log.
#[derive(Clone, Debug, Default)]
pub struct SessionAccess {
    pub role: Role,
    pub folder: Option<SessionFolder>,
}

/// The session's end of a link, in this process or another.
pub trait Peer {
    /// Returns the `result` of the request's response.
    fn request(&self, request: Request) -> Sent<'_, Value>;
    /// The terminal is done with the session.
    fn close(&self) -> Sent<'_>;

    fn access(&self) -> SessionAccess {
        SessionAccess::default()
    }
}

impl dyn Peer {
    /// Sends a request, and returns its result.
    pub async fn ask<R: Returns>(&self, request: R) -> Result<R::Output, UserError> {
        R::read(self.request(request.into()).await?)
    }
}

/// Opens sessions for the terminal, which does not know where they run.
pub struct Launcher(Arc<Services>);

impl Launcher {
    pub fn new(services: Arc<Services>) -> Self {
        Self(services)
    }

    /// For the files that the terminal reads by itself.
    pub fn host(&self) -> &Host {
        &self.0.host
    }

    /// Opens a session. It has one owner, so resuming a live one attaches to it.
    pub async fn open(&self, opening: Opening) -> Result<Link, UserError> {
        match opening {
            Opening::Resume(folder) if folder.is_live() => Link::attach(folder, Role::Guest).await,
            opening => Link::to(Session::open(self.0.clone(), opening)?).await,
        }
    }
}

impl Link {
    /// Links to a session that another process owns.
    pub async fn attach(folder: SessionFolder, role: Role) -> Result<Self, UserError> {
        let Attached { state, mut records, remote } = Remote::attach(&folder).await?;
        let records = stream::poll_fn(move |context| records.poll_recv(context)).boxed_local();
        let access = SessionAccess { role, folder: Some(folder) };
        Ok(Self { state, records, peer: Rc::new(RemotePeer { remote, access }) })
    }

    async fn to(session: Session) -> Result<Self, UserError> {
        let (state, tail) = session.follow().await?.into_parts();
        let records = stream::try_unfold(tail, async |mut tail| {
            Ok(tail.next().await?.map(|records| (records, tail)))
        });
        Ok(Self { state, records: records.boxed_local(), peer: Rc::new(session) })
    }
}

impl Peer for Session {
    fn request(&self, request: Request) -> Sent<'_, Value> {
        Session::request(self, request).boxed_local()
    }

    fn close(&self) -> Sent<'_> {
        Session::close(self).boxed_local()
    }

    fn access(&self) -> SessionAccess {
        SessionAccess { role: Role::Owner, folder: Some(self.folder().clone()) }
    }
}

struct RemotePeer {
    remote: Remote,
    access: SessionAccess,
}

impl Peer for RemotePeer {
    fn request(&self, request: Request) -> Sent<'_, Value> {
        async {
            if request.kind() != RequestKind::Query {
                self.access.require_write_access()?;
            }
            self.remote.request(request).await
        }
        .boxed_local()
    }

    /// Leaving stops nothing.
    fn close(&self) -> Sent<'_> {
        async { Ok(()) }.boxed_local()
    }

    fn access(&self) -> SessionAccess {
        self.access.clone()
    }
}

impl SessionAccess {
    pub fn require_write_access(&self) -> Result<(), UserError> {
        match self.role {
            Role::Owner | Role::Guest => Ok(()),
            Role::Watcher => Err(UserError::new("this terminal only watches")
                .hint("`omp attach` without `--watch` takes part")),
        }
    }
}
