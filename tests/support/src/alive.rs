//! Whether a process still runs, and ending those that a test has left.

use rustix::process::{Pid, Signal, kill_process};

use crate::wait_until;

/// A zombie has ended too: in a container, nothing may be there to wait for it.
pub fn is_alive(pid: i32) -> bool {
    state_of(pid).is_some_and(|state| !matches!(state, 'Z' | 'X'))
}

#[track_caller]
pub fn wait_until_gone(pids: &[i32]) {
    wait_until("the processes to end", || !pids.iter().copied().any(is_alive));
}

/// Kills these processes, which the test has started, and waits until they have ended.
pub fn kill_all(pids: &[i32]) {
    for pid in pids.iter().copied().filter_map(Pid::from_raw) {
        let _ = kill_process(pid, Signal::KILL);
    }
    wait_until_gone(pids);
}

/// The processes that this one has started, and that are still its own.
#[cfg(target_os = "linux")]
pub(crate) fn children_of(parent: u32) -> Vec<i32> {
    let if_child = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let its_parent =
            String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?.parse();
        (its_parent == Ok(parent)).then_some(pid)
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(if_child).collect()
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn children_of(parent: u32) -> Vec<i32> {
    let mut pgrep = std::process::Command::new("pgrep");
    let listed = pgrep.args(["-P", &parent.to_string()]).output().unwrap().stdout;
    String::from_utf8_lossy(&listed).lines().map(|pid| pid.parse().unwrap()).collect()
}

/// A small Linux has no `ps`.
#[cfg(target_os = "linux")]
fn state_of(pid: i32) -> Option<char> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.chars().next()
}

#[cfg(not(target_os = "linux"))]
fn state_of(pid: i32) -> Option<char> {
    let mut ps = std::process::Command::new("ps");
    let state = ps.args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap().stdout;
    state.trim_ascii().first().copied().map(char::from)
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_process_is_alive_until_it_ends_though_nobody_has_waited_for_it() {
        let mut cat = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let pid = cat.id().try_into().unwrap();
        assert!(is_alive(pid));
        drop(cat.stdin.take());
        wait_until_gone(&[pid]);
        cat.wait().unwrap();
    }
}
