//! What the app asks of the world. It only makes these values; the event loop carries them out.

use std::rc::Rc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use omp_engine::request::{Reload, Returns};
use omp_engine::{Command, UserError};
use omp_host::Host;

use super::App;
use crate::terminal::link::{Opening, Peer};

/// What a finished job does to the app.
pub type Update = Box<dyn FnOnce(&mut App)>;
/// Work under way, which ends in a change to the app.
pub type Job = LocalBoxFuture<'static, Update>;
/// What to do with a result.
pub type Then<T> = Box<dyn FnOnce(&mut App, T)>;
/// A job that starts once it is given the session.
pub type SessionRequest = Box<dyn FnOnce(Rc<dyn Peer>) -> Job>;

/// Something that the event loop does for the app.
pub enum Effect {
    /// Commands and requests reach the session one at a time, in order.
    Send(Command, Then<Result<(), UserError>>),
    SessionRequest(SessionRequest),
    /// A request that waits for no other, and that no other waits for.
    Query(SessionRequest),
    /// Runs beside everything else.
    Spawn(Job),
    /// Leave this session for another.
    Open(Opening),
    /// An escape sequence that draws nothing.
    Write(String),
    /// Give the terminal to a program until this returns.
    Lend(Job),
    ClearScreen,
    Suspend,
    Exit(Exit),
}

/// Why the terminal ends.
#[derive(Clone)]
pub enum Exit {
    /// The session's work stops, unless the terminal is only a guest there.
    Quit,
    /// The session's work goes on.
    Leave,
    /// To a session that needs an environment of its own, such as one from another folder.
    Resume(String),
}

/// Boxes a change to the app.
pub fn update(change: impl FnOnce(&mut App) + 'static) -> Update {
    Box::new(change)
}

/// Sends the request when its time comes, and gives `then` the result.
pub fn session_request<R: Returns + 'static>(
    request: R,
    then: impl FnOnce(&mut App, Result<R::Output, UserError>) + 'static,
) -> SessionRequest {
    Box::new(move |peer| {
        async move {
            let result = peer.ask(request).await;
            update(|app| then(app, result))
        }
        .boxed_local()
    })
}

impl App {
    /// Queues an effect for the event loop.
    pub fn request(&mut self, effect: Effect) {
        self.effects.push_back(effect);
    }

    /// Sends a command. A refusal is shown.
    pub fn send(&mut self, command: Command) {
        self.send_then(command, App::report);
    }

    /// Sends a command, and gives `then` the result.
    pub fn send_then(
        &mut self,
        command: Command,
        then: impl FnOnce(&mut App, Result<(), UserError>) + 'static,
    ) {
        self.stopped_here |= command == Command::Cancel && !self.only_watches();
        self.request(Effect::Send(command, Box::new(then)));
    }

    /// Sends a request after those that were sent before it. An error is shown.
    pub fn ask<R: Returns + 'static>(
        &mut self,
        request: R,
        then: impl FnOnce(&mut App, R::Output) + 'static,
    ) {
        self.try_ask(request, |app, result| app.on_success(result, then));
    }

    /// As [`Self::ask`], but an error goes to `then`.
    pub fn try_ask<R: Returns + 'static>(
        &mut self,
        request: R,
        then: impl FnOnce(&mut App, Result<R::Output, UserError>) + 'static,
    ) {
        self.request(Effect::SessionRequest(session_request(request, then)));
    }

    /// Sends a request that may take long, beside everything else. An error is shown.
    pub fn query<R: Returns + 'static>(
        &mut self,
        request: R,
        then: impl FnOnce(&mut App, R::Output) + 'static,
    ) {
        let query = session_request(request, |app, result| app.on_success(result, then));
        self.request(Effect::Query(query));
    }

    /// Has the session take up the settings and the keys that the user has saved.
    pub fn reload_session(&mut self) {
        if !self.only_watches() {
            self.try_ask(Reload {}, App::report);
        }
    }

    /// Does work that blocks, such as reading files, on another thread.
    pub fn off_thread<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Host) -> T + Send + 'static,
        then: impl FnOnce(&mut App, T) + 'static,
    ) {
        let host = self.host.clone();
        let work = async {
            let result = tokio::task::spawn_blocking(move || work(&host)).await;
            result.map_err(|error| UserError::new(format!("omp failed: {error}")))
        };
        self.spawn(work, |app, result| app.on_success(result, then));
    }

    /// Runs `work` beside everything else, and gives `then` its result.
    pub fn spawn<T: 'static>(
        &mut self,
        work: impl Future<Output = T> + 'static,
        then: impl FnOnce(&mut App, T) + 'static,
    ) {
        self.request(Effect::Spawn(work.map(|done| update(|app| then(app, done))).boxed_local()));
    }

    /// Gives the terminal to `work` until that is done. An error is shown.
    pub fn lend_terminal<T: 'static>(
        &mut self,
        work: impl Future<Output = Result<T, UserError>> + 'static,
        then: impl FnOnce(&mut App, T) + 'static,
    ) {
        let job = work.map(|result| update(|app| app.on_success(result, then)));
        self.request(Effect::Lend(job.boxed_local()));
    }
}
