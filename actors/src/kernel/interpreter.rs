//! A running interpreter: its start, its time between cells, and its end.

use std::path::{Path, PathBuf};
use std::time::Duration;

use omp_engine::UserError;
use omp_engine::cells::Language;
use omp_host::Config;
use omp_host::process::{Child, Exit};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::channel::Channel;
use super::frames::{self, Frame};
use super::launch::{self, Candidate};
use super::output_merger::RunnerEvent;
use super::runners;

/// The time that an interpreter has to flush its files and run `atexit`.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
/// A thread that floods between cells gets one read in this time.
const IDLE_PACE: Duration = Duration::from_millis(5);
const MAX_BACKLOG: usize = 8 * 1024;

/// A process of Python, Node.js or Bun that runs omp's runner.
pub(super) struct Interpreter {
    pub child: Child,
    pub channel: Channel,
    pub backlog: Backlog,
}

/// Which interpreter was started for a language.
pub struct Probe {
    pub program: PathBuf,
    pub version: String,
    /// For each virtual environment of the project that was not used, why not.
    pub passed_over: Vec<String>,
}

/// Starts the interpreter that cells would get, and stops it again.
pub async fn probe(language: Language, config: &Config) -> Result<Probe, UserError> {
    let started =
        omp_host::awake::timeout(PROBE_TIMEOUT, Interpreter::start(language, config)).await;
    let (interpreter, probe) = started.map_err(|_| {
        UserError::new(format!("{} did not start in time", language.name()))
            .hint(launch::remedy(language))
    })??;
    interpreter.shut_down().await;
    Ok(probe)
}

impl Interpreter {
    /// Starts the first candidate that works. `python` may be Python 2, or a shim with nothing behind it, so each
    /// candidate has to prove itself.
    pub async fn start(language: Language, config: &Config) -> Result<(Self, Probe), UserError> {
        let candidates = launch::candidates(language, config)?;
        let runner = runners::unpack(language, &config.workspace.home)?;
        let (mut faults, mut passed_over) = (Vec::new(), Vec::new());
        for Candidate { program, packages } in candidates {
            let name = program.display();
            let fault = if packages.as_ref().is_some_and(|it| !config.trusts_packages(it)) {
                format!("`{name}` may have come with the project, so it needs `omp trust`")
            } else {
                match Self::start_one(language, &program, &runner, config).await {
                    Ok((interpreter, version)) => {
                        return Ok((interpreter, Probe { program, version, passed_over }));
                    }
                    Err(fault) => format!("`{name}` did not start: {fault}"),
                }
            };
            passed_over.extend(packages.map(|_| fault.clone()));
            faults.push(fault);
        }
        Err(UserError::new(faults.join("\n")).hint(launch::remedy(language)))
    }

    async fn start_one(
        language: Language,
        program: &Path,
        runner: &Path,
        config: &Config,
    ) -> Result<(Self, String), String> {
        let (child, mut channel) =
            Channel::open(|token| launch::command(language, program, runner, token, config))
                .map_err(|error| error.to_string())?;
        let mut backlog = Backlog::default();
        loop {
            match channel.next(&child).await {
                RunnerEvent::Frame(Frame::Ready { version }) => {
                    return Ok((Self { child, channel, backlog }, version));
                }
                RunnerEvent::Exited(exit) => {
                    return Err(format!("{} ({exit})", backlog.take().trim()).trim().to_owned());
                }
                event => backlog.keep(event, &mut channel),
            }
        }
    }

    /// Puts the interpreter aside between cells. It is still read, or a server that a cell started would stall once it
    /// had filled the pipe with its log.
    pub fn rest(mut self) -> IdleInterpreter {
        let wake = CancellationToken::new();
        let guard = wake.clone().drop_guard();
        let task = actix::spawn(async move {
            let exit = wake.run_until_cancelled(self.listen(IDLE_PACE)).await;
            let exit = exit.or_else(|| self.child.try_wait().ok().flatten());
            (self, exit)
        });
        IdleInterpreter { guard, task }
    }

    /// Asks the interpreter to exit, and then ends it by force. Whatever the cells started ends too.
    pub async fn shut_down(mut self) {
        self.channel.close_stdin();
        if timeout(EXIT_TIMEOUT, self.listen(Duration::ZERO)).await.is_err() {
            self.child.terminate().await;
        }
    }

    async fn listen(&mut self, pace: Duration) -> Exit {
        loop {
            match self.channel.next(&self.child).await {
                RunnerEvent::Exited(exit) => return exit,
                event => self.backlog.keep(event, &mut self.channel),
            }
            sleep(pace).await;
        }
    }
}

/// An interpreter between cells. Dropping it kills the process.
pub(super) struct IdleInterpreter {
    guard: DropGuard,
    task: JoinHandle<(Interpreter, Option<Exit>)>,
}

impl IdleInterpreter {
    /// Takes the interpreter back, with its exit if it died meanwhile.
    pub async fn wake(self) -> Option<(Interpreter, Option<Exit>)> {
        drop(self.guard);
        self.task.await.ok()
    }
}

/// The end of what was printed while no cell ran.
#[derive(Default)]
pub(super) struct Backlog {
    bytes: Vec<u8>,
    dropped: usize,
}

impl Backlog {
    pub fn keep(&mut self, event: RunnerEvent, channel: &mut Channel) {
        match event {
            RunnerEvent::Output(bytes) => self.bytes.extend_from_slice(&bytes),
            RunnerEvent::Frame(Frame::Display { bundle }) => {
                let text = bundle.into_text().unwrap_or_else(|| "[an image]".into());
                self.bytes.extend_from_slice(format!("{text}\n").as_bytes());
            }
            RunnerEvent::Frame(Frame::Call { id, .. }) => channel.send(&frames::reply(id, None)),
            RunnerEvent::Frame(_) | RunnerEvent::Exited(_) => {}
        }
        self.dropped += self.bytes.drain(..self.bytes.len().saturating_sub(MAX_BACKLOG)).len();
    }

    pub fn take(&mut self) -> String {
        let Self { bytes, dropped } = std::mem::take(self);
        let text = String::from_utf8_lossy(&bytes);
        if dropped > 0 { format!("[{dropped} bytes left out]\n{text}") } else { text.into() }
    }
}
