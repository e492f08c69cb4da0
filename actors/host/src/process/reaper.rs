//! Sees to it that no child outlives omp.
//!
//! The reaper is one small shell for the whole process, started at first need. It reads the ids of sessions from a pipe
//! whose other end only omp holds, so the pipe closes however omp ends.

use std::ffi::CString;
use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, WaitOptions, waitpid};

use super::command::{USUAL_PATH, null};
use super::sandbox::Confinement;
use super::system::{self, Launch};

/// How long a released session waits to be looked at. Looking for empty sessions takes a pass over all processes, which
/// is too slow to do after each command.
const SWEEP_AFTER: Duration = Duration::from_secs(1);

static REAPER: Mutex<Reaper> =
    Mutex::new(Reaper { shell: None, sessions: Vec::new(), released: Vec::new(), sweeping: false });

struct Reaper {
    shell: Option<(Pid, PipeWriter)>,
    sessions: Vec<Pid>,
    /// Those of `sessions` that no `Child` stands for any longer.
    released: Vec<Pid>,
    sweeping: bool,
}

/// Starts a process as the leader of a session that the reaper knows.
pub(super) fn spawn(launch: &Launch, confinement: Option<&Confinement>) -> io::Result<Pid> {
    let mut reaper = REAPER.lock();
    let pipe = reaper.pipe()?.as_fd();
    let start = || system::start(launch, Some(pipe));
    let (leader, started) =
        confinement.map_or_else(start, |confinement| confinement.apply(start))?;
    reaper.sessions.push(leader);
    drop(reaper);
    started.map(|()| leader).inspect_err(|_| release(leader))
}

/// Has the session forgotten once it is empty.
pub(super) fn release(leader: Pid) {
    let mut reaper = REAPER.lock();
    reaper.released.push(leader);
    if !reaper.sweeping {
        reaper.sweeping = std::thread::Builder::new().name("sweeper".into()).spawn(sweep).is_ok();
    }
}

/// Forgets the released sessions that have become empty. A session that is not empty yet is looked at again after the
/// next release, so an idle omp has no timer.
fn sweep() {
    loop {
        std::thread::sleep(SWEEP_AFTER);
        let released = REAPER.lock().released.clone();
        let members = system::members(&released);

        let mut reaper = REAPER.lock();
        reaper.sweeping = reaper.released.len() > released.len();
        for leader in released {
            if members.iter().all(|(_, session)| *session != leader) {
                reaper.forget(leader);
            }
        }
        if !reaper.sweeping {
            return;
        }
    }
}

impl Reaper {
    /// Starts the reaper if there is none, or if somebody has killed it.
    fn pipe(&mut self) -> io::Result<&PipeWriter> {
        self.shell.take_if(|(id, _)| !matches!(waitpid(Some(*id), WaitOptions::NOHANG), Ok(None)));
        let (_, pipe) = match &mut self.shell {
            Some(shell) => shell,
            none => none.insert(start_shell(&self.sessions)?),
        };
        Ok(pipe)
    }

    fn forget(&mut self, leader: Pid) {
        if let Some((_, pipe)) = &mut self.shell {
            let _ = pipe.write_all(format!("- {leader}\n").as_bytes());
        }
        self.sessions.retain(|session| *session != leader);
        if !matches!(waitpid(Some(leader), WaitOptions::NOHANG), Ok(None)) {
            self.released.retain(|session| *session != leader);
        }
    }
}

fn start_shell(sessions: &[Pid]) -> io::Result<(Pid, PipeWriter)> {
    let (input, mut pipe) = io::pipe()?;
    let null = null()?;
    let script = CString::new(include_str!("reaper.sh"))?;
    let launch = Launch {
        arguments: vec![c"/bin/sh".into(), c"-c".into(), script],
        variables: vec![CString::new(format!("PATH={USUAL_PATH}"))?],
        cwd: c"/".into(),
        streams: [input.as_fd(), null.as_fd(), null.as_fd()],
    };
    let (id, started) = system::start(&launch, None)?;
    started?;
    for leader in sessions {
        pipe.write_all(format!("+ {leader}\n").as_bytes())?;
    }
    Ok((id, pipe))
}
