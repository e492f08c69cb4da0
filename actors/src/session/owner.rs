//! A detached owner: a process that holds one session, and depends on no terminal.
//!
//! Its *starter* runs omp again with [`FLAG`] and one end of a socket pair for stdin, and sends a [`Launch`] there. From
//! then on the starter is a client like any other, so a session needs no folder before its first prompt.
//!
//! Invariant: it exits once it has no client and no work. Jobs alone keep it for a bounded time.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use omp_engine::{State, UserError};
use omp_host::settings::Registry;
use omp_host::{Host, Variables};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::timeout;

use super::connection::{self, Transport};
use super::presence::Presence;
use super::settings::KEEP_JOBS;
use super::socket::{self, CLOSE_TIMEOUT};
use super::{Opening, Options, Services, Session};

/// The only argument of an owner's process.
pub const FLAG: &str = "--session-owner";
const MAX_PANICS: usize = 16;

/// The session that an owner is to open, and the flags of the run. Paths are bytes, since JSON's text must be UTF-8.
#[derive(Serialize, Deserialize)]
pub(super) struct Launch {
    /// The id of the session to resume.
    resume: Option<String>,
    is_unsaved: bool,
    cwd: OsString,
    config_files: Vec<OsString>,
    options: Options,
}

impl Launch {
    pub fn new(services: &Services, opening: &Opening) -> Self {
        Self {
            resume: match opening {
                Opening::Resume(folder) => Some(folder.id().to_owned()),
                Opening::New | Opening::Unsaved => None,
            },
            is_unsaved: matches!(opening, Opening::Unsaved),
            cwd: services.host.workspace.cwd.clone().into(),
            config_files: services.options.flags.config_files.iter().map(Into::into).collect(),
            options: services.options.clone(),
        }
    }

    fn open(line: &str, registry: Registry, on_load: fn(&Host)) -> Result<Session, UserError> {
        let Self { resume, is_unsaved, cwd, config_files, mut options } =
            serde_json::from_str(line).map_err(|_| replaced())?;
        options.flags.config_files = config_files.into_iter().map(Into::into).collect();
        let variables = std::env::vars_os().collect();
        let services = Services::load(cwd.as_ref(), variables, options, registry)?;
        on_load(&services.host);
        let opening = match resume {
            Some(id) => Opening::Resume(services.host.workspace.store().folder(&id)),
            None if is_unsaved => Opening::Unsaved,
            None => Opening::New,
        };
        Session::open(Arc::new(services), opening)
    }
}

/// The error for a starter whose new owner is of another version.
pub(super) fn replaced() -> UserError {
    UserError::new("omp's program has been replaced since this terminal started")
        .hint("quit, and start omp again")
}

/// Starts an owner on this end of a socket pair, where a failure to start is told too. A thread does that and collects
/// the process, so the caller waits for neither.
pub(super) fn spawn(stream: UnixStream, variables: Variables) {
    std::thread::spawn(move || {
        let start = || {
            let mut program = std::env::current_exe()?;
            // After an upgrade, Linux still has the program that this process runs.
            if !program.exists() && Path::new("/proc/self/exe").exists() {
                program = "/proc/self/exe".into();
            }
            let mut command = Command::new(program);
            command.arg0("omp").arg(FLAG).env_clear().envs(variables);
            command.stdin(OwnedFd::from(stream.try_clone()?));
            command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()
        };
        match start() {
            Ok(mut owner) => {
                drop(stream);
                let _ = owner.wait();
            }
            Err(error) => {
                let error = UserError::new(format!("cannot start the session's process: {error}"));
                socket::refuse(stream, error.hint("`omp -p` runs without one"));
            }
        }
    });
}

/// Is the whole life of an owner's process. `on_load` sees the settings before the session opens, and `interrupted`
/// closes the session early.
pub async fn run(
    registry: Registry,
    on_load: fn(&Host),
    interrupted: impl Future<Output = ()>,
) -> io::Result<()> {
    // Leaves the terminal's session, so that neither its keys nor its hang-up reach this process.
    let _ = rustix::process::setsid();
    let stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    stream.set_nonblocking(true)?;
    let (input, output) = tokio::net::UnixStream::from_std(stream.try_clone()?)?.into_split();
    let (mut input, mut line) = (BufReader::new(input), String::new());
    input.read_line(&mut line).await?;
    let session = match Launch::open(&line, registry, on_load) {
        Ok(session) => session,
        Err(error) => {
            socket::refuse(stream, error);
            return Ok(());
        }
    };
    let presence = &session.handle.presence;
    presence.is_detached.store(true, Ordering::Relaxed);
    keep_panics(presence.clone());
    let closing = session.close_requested();
    let starter = connection::serve(session.handle.clone(), Transport::Starter, input, output);
    let starter = actix::spawn(starter);
    tokio::select! {
        () = closing => {}
        () = interrupted => {}
        () = until_unneeded(&session) => {}
    }
    presence.closing.cancel();
    // The clients hear of a failure through their feeds.
    let _ = session.close().await;
    let _ = timeout(CLOSE_TIMEOUT, starter).await;
    Ok(())
}

fn keep_panics(presence: Arc<Presence>) {
    std::panic::set_hook(Box::new(move |panic| {
        let mut panics = presence.panics.lock();
        if panics.len() < MAX_PANICS {
            panics.push(format!("omp {panic}"));
        }
    }));
    omp_store::silence_caught_panics();
}

/// Returns once the session has no client, and no work that keeps it.
async fn until_unneeded(session: &Session) {
    let presence = &session.handle.presence;
    let mut clients = presence.clients.subscribe();
    loop {
        let _ = clients.wait_for(|count| *count == 0).await;
        if presence.is_unsaved {
            return;
        }
        // Even a client that has come and gone may have started work that the feed has yet to show.
        tokio::select! {
            biased;
            _ = clients.changed() => {}
            _ = until_work_is_done(session) => return,
        }
    }
}

/// Returns once nothing runs, or nothing but jobs has for too long. It fails if the log does.
async fn until_work_is_done(session: &Session) -> Result<(), UserError> {
    let keep_jobs = Duration::from_secs(session.services().host.config.get(&KEEP_JOBS).into());
    let mut feed = session.follow().await?;
    while feed.state().has_work() {
        feed.until(State::is_idle).await?;
        let changes = feed.until(|state| !state.is_idle() || !state.has_work());
        let Ok(changed) = timeout(keep_jobs, changes).await else { break };
        changed?;
    }
    Ok(())
}
