//! All that the terminal knows of a session: a state to start from, the records that follow, and a way to send.

use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::{self, LocalBoxStream};
use futures_util::{FutureExt, StreamExt};
use omp_actors::session::Services;
use omp_actors::session::{Attached, Opening, Remote, Session};
use omp_engine::{Command, Record, State, UserError};
use omp_store::SessionFolder;

pub type Sent<'a> = LocalBoxFuture<'a, Result<(), UserError>>;

pub struct Link {
    pub state: State,
    /// It ends when the session does.
    pub records: LocalBoxStream<'static, Result<Arc<[Record]>, UserError>>,
    pub peer: Rc<dyn Peer>,
}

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
    fn send(&self, command: Command) -> Sent<'_>;
    /// Selects the model that `wanted` names or, without it, the session's own, else the default one.
    fn choose_model<'a>(&'a self, wanted: Option<&'a str>) -> Sent<'a>;
    /// The terminal is done with the session.
    fn close(&self) -> Sent<'_>;

    fn seat(&self) -> SessionAccess {
        SessionAccess::default()
    }
}

impl Link {
    /// A session has one owner, so resuming a live one attaches to it.
    pub async fn open(services: Arc<Services>, opening: Opening) -> Result<Self, UserError> {
        match opening {
            Opening::Resume(folder) if folder.is_live() => Self::attach(folder, Role::Guest).await,
            opening => Self::to(Session::open(services, opening)?).await,
        }
    }

    pub async fn attach(folder: SessionFolder, role: Role) -> Result<Self, UserError> {
        let Attached { state, mut records, remote } = Remote::attach(&folder).await?;
        let records = stream::poll_fn(move |context| records.poll_recv(context)).boxed_local();
        let seat = SessionAccess { role, folder: Some(folder) };
        Ok(Self { state, records, peer: Rc::new(RemotePeer { remote, seat }) })
    }

    pub async fn to(session: Session) -> Result<Self, UserError> {
        session.title_in_time();
        let (state, tail) = session.follow().await?.into_parts();
        let records = stream::try_unfold(tail, async |mut tail| {
            Ok(tail.next().await?.map(|records| (records, tail)))
        });
        Ok(Self { state, records: records.boxed_local(), peer: Rc::new(session) })
    }
}

impl Peer for Session {
    fn send(&self, command: Command) -> Sent<'_> {
        Session::send(self, command).boxed_local()
    }

    fn choose_model<'a>(&'a self, wanted: Option<&'a str>) -> Sent<'a> {
        Session::choose_model(self, wanted).boxed_local()
    }

    fn close(&self) -> Sent<'_> {
        Session::close(self).boxed_local()
    }

    fn seat(&self) -> SessionAccess {
        SessionAccess { role: Role::Owner, folder: Some(self.folder().clone()) }
    }
}

struct RemotePeer {
    remote: Remote,
    seat: SessionAccess,
}

impl Peer for RemotePeer {
    fn send(&self, command: Command) -> Sent<'_> {
        async {
            self.seat.require_write_access()?;
            self.remote.send(command).await
        }
        .boxed_local()
    }

    /// The owner has chosen one already.
    fn choose_model<'a>(&'a self, wanted: Option<&'a str>) -> Sent<'a> {
        match wanted {
            Some(name) => self.send(Command::SetModel { name: name.to_owned() }),
            None => async { Ok(()) }.boxed_local(),
        }
    }

    /// Leaving stops nothing.
    fn close(&self) -> Sent<'_> {
        async { Ok(()) }.boxed_local()
    }

    fn seat(&self) -> SessionAccess {
        self.seat.clone()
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
