//! The one loop that touches the world: it feeds the app keys, records and time, carries out its effects, and draws.
//!
//! Invariant: it sleeps until one of those arrives. An idle omp has no timer.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use crossterm::event::Event;
use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use futures_util::stream::{FuturesOrdered, FuturesUnordered};
use omp_engine::{Command, Millis, UserError};
use omp_host::{Host, now};

use super::app::{App, Effect, Exit, Job, SessionRequest, Start, session_request};
use super::history;
use super::keyboard;
use super::link::{Launcher, Link, Opening};
use super::screen::Screen;
use super::settings::STOP_ON_HANGUP;
use super::signals::{Signalled, Signals, ended_by_signal};
use super::tty::{Tty, unusable};

/// Keys are drawn at once. A stream is drawn this often at most.
const FRAME_MS: Millis = 33;
/// While a window is being dragged, its size as last reported is not its real one (tmux reports it every 250 ms), and
/// a frame drawn for the wrong size would leave rows behind.
const RESIZE_SETTLES_MS: Millis = 300;

/// Runs the terminal until the user quits, the session ends or a signal says so.
pub async fn run(launcher: Launcher, link: Link, start: Start) -> Result<Exit, UserError> {
    EventLoop::open(launcher, link, start).map_err(unusable)?.run().await
}

enum End {
    Exit(Exit),
    /// By a signal that asks for the work to stop too.
    Interrupted,
    /// The terminal is gone or has to go, and the user has not said what becomes of the work.
    HungUp(UserError),
    Failed(UserError),
}

impl From<io::Error> for End {
    fn from(error: io::Error) -> Self {
        Self::HungUp(unusable(error))
    }
}

struct EventLoop {
    app: App,
    launcher: Launcher,
    link: Link,
    tty: Tty,
    screen: Screen,
    /// Dropped while another program has the terminal, or it would read that one's keys.
    input: Option<keyboard::Events>,
    signals: Signals,
    requests: VecDeque<SessionRequest>,
    /// The requests that await their answers. There is one at most, unless a cancel, an answer or the end has hurried the others.
    sent: FuturesOrdered<Job>,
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
            input: None,
            signals,
            requests: VecDeque::new(),
            sent: FuturesOrdered::new(),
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
        let stop = match end {
            End::Exit(Exit::Quit) | End::Interrupted => true,
            End::HungUp(_) => self.app.host.config.get(&STOP_ON_HANGUP),
            End::Exit(Exit::Leave | Exit::Resume(_)) | End::Failed(_) => false,
        };
        let left = self.leave_session(stop && self.app.owns_session()).await;
        if !self.app.draft.is_empty() && !self.app.unsaved {
            let kept = history::keep(&self.app.host, &self.app.draft.text());
            self.app.report(kept);
        }
        self.app.print_resume_hint();
        // After a hang-up there is no terminal left to tidy.
        let _ = self.erase_tail();
        match end {
            End::Exit(exit) => left.map(|()| exit),
            End::Interrupted => Err(ended_by_signal()),
            End::HungUp(error) | End::Failed(error) => Err(error),
        }
    }

    async fn turn(&mut self) -> Result<(), End> {
        if self.draw_at.is_some_and(|at| at <= self.app.now) {
            self.draw()?;
        }
        while let Some(effect) = self.app.effects.pop_front() {
            self.perform(effect).await?;
        }
        if self.sent.is_empty()
            && let Some(request) = self.requests.pop_front()
        {
            self.sent.push_back(request(self.link.peer.clone()));
        }

        let alarm = self
            .draw_at
            .map(|at| tokio::time::sleep(Duration::from_millis(at.saturating_sub(now()))));
        let input = self.input.get_or_insert_with(keyboard::events);
        tokio::select! {
            biased;
            signalled = self.signals.next() => self.on_signal(signalled)?,
            event = input.next() => self.on_input(event.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))??),
            // Before any answer or record. If the owner could not start, the records say why.
            Some(state) = OptionFuture::from(self.link.first_state.as_mut()) => {
                self.link.first_state = None;
                let Ok(state) = state else { return Err(self.failed_start().await) };
                self.app.access = self.link.peer.access();
                self.change(0, |app| app.state = state);
            }
            Some(change) = self.sent.next() => self.change(0, change),
            Some(change) = self.jobs.next() => self.change(0, change),
            Some(()) = OptionFuture::from(alarm) => self.change(0, App::tick),
            records = self.link.records.next() => {
                let Some(records) = records.transpose().map_err(End::Failed)? else {
                    self.app.say("The session has been closed.");
                    return Err(End::Exit(Exit::Leave));
                };
                self.change(self.drawn_at.min(now()) + FRAME_MS, |app| app.apply(&records));
            }
        }
        Ok(())
    }

    /// Gives up all that was asked of an owner which could not start, so that its error is shown once.
    async fn failed_start(&mut self) -> End {
        self.requests.clear();
        self.sent = FuturesOrdered::new();
        match self.link.records.next().await {
            Some(Err(error)) => End::Failed(error),
            Some(Ok(_)) | None => End::Exit(Exit::Leave),
        }
    }

    fn on_signal(&mut self, signalled: Signalled) -> Result<(), End> {
        match signalled {
            Signalled::Interrupted => return Err(End::Interrupted),
            Signalled::HungUp => return Err(End::HungUp(ended_by_signal())),
            // A stop that omp saw coming has been dealt with.
            Signalled::Continued if self.tty.is_raw() => {}
            Signalled::Continued => {
                self.tty.take()?;
                self.screen.forget();
                self.change(0, App::regain_terminal);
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

    /// Changes the app, and has a frame drawn by `draw_at` at the latest.
    fn change(&mut self, draw_at: Millis, change: impl FnOnce(&mut App)) {
        self.app.now = now();
        change(&mut self.app);
        self.draw_at =
            Some(self.draw_at.unwrap_or(Millis::MAX).min(draw_at).max(self.resizing_until));
    }

    fn draw(&mut self) -> io::Result<()> {
        let size = self.tty.size();
        self.app.resize(size);
        if let Some(reach) = self.screen.resize(size) {
            self.screen.take_back(self.app.unsettle(reach));
        }
        let settled = if self.app.awaits_background() { Vec::new() } else { self.app.settled() };
        let frame =
            self.screen.frame(size, &settled, self.app.tail()) + &self.app.title_and_notification();
        self.drawn_at = self.app.now;
        self.draw_at = self.app.next_change();
        self.tty.write(&frame)
    }

    fn erase_tail(&mut self) -> io::Result<()> {
        self.draw_at = Some(0);
        let erased = self.screen.leave(self.tty.size(), &self.app.settled());
        self.tty.write(&erased)
    }

    async fn perform(&mut self, effect: Effect) -> Result<(), End> {
        match effect {
            Effect::Send(command, then) => {
                let is_urgent = matches!(command, Command::Cancel | Command::Answer { .. });
                self.requests.push_back(session_request(command, then));
                // The owner must see it even while an earlier prompt waits for an MCP server.
                if is_urgent {
                    self.send_all();
                }
            }
            Effect::Query(query) => self.jobs.push(query(self.link.peer.clone())),
            Effect::SessionRequest(request) => self.requests.push_back(request),
            Effect::Spawn(job) => self.jobs.push(job),
            Effect::Open(opening) => self.switch_session(opening).await,
            Effect::Write(sequence) => self.tty.write(&sequence)?,
            Effect::Lend(mut job) => {
                self.erase_tail()?;
                self.input = None;
                self.tty.give_back();
                let has_state = self.link.first_state.is_none();
                let change = tokio::select! {
                    change = &mut job => change,
                    // Answers to the job's own requests come behind the records, so those must not pile up.
                    lost = follow(&mut self.link, &mut self.app, &self.tty), if has_state => {
                        let change = job.await;
                        self.tty.take()?;
                        self.change(0, change);
                        return Err(End::Failed(lost));
                    }
                    () = self.signals.ended_from_outside() => return Err(End::HungUp(ended_by_signal())),
                };
                self.tty.take()?;
                self.signals.forget_interrupts().await;
                self.change(0, App::regain_terminal);
                self.change(0, change);
            }
            Effect::ClearScreen => {
                self.erase_tail()?;
                self.tty.write(&self.screen.clear(self.tty.size()))?;
            }
            Effect::Suspend => {
                self.erase_tail()?;
                self.tty.suspend()?;
                self.change(0, App::regain_terminal);
            }
            Effect::Exit(exit) => return Err(End::Exit(exit)),
        }
        Ok(())
    }

    /// Sends the waiting requests in order, without waiting for the answers to earlier ones.
    fn send_all(&mut self) {
        let peer = &self.link.peer;
        self.sent.extend(self.requests.drain(..).map(|request| request(peer.clone())));
    }

    /// The old session's work goes on. The terminal stays with that session if the new one cannot be opened.
    async fn switch_session(&mut self, opening: Opening) {
        match self.launcher.open(opening).await {
            Ok(mut link) => {
                let left = self.leave_session(false).await;
                self.app.report(left);
                self.app.access = link.peer.access();
                self.app.switch_to(std::mem::take(&mut link.state));
                self.link = link;
            }
            Err(error) => self.app.fail(&error),
        }
        self.change(0, |_| {});
    }

    /// Leaves the session. What was sent reaches it first, and what stopping it records is still drawn.
    async fn leave_session(&mut self, stop: bool) -> Result<(), UserError> {
        self.send_all();
        let answers = std::mem::take(&mut self.sent).collect::<Vec<_>>();
        let (app, link) = (&mut self.app, &mut self.link);
        let leaving = async {
            if let Some(Ok(state)) = OptionFuture::from(link.first_state.take()).await {
                app.state = state;
            }
            link.leave(stop, |records| app.apply(records)).await
        };
        let (changes, parting) = tokio::select! {
            biased;
            left = async { tokio::join!(biased; answers, leaving) } => left,
            () = self.signals.ended_from_outside() => return Err(ended_by_signal()),
        };
        for change in changes {
            change(&mut self.app);
        }
        self.app
            .effects
            .retain(|effect| !matches!(effect, Effect::Send(..) | Effect::SessionRequest(_)));
        parting.map(|parting| self.app.part(parting, stop))
    }
}

/// Keeps the app's state up to date, and returns only if the session is lost.
async fn follow(link: &mut Link, app: &mut App, tty: &Tty) -> UserError {
    loop {
        match link.records.next().await {
            Some(Ok(records)) => {
                if let Some(notification) = app.apply_out_of_sight(&records) {
                    // Whatever has the terminal will find out if it is gone.
                    let _ = tty.write(&notification);
                }
            }
            Some(Err(error)) => return error,
            None => {
                // The loop finds the end once it has the terminal again.
                link.records = futures_util::stream::empty().boxed_local();
                std::future::pending().await
            }
        }
    }
}

/// Most terminals wrap their rows anew when the window narrows. These few cut them.
fn reflows(host: &Host) -> bool {
    let term = host.workspace.variable("TERM").unwrap_or_default();
    let is_xterm = term.starts_with("xterm") && host.workspace.variable("XTERM_VERSION").is_some();
    !(is_xterm || term == "linux" || term.starts_with("st-") || term.starts_with("vt"))
}
