//! All that the terminal knows of a session: a state to start from, the records that follow, and a way to send.

use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::{self, LocalBoxStream};
use futures_util::{FutureExt, StreamExt};
use omp_actors::session::Session;
use omp_engine::{Command, Record, State, UserError};

pub type Sent<'a> = LocalBoxFuture<'a, Result<(), UserError>>;

pub struct Link {
    pub state: State,
    /// It ends when the session does.
    pub records: LocalBoxStream<'static, Result<Arc<[Record]>, UserError>>,
    pub peer: Rc<dyn Peer>,
}

/// The session's end of a link, in this process or another.
pub trait Peer {
    fn send(&self, command: Command) -> Sent<'_>;
    /// Selects the model that `wanted` names or, without it, the session's own, else the default one.
    fn choose_model<'a>(&'a self, wanted: Option<&'a str>) -> Sent<'a>;
    /// The terminal is done with the session.
    fn close(&self) -> Sent<'_>;
}

impl Link {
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
}
