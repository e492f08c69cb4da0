//! All that the terminal knows of a session: a state to start from, the records that follow, and a way to ask.
//!
//! Invariant: the session is in another process, so nothing that happens to the terminal can cut its work short.

use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::{self, LocalBoxStream};
use futures_util::{FutureExt, StreamExt};
use omp_actors::session::{Attached, Connecting, Remote, Services};
use omp_engine::request::{Configure, ListWarnings, Request, RequestKind, Returns, Submit};
use omp_engine::{Event, Record, State, UserError};
use omp_host::Host;
use omp_store::{SessionFolder, Store};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

pub use omp_actors::session::{Opening, Parting};

/// What a [`Peer`] will answer.
pub type Sent<'a, T = ()> = LocalBoxFuture<'a, Result<T, UserError>>;

/// The terminal's connection to a session.
pub struct Link {
    pub state: State,
    /// From [`Launcher::begin`], the state that takes the place of the empty `state` once the owner has started.
    pub first_state: Option<oneshot::Receiver<State>>,
    /// It ends when the session does.
    pub records: LocalBoxStream<'static, Result<Arc<[Record]>, UserError>>,
    pub peer: Rc<dyn Peer>,
}

/// What a terminal may do in its session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// It started the session's owner, with its own flags.
    #[default]
    Starter,
    /// It has joined a detached session that had no client.
    Successor,
    /// It has joined a session that another client or program is using.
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

/// The session's end of a link.
pub trait Peer {
    /// Returns the `result` of the request's response.
    fn request(&self, request: Request) -> Sent<'_, Value>;
    /// The terminal is done with the session. Call it through [`Link::leave`].
    fn leave(&self, stop: bool) -> Sent<'_, Parting>;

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

/// A session that has been given its prompt and left to itself.
pub struct Background {
    pub id: String,
    /// What is wrong with the user's and the project's files.
    pub warnings: Vec<String>,
}

/// Opens sessions in detached owners, with the folder, the variables and the flags of this run.
#[derive(Clone)]
pub struct Launcher(Arc<Services>);

impl Launcher {
    pub fn new(services: Arc<Services>) -> Self {
        Self(services)
    }

    /// For the files that the terminal reads by itself.
    pub fn host(&self) -> &Host {
        &self.0.host
    }

    /// Opens a session. It has one owner, so resuming a live one joins it.
    pub async fn open(&self, opening: Opening) -> Result<Link, UserError> {
        let was_live = is_live(&opening);
        match self.join_or_start(&opening).await {
            // Its owner has just closed it, or another has just opened it.
            Err(_) if is_live(&opening) != was_live => self.join_or_start(&opening).await,
            link => link,
        }
    }

    /// As [`Self::open`], but it does not wait for the owner of a new session, which has nothing to show yet.
    pub async fn begin(&self, opening: Opening) -> Result<Link, UserError> {
        if matches!(opening, Opening::Resume(_)) {
            return self.open(opening).await;
        }
        let Connecting { state, records, remote } = Remote::start(&self.0, &opening)?;
        let link = Link::new(State::default(), records, self.starter(remote));
        Ok(Link { first_state: Some(state), ..link })
    }

    /// Sends a session a prompt and leaves it. It returns once the prompt is in the log.
    pub async fn run_in_background(
        &self,
        opening: Opening,
        configuration: Configure,
        prompt: Submit,
    ) -> Result<Background, UserError> {
        let mut link = self.open(opening).await?;
        let Link { records, peer, .. } = &mut link;
        let send = async {
            let was_live = peer.access().role != Role::Starter;
            if !was_live || configuration != Configure::default() {
                peer.ask(configuration).await?;
            }
            let mut warnings = peer.ask(ListWarnings {}).await?;
            if was_live {
                warnings
                    .push("the session is live, so it keeps the flags that it started with".into());
            }
            peer.ask(prompt).await.map(|_| warnings)
        };
        let logged = async {
            let is_prompt = |record: &Record| {
                matches!(record.event, Event::MessageAdded { .. } | Event::MessageQueued { .. })
            };
            while let Some(records) = records.next().await {
                if records?.iter().any(is_prompt) {
                    break;
                }
            }
            Ok(())
        };
        let sent = tokio::try_join!(send, logged);
        let parting = link.leave(false, |_| {}).await;
        let (mut warnings, ()) = sent?;
        warnings.extend(parting?.warnings);
        Ok(Background { id: link.state.id, warnings })
    }

    async fn join_or_start(&self, opening: &Opening) -> Result<Link, UserError> {
        if let Opening::Resume(folder) = opening
            && folder.is_live()
        {
            let Attached { state, records, remote } = Remote::attach(folder).await?;
            let is_alone = remote.detached().is_some_and(|owner| owner.other_clients == 0);
            let role = if is_alone { Role::Successor } else { Role::Guest };
            return Ok(Link::new(
                state,
                records,
                RemotePeer { remote, role, place: Place::Folder(folder.clone()) },
            ));
        }
        let Attached { state, records, remote } =
            Remote::start(&self.0, opening)?.attached().await?;
        Ok(Link::new(state, records, self.starter(remote)))
    }

    fn starter(&self, remote: Remote) -> RemotePeer {
        RemotePeer {
            remote,
            role: Role::Starter,
            place: Place::Store(self.host().workspace.store()),
        }
    }
}

fn is_live(opening: &Opening) -> bool {
    matches!(opening, Opening::Resume(folder) if folder.is_live())
}

impl Link {
    /// Links to a live session, and starts no owner.
    pub async fn attach(folder: SessionFolder, role: Role) -> Result<Self, UserError> {
        let Attached { state, records, remote } = Remote::attach(&folder).await?;
        Ok(Self::new(state, records, RemotePeer { remote, role, place: Place::Folder(folder) }))
    }

    fn new(
        state: State,
        mut records: mpsc::Receiver<Result<Arc<[Record]>, UserError>>,
        peer: RemotePeer,
    ) -> Self {
        let records = stream::poll_fn(move |context| records.poll_recv(context)).boxed_local();
        Self { state, first_state: None, records, peer: Rc::new(peer) }
    }

    /// Leaves the session and, if that closes it, waits until it can be opened again. With `stop`, its turn is cancelled.
    /// `show` gets the records that come meanwhile.
    pub async fn leave(
        &mut self,
        stop: bool,
        mut show: impl FnMut(&[Record]),
    ) -> Result<Parting, UserError> {
        let mut left = self.peer.leave(stop);
        let parting = loop {
            tokio::select! {
                biased;
                parting = &mut left => break parting,
                Some(Ok(records)) = self.records.next() => show(&records),
            }
        };
        while let Some(Some(Ok(records))) = self.records.next().now_or_never() {
            show(&records);
        }
        parting
    }
}

struct RemotePeer {
    remote: Remote,
    role: Role,
    place: Place,
}

/// Where a session's folder is.
enum Place {
    Folder(SessionFolder),
    /// The owner will name the session.
    Store(Store),
}

impl Peer for RemotePeer {
    fn request(&self, request: Request) -> Sent<'_, Value> {
        async {
            if request.kind() != RequestKind::Query {
                self.role.require_write_access()?;
            }
            self.remote.request(request).await
        }
        .boxed_local()
    }

    fn leave(&self, stop: bool) -> Sent<'_, Parting> {
        self.remote.leave(stop).boxed_local()
    }

    fn access(&self) -> SessionAccess {
        let folder = match (&self.place, self.remote.detached()) {
            (Place::Folder(folder), _) => Some(folder.clone()),
            (Place::Store(store), Some(owner)) => Some(match owner.unsaved_in {
                Some(path) => SessionFolder::at(path.into()),
                None => store.folder(&self.remote.id()),
            }),
            (Place::Store(_), None) => None,
        };
        SessionAccess { role: self.role, folder }
    }
}

impl Role {
    fn require_write_access(self) -> Result<(), UserError> {
        match self {
            Self::Starter | Self::Successor | Self::Guest => Ok(()),
            Self::Watcher => Err(UserError::new("this terminal only watches")
                .hint("`omp attach` without `--watch` takes part")),
        }
    }
}

impl SessionAccess {
    pub fn require_write_access(&self) -> Result<(), UserError> {
        self.role.require_write_access()
    }
}
