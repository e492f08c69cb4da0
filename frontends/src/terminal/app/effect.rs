//! What the app asks of the world. It only makes these values; the rim carries them out.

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
pub type Job = LocalBoxFuture<'static, Update>;
pub type Then<T> = Box<dyn FnOnce(&mut App, T)>;
pub type SessionRequest = Box<dyn FnOnce(Rc<dyn Peer>) -> Job>;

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

pub enum Exit {
    Quit,
    /// To a session that needs an environment of its own, such as one from another folder.
    Resume(String),
}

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
    pub fn request(&mut self, effect: Effect) {
        self.effects.push_back(effect);
    }

    /// A refusal is shown.
    pub fn send(&mut self, command: Command) {
        self.send_then(command, App::report);
    }

    pub fn send_then(
        &mut self,
        command: Command,
        then: impl FnOnce(&mut App, Result<(), UserError>) + 'static,
    ) {
        self.stopped_here |= command == Command::Cancel && !self.only_watches();
        self.request(Effect::Send(command, Box::new(then)));
    }

    /// Sends a request after those that were sent before it.
    pub fn ask<R: Returns + 'static>(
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
        self.request(Effect::Query(session_request(request, |app, result| match result {
            Ok(result) => then(app, result),
            Err(error) => app.fail(&error),
        })));
    }

    /// Has the session take up the settings and the keys that the user has saved.
    pub fn reload_session(&mut self) {
        if !self.only_watches() {
            self.ask(Reload {}, App::report);
        }
    }

    pub fn spawn<T: 'static>(
        &mut self,
        work: impl Future<Output = T> + 'static,
        then: impl FnOnce(&mut App, T) + 'static,
    ) {
        self.request(Effect::Spawn(
            work.map(|result| update(|app| then(app, result))).boxed_local(),
        ));
    }

    /// For work that blocks, such as reading files.
    pub fn off_thread<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Host) -> T + Send + 'static,
        then: impl FnOnce(&mut App, T) + 'static,
    ) {
        let host = self.host.clone();
        self.spawn(
            async { tokio::task::spawn_blocking(move || work(&host)).await },
            |app, result| match result {
                Ok(result) => then(app, result),
                Err(error) => app.fail(&UserError::new(format!("omp failed: {error}"))),
            },
        );
    }
}
