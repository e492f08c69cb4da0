//! A server that omp starts, and speaks to over its stdin and stdout.

use std::cell::RefCell;
use std::io;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use omp_host::process::{Child, Command, Pipes, Receiver, Sender};
use omp_host::{Host, blocking};
use tokio::io::AsyncReadExt;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::mcp::server_config::Program;

/// How long a server has to exit by itself once its stdin has closed.
const EXIT_TIMEOUT: Duration = Duration::from_millis(300);
const KEPT_STDERR: usize = 4096;
const SHOWN_LINES: usize = 5;

/// A server's process. Dropping it kills the server and all that it started.
pub struct Running {
    child: Child,
    stderr: Rc<RefCell<Vec<u8>>>,
    reading: JoinHandle<()>,
}

impl Running {
    pub async fn start(program: &Program, host: &Host) -> io::Result<(Self, (Receiver, Sender))> {
        let (Program { command, args, env, cwd }, host) = (program.clone(), host.clone());
        // Ten of these would otherwise hold up a frame.
        let spawned = blocking(move || {
            let cwd = cwd.map_or(host.workspace.cwd.clone(), |cwd| host.workspace.resolve(cwd));
            if !cwd.is_dir() {
                let cwd = cwd.display();
                return Err(io::Error::other(format!("its `cwd`, {cwd}, is no folder")));
            }
            let is_relative = command.contains('/') && !command.starts_with('~');
            let command = if is_relative { cwd.join(command) } else { command.into() };
            // No shell runs the command, yet people write its paths as they would for one.
            let expand = |argument: String| {
                let is_at_home = Path::new(&argument).starts_with("~");
                if is_at_home { host.workspace.resolve(argument) } else { argument.into() }
            };
            Command::new(command, &host.workspace)
                .args(args.into_iter().map(expand))
                .without_variables(host.secrets.credential_variables())
                .variables(env)
                .cwd(cwd)
                .spawn_piped()
        });
        let (child, Pipes { stdin, stdout, stderr }) = spawned.await?;
        let tail = Rc::default();
        let reading = tokio::task::spawn_local(keep_tail(stderr, Rc::clone(&tail)));
        Ok((Self { child, stderr: tail, reading }, (stdout, stdin)))
    }

    /// Waits for the process to end. What it started may hold its pipes open, so their end is no sign.
    pub async fn exited(&self) {
        let _ = self.child.wait().await;
    }

    /// How the process ended, and the end of its stderr.
    pub async fn exit_report(&mut self) -> String {
        let _ = timeout(EXIT_TIMEOUT, async { tokio::join!(self.child.wait(), &mut self.reading) })
            .await;
        let end = match self.child.try_wait() {
            Ok(Some(exit)) => format!("it ended ({exit})"),
            Ok(None) | Err(_) => "it closed its stdin or stdout".into(),
        };
        let said = String::from_utf8_lossy(&self.stderr.borrow()).into_owned();
        // The frames of a stack trace would crowd out its message.
        let tells = |line: &&str| !line.trim().is_empty() && !line.starts_with("  ");
        let lines: Vec<_> = said.lines().filter(tells).collect();
        match &lines[lines.len().saturating_sub(SHOWN_LINES)..] {
            [] => end,
            lines => format!("{end} after saying: {}", lines.join(" | ")),
        }
    }

    /// Ends the process, once its stdin has closed.
    pub async fn end(self) {
        let _ = timeout(EXIT_TIMEOUT, self.child.wait()).await;
        self.child.terminate().await;
    }
}

async fn keep_tail(mut stderr: Receiver, tail: Rc<RefCell<Vec<u8>>>) {
    let mut buffer = vec![0; KEPT_STDERR];
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        let mut tail = tail.borrow_mut();
        tail.extend_from_slice(&buffer[..count]);
        let surplus = tail.len().saturating_sub(KEPT_STDERR);
        tail.drain(..surplus);
    }
}
