//! The memory actor of one session, and the handle through which the session reaches it.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Context, Handler, Message, ResponseFuture};
use omp_engine::memory::Backend;
use omp_engine::{Report, Severity, State};
use omp_store::SessionFolder;
use omp_tools::Reporter;
use tokio_util::sync::CancellationToken;

use super::failures::FailureReporter;
use super::hindsight::{Recaller, Uploader};
use super::{Memories, Scope, local};
use crate::supervised::{PANICKED, Supervised};

/// Notes wait this long for others to go with them, unless their turn ends first.
const NOTES_DELAY: Duration = Duration::from_secs(5);

/// A session's handle on its memory actor. With the backend `off`, the actor never starts.
pub struct Memory {
    memories: Arc<Memories>,
    /// For a subagent, the session that faces the user.
    topmost: Option<Reporter>,
    reporter: Reporter,
    actor: Supervised<MemoryActor>,
}

impl Memory {
    pub fn new(
        memories: Arc<Memories>,
        topmost: Option<Reporter>,
        folder: &SessionFolder,
        reporter: Reporter,
    ) -> Self {
        let (session, to_session) = (folder.clone(), reporter.clone());
        let shared = memories.clone();
        let actor = Supervised::new(move || MemoryActor {
            failures: Rc::new(FailureReporter::new(Scope::of(&shared), to_session.clone())),
            session: session.clone(),
            running: Running::Off,
            stop: CancellationToken::new(),
        });
        Self { memories, topmost, reporter, actor }
    }

    /// Whether the actor has work. A subagent has its parent's section of the prompt, and its parent's log has its
    /// report and its notes.
    fn is_needed(&self) -> bool {
        self.topmost.is_none()
            && (self.memories.backend() != Backend::Off || self.actor.running().is_some())
    }

    pub fn hear(&self, news: News) {
        if self.is_needed() {
            self.actor.address().do_send(news);
        }
    }

    /// Memory's section of the system prompt, for the turn that is being prepared.
    pub async fn prompt(&self) -> Option<Arc<str>> {
        if let Some(parent) = &self.topmost {
            return parent.state().await.memory.prompt.filter(|prompt| !prompt.is_empty());
        }
        if !self.is_needed() {
            return None;
        }
        let state = self.reporter.state().await;
        let (turn, cancel) = (state.turn.as_ref()?.seq, CancellationToken::new());
        let (is_settled, was_complete) = (state.memory.prompt.is_some(), state.memory.recalled);
        // Esc drops this future, and the actor's wait must end with it.
        let _waiting = cancel.clone().drop_guard();
        match self.actor.address().send(Recall { state, cancel }).await {
            Ok(Some((text, complete)))
                if !is_settled || !text.is_empty() || complete != was_complete =>
            {
                self.reporter.report(Report::Recalled { turn, text, complete }).await
            }
            Ok(_) => {}
            Err(_) => {
                self.actor.retire();
                self.reporter.notice(Severity::Warning, format!("Memory: {PANICKED}.")).await;
            }
        }
        self.reporter.state().await.memory.prompt.filter(|prompt| !prompt.is_empty())
    }

    /// Sends what is left, if that is quick. The log holds whatever is not.
    pub async fn close(&self) {
        if self.is_needed() {
            let _ = self.actor.address().send(Close).await;
        }
    }
}

/// What a session tells its memory actor.
#[derive(Clone, Copy, Message)]
#[rtype(result = "()")]
pub enum News {
    Opened,
    TurnEnded,
    NoteSaved,
}

/// Asks what the model is to be told. The answer also says whether no recall is owed any more.
#[derive(Message)]
#[rtype(result = "Option<(String, bool)>")]
struct Recall {
    state: State,
    cancel: CancellationToken,
}

#[derive(Message)]
#[rtype(result = "()")]
struct Close;

/// Runs the backend that is in force, for one session.
struct MemoryActor {
    failures: Rc<FailureReporter>,
    session: SessionFolder,
    running: Running,
    /// Ends all that the running backend does.
    stop: CancellationToken,
}

#[derive(Clone)]
enum Running {
    Off,
    Local,
    Hindsight(Rc<Recaller>, Rc<Uploader>),
}

impl MemoryActor {
    /// Stops the old backend and starts the new one, if the settings have changed.
    fn follow_settings(&mut self) {
        let wanted = self.failures.scope.memories.backend();
        if let (Backend::Off, Running::Off)
        | (Backend::Local, Running::Local)
        | (Backend::Hindsight, Running::Hindsight(..)) = (wanted, &self.running)
        {
            return;
        }
        std::mem::take(&mut self.stop).cancel();
        let failures = self.failures.clone();
        self.running = match wanted {
            Backend::Off => Running::Off,
            Backend::Local if !failures.scope.keeps(&self.session) => Running::Local,
            Backend::Local => {
                self.spawn(async move {
                    if let Err(error) = local::catch_up(&failures.scope).await {
                        failures.failed(error).await;
                    }
                });
                Running::Local
            }
            Backend::Hindsight => {
                let uploader = Rc::new(Uploader::new(failures.clone(), self.session.clone()));
                self.spawn(uploader.clone().deliver());
                Running::Hindsight(Rc::new(Recaller::new(failures, self.stop.clone())), uploader)
            }
        };
    }

    fn spawn(&self, work: impl Future<Output = ()> + 'static) {
        actix::spawn(self.stop.clone().run_until_cancelled_owned(work));
    }
}

impl Actor for MemoryActor {
    type Context = Context<Self>;
}

impl Drop for MemoryActor {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

impl Handler<News> for MemoryActor {
    type Result = ();

    fn handle(&mut self, news: News, _: &mut Context<Self>) {
        self.follow_settings();
        let Running::Hindsight(_, uploader) = self.running.clone() else { return };
        match news {
            News::TurnEnded if uploader.count_turn() => self.spawn(uploader.deliver()),
            News::NoteSaved if uploader.count_note() => self.spawn(async {
                tokio::time::sleep(NOTES_DELAY).await;
                uploader.deliver().await;
            }),
            News::Opened | News::TurnEnded | News::NoteSaved => {}
        }
    }
}

impl Handler<Recall> for MemoryActor {
    type Result = ResponseFuture<Option<(String, bool)>>;

    fn handle(&mut self, Recall { state, cancel }: Recall, _: &mut Context<Self>) -> Self::Result {
        self.follow_settings();
        let (running, failures) = (self.running.clone(), self.failures.clone());
        Box::pin(async move {
            match (running, state.memory.choice.backend) {
                (Running::Local, Backend::Local) => match local::block(&failures.scope, &state) {
                    Ok(text) => Some((text, true)),
                    Err(error) => {
                        failures.failed(error).await;
                        Some((String::new(), true))
                    }
                },
                (Running::Hindsight(recaller, _), Backend::Hindsight) => {
                    cancel.run_until_cancelled(recaller.recall(&state)).await
                }
                _ => None,
            }
        })
    }
}

impl Handler<Close> for MemoryActor {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: Close, _: &mut Context<Self>) -> Self::Result {
        self.follow_settings();
        self.failures.is_closing.set(true);
        let (running, stop) = (self.running.clone(), self.stop.clone());
        Box::pin(async move {
            if let Running::Hindsight(_, uploader) = running {
                uploader.finish().await;
            }
            stop.cancel();
        })
    }
}

#[cfg(test)]
impl Memory {
    pub fn doom(&self) -> tokio_util::sync::DropGuard {
        self.actor.doom()
    }
}
