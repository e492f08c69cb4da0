//! The socket of a live session: `socket` in its folder, which only its user can enter.
//!
//! Invariant: only the holder of the session's lock binds or removes it, so one that it finds there is stale.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use omp_engine::UserError;
use omp_engine::rpc::Control;
use omp_host::process::may_be_sandboxed;
use omp_store::{Scratch, SessionFolder};
use tokio::io::BufReader;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};

use super::connection::{self, Transport};
use super::handle::Handle;

const NAME: &str = "socket";
const MAX_CLIENTS: usize = 64;
/// How long a closing session waits for its clients to take the last lines.
pub const CLOSE_TIMEOUT: Duration = Duration::from_millis(300);
/// After `accept` has failed, as it does while the process is out of descriptors.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(200);

/// A bound socket, with the task that serves its clients.
pub struct Socket {
    path: PathBuf,
    closing: oneshot::Sender<()>,
    server: JoinHandle<()>,
}

impl Socket {
    pub fn serve(session: Handle) -> io::Result<Self> {
        let folder = &session.folder;
        let path = folder.path().join(NAME);
        let _ = fs::remove_file(&path);
        let listener = by_short_path(folder, |path| UnixListener::bind(path))?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        let (closing, closed) = oneshot::channel();
        Ok(Self { path, closing, server: actix::spawn(accept(listener, session, closed)) })
    }

    /// Removes the socket. The task that it returns ends once every client has been told, or has had its chance.
    pub fn close(self) -> JoinHandle<()> {
        let _ = fs::remove_file(&self.path);
        drop(self.closing);
        self.server
    }
}

async fn accept(listener: UnixListener, session: Handle, mut closed: oneshot::Receiver<()>) {
    let mut clients = JoinSet::new();
    // Those who come while the session closes are kept waiting until its lock is free, so that they can take it.
    let mut late = Vec::new();
    loop {
        tokio::select! {
            _ = &mut closed => break,
            Some(_) = clients.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) if !is_own_user(&stream) => {}
                Ok((stream, _)) if let Some(error) = objection(&stream, clients.len() + late.len()) => {
                    if let Ok(stream) = stream.into_std() {
                        refuse(stream, error);
                    }
                }
                Ok((stream, _)) if session.presence.closing.is_cancelled() => late.push(stream),
                Ok((stream, _)) => {
                    let (input, output) = stream.into_split();
                    let input = BufReader::new(input);
                    clients.spawn_local(connection::serve(session.clone(), Transport::Socket, input, output));
                }
                Err(_) => tokio::time::sleep(ACCEPT_RETRY_DELAY).await,
            },
        }
    }
    drop(late);
    let all_told = async { while clients.join_next().await.is_some() {} };
    let _ = tokio::time::timeout(CLOSE_TIMEOUT, all_told).await;
}

/// Why a new client cannot be served beside this many others.
fn objection(stream: &UnixStream, clients: usize) -> Option<UserError> {
    // A process of another pid namespace has the id 0 here, and no sandbox of ours makes a namespace.
    let pid = stream.peer_cred().ok().and_then(|peer| peer.pid()).filter(|pid| *pid != 0);
    if pid.is_some_and(may_be_sandboxed) {
        let error = UserError::new("a sandboxed process cannot attach to a session");
        return Some(error.hint("attach from a shell that does not have `no_new_privs` set"));
    }
    (clients >= MAX_CLIENTS).then(|| {
        UserError::new(format!("{MAX_CLIENTS} clients are attached to the session already"))
            .hint("close one of them")
    })
}

/// Tells a new client why it is not served.
pub fn refuse(mut stream: std::os::unix::net::UnixStream, error: UserError) {
    let line = format!("{}\n", serde_json::json!(Control::refusal(error)));
    // A new socket has room for one line.
    let _ = stream.write_all(line.as_bytes());
}

/// The modes say the same, but a copy or a mount may not have kept them.
fn is_own_user(stream: &UnixStream) -> bool {
    stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw())
}

/// Connects to the socket of the session in this folder.
pub async fn connect(folder: &SessionFolder) -> io::Result<UnixStream> {
    let folder = folder.clone();
    let connect =
        move || by_short_path(&folder, |path| std::os::unix::net::UnixStream::connect(path));
    let stream = tokio::task::spawn_blocking(connect).await??;
    stream.set_nonblocking(true)?;
    UnixStream::from_std(stream)
}

/// A socket's address holds about 100 bytes. A longer path is reached through a link that lasts for the one call.
fn by_short_path<T>(
    folder: &SessionFolder,
    open: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    let path = folder.path().join(NAME);
    if SocketAddr::from_pathname(&path).is_ok() {
        return open(&path);
    }
    // Not TMPDIR, which can be as long.
    let private = Scratch::within("/tmp".as_ref())?;
    let link = private.path().join("session");
    std::os::unix::fs::symlink(folder.path(), &link)?;
    open(&link.join(NAME))
}
