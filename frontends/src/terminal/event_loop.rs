//! The one loop that touches the world: it feeds the app keys, records and time, carries out its effects, and draws.
//!
//! Invariant: it sleeps until one of those arrives. An idle omp has no timer.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use crossterm::event::{Event, EventStream};
use futures_util::future::OptionFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use omp_engine::{Millis, UserError};
use omp_host::{Host, now};

use super::app::{App, Effect, Exit, Job, SessionRequest, Start, session_request};
use super::history;
use super::link::{Launcher, Link, Opening};
use super::screen::Screen;
use super::signals::{Signalled, Signals, ended_by_signal};
use super::tty::Tty;

/// Keys are drawn at once. A stream is drawn this often at most.
const FRAME_MS: Millis = 33;
/// While a window is being dragged, its size as last reported is not its real one (tmux reports it every 250 ms), and
/// a frame drawn for the wrong size would leave rows behind.
const RESIZE_SETTLES_MS: Millis = 300;

/// Runs the terminal until the user quits, the session ends or a signal says so. The session is closed in every case.
pub async fn run(launcher: Launcher, link: Link, start: Start) -> Result<Exit, UserError> {
    let peer = link.peer.clone();
    match EventLoop::open(launcher, link, start) {
        Ok(event_loop) => event_loop.run().await,
        Err(error) => peer.close().await.and(Err(unusable(error))),
    }
}

enum End {
    Exit(Exit),
    Failed(UserError),
}

impl From<io::Error> for End {
    fn from(error: io::Error) -> Self {
        Self::Failed(unusable(error))
    }
}

struct EventLoop {
    app: App,
    launcher: Launcher,
    link: Link,
    tty: Tty,
    screen: Screen,
    /// Dropped while another program has the terminal, or it would read that one's keys.
    input: Option<EventStream>,
    signals: Signals,
    requests: VecDeque<SessionRequest>,
    request: Option<Job>,
    jobs: FuturesUnordered<Job>,
    drawn_at: Millis,
    draw_at: Option<Millis>,
    /// Only a key brings a frame before this.
    resizing_until: Millis,
}

impl EventLoop {
    fn open(launcher: Launcher, mut link: Link, start: Start) -> io::Result<Self> {
        let signals = Signals::listen()?;
        let tty = Tty::open()?;
        let screen = Screen::new(tty.size(), reflows(launcher.host()));
        let mut app = App::new(launcher.host().clone(), tty.size(), now());
        app.access = link.peer.access();
        app.start(std::mem::take(&mut link.state), start);

        Ok(Self {
            app,
            launcher,
            link,
            tty,
            screen,
            input: Some(EventStream::new()),
            signals,
            requests: VecDeque::new(),
            request: None,
            jobs: FuturesUnordered::new(),
            drawn_at: 0,
            draw_at: Some(0),
            resizing_until: 0,
        })
    }

    async fn run(mut self) -> Result<Exit, UserError> {
        let end = loop {
            if let Err(end) = self.turn().await {
                break end;
            }
        };
        self.input = None;
        let closed = self.close_session().await;
        if !self.app.draft.is_empty() && !self.app.unsaved {
            let kept = history::keep(&self.app.host, &self.app.draft.text());
            self.app.report(kept);
        }
        self.app.print_resume_hint();
        // After a hang-up there is no terminal left to tidy.
        let _ = self.erase_tail();
        match end {
            End::Exit(exit) => closed.map(|()| exit),
            End::Failed(error) => Err(error),
        }
    }

    async fn turn(&mut self) -> Result<(), End> {
        if self.draw_at.is_some_and(|at| at <= self.app.now) {
            self.draw()?;
        }
        while let Some(effect) = self.app.effects.pop_front() {
            self.perform(effect).await?;
        }
        if self.request.is_none() {
            self.request = self.requests.pop_front().map(|request| request(self.link.peer.clone()));
        }

        let alarm = self
            .draw_at
            .map(|at| tokio::time::sleep(Duration::from_millis(at.saturating_sub(now()))));
        let input = self.input.get_or_insert_with(EventStream::new);
        tokio::select! {
            biased;
            signalled = self.signals.next() => self.on_signal(signalled)?,
            event = input.next() => self.on_input(event.ok_or(End::Exit(Exit::Quit))??),
            Some(change) = OptionFuture::from(self.request.as_mut()) => {
                self.request = None;
                self.change(0, change);
            }
            Some(change) = self.jobs.next() => self.change(0, change),
            Some(()) = OptionFuture::from(alarm) => self.change(0, App::tick),
            records = self.link.records.next() => {
                let Some(records) = records.transpose().map_err(End::Failed)? else {
                    self.app.session_ended();
                    return Err(End::Exit(Exit::Quit));
                };
                self.change(self.drawn_at.min(now()) + FRAME_MS, |app| app.apply(&records));
            }
        }
        Ok(())
    }

    fn on_signal(&mut self, signalled: Signalled) -> Result<(), End> {
        match signalled {
            Signalled::End => return Err(End::Failed(ended_by_signal())),
            // A stop that omp saw coming has been dealt with.
            Signalled::Continued if self.tty.is_raw() => {}
            Signalled::Continued => {
                self.tty.take()?;
                self.screen.forget();
                self.change(0, App::forget_title);
            }
        }
        Ok(())
    }

    fn on_input(&mut self, event: Event) {
        if matches!(event, Event::Resize(..)) {
            self.resizing_until = now() + RESIZE_SETTLES_MS;
            self.draw_at = None;
        } else {
            self.resizing_until = 0;
        }
        self.change(0, |app| app.input(event));
    }

    /// The screen shows the change at `draw_at`, or with an earlier frame.
    fn change(&mut self, draw_at: Millis, change: impl FnOnce(&mut App)) {
        self.app.now = now();
        change(&mut self.app);
        self.draw_at =
            Some(self.draw_at.unwrap_or(Millis::MAX).min(draw_at).max(self.resizing_until));
    }

    fn draw(&mut self) -> io::Result<()> {
        let size = self.tty.size();
        self.app.resize(size);
        let settled = if self.app.awaits_background() { Vec::new() } else { self.app.settled() };
        let frame =
            self.screen.frame(size, &settled, self.app.tail()) + &self.app.title_and_notification();
        self.drawn_at = self.app.now;
        self.draw_at = self.app.next_change();
        self.tty.write(&frame)
    }

    fn erase_tail(&mut self) -> io::Result<()> {
        self.draw_at = Some(0);
        self.app.forget_title();
        let erased = self.screen.leave(self.tty.size(), &self.app.settled());
        self.tty.write(&erased)
    }

    async fn perform(&mut self, effect: Effect) -> Result<(), End> {
        match effect {
            Effect::Send(command, then) => self.requests.push_back(session_request(command, then)),
            Effect::Query(query) => self.jobs.push(query(self.link.peer.clone())),
            Effect::SessionRequest(request) => self.requests.push_back(request),
            Effect::Spawn(job) => self.jobs.push(job),
            Effect::Open(opening) => self.switch_session(opening).await,
            Effect::Write(sequence) => self.tty.write(&sequence)?,
            Effect::Lend(job) => {
                self.erase_tail()?;
                self.input = None;
                self.tty.give_back();
                let change = tokio::select! {
                    change = job => change,
                    () = self.signals.ended_from_outside() => return Err(End::Failed(ended_by_signal())),
                };
                self.tty.take()?;
                self.signals.forget_interrupts().await;
                self.change(0, change);
            }
            Effect::ClearScreen => {
                self.erase_tail()?;
                self.tty.write(&self.screen.clear(self.tty.size()))?;
            }
            Effect::Suspend => {
                self.erase_tail()?;
                self.tty.suspend()?;
            }
            Effect::Exit(exit) => return Err(End::Exit(exit)),
        }
        Ok(())
    }

    /// The old session stays if the new one cannot be opened.
    async fn switch_session(&mut self, opening: Opening) {
        match self.launcher.open(opening).await {
            Ok(mut link) => {
                let closed = self.close_session().await;
                self.app.report(closed);
                self.app.access = link.peer.access();
                self.app.switch_to(std::mem::take(&mut link.state));
                self.link = link;
            }
            Err(error) => self.app.fail(&error),
        }
        self.change(0, |_| {});
    }

    /// What was sent reaches the session first, and what stopping it records is still drawn.
    async fn close_session(&mut self) -> Result<(), UserError> {
        let peer = self.link.peer.clone();
        let waiting = self.requests.drain(..).map(|request| request(peer.clone()));
        for request in self.request.take().into_iter().chain(waiting) {
            request.await(&mut self.app);
        }
        let closed = peer.close().await;
        while let Some(Some(Ok(records))) = self.link.records.next().now_or_never() {
            self.app.apply(&records);
        }
        let is_request =
            |effect: &Effect| matches!(effect, Effect::Send(..) | Effect::SessionRequest(_));
        self.app.effects.retain(|effect| !is_request(effect));
        closed
    }
}

/// Most terminals wrap their rows anew when the window narrows. These few cut them.
fn reflows(host: &Host) -> bool {
    let term = host.workspace.variable("TERM").unwrap_or_default();
    let is_xterm = term.starts_with("xterm") && host.workspace.variable("XTERM_VERSION").is_some();
    !(is_xterm || term == "linux" || term.starts_with("st-") || term.starts_with("vt"))
}

pub(super) fn unusable(error: io::Error) -> UserError {
    UserError::new(format!("cannot use the terminal: {error}")).hint("`omp -p` runs without one")
}
