//! A run of the program, while it lasts and after.

use std::fmt;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::wait::{DEADLINE, poll};

/// Text that differs from run to run, and what stands for it in a snapshot.
pub(crate) type Placeholders = Vec<(String, &'static str)>;

/// A run that has ended. It displays as all that the user saw: stdout, stderr and `[exit N]`.
#[derive(Clone, Debug)]
pub struct Run {
    pub stdout: String,
    pub stderr: String,
    /// 128 and the signal's number, if one ended it.
    pub code: i32,
    placeholders: Placeholders,
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == code, "expected exit {code}, but got:\n{self}");
        self
    }

    /// Stdout as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in:\n{self}"))
    }

    /// Stdout as one JSON value a line, without the result that ends JSON mode.
    pub fn events(&self) -> Vec<Value> {
        let mut lines = json_lines(&self.stdout);
        lines.pop_if(|last| last["type"] == "result");
        lines
    }

    /// The last line of JSON mode.
    #[track_caller]
    pub fn result(&self) -> Value {
        let last = json_lines(&self.stdout).pop().filter(|last| last["type"] == "result");
        last.unwrap_or_else(|| panic!("no result ends:\n{self}"))
    }
}

impl fmt::Display for Run {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seen = format!("{}{}[exit {}]", self.stdout, self.stderr, self.code);
        let replace =
            |seen: String, (text, placeholder): &(String, &str)| seen.replace(text, placeholder);
        formatter.write_str(&self.placeholders.iter().fold(seen, replace))
    }
}

/// A process that is killed when this is dropped.
pub struct Running {
    child: Child,
    stdout: Output,
    stderr: Output,
    placeholders: Placeholders,
}

impl Running {
    pub(crate) fn start(command: &mut Command, placeholders: Placeholders) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let stdout = Output::collect(child.stdout.take().unwrap());
        let stderr = Output::collect(child.stderr.take().unwrap());
        Self { child, stdout, stderr, placeholders }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// The whole lines of stdout so far, as JSON.
    pub fn events(&self) -> Vec<Value> {
        json_lines(self.stdout().rsplit_once('\n').unwrap_or_default().0)
    }

    /// The first line of stdout whose `type` is `kind`.
    #[track_caller]
    pub fn until(&self, kind: &str) -> Value {
        self.until_event(|event| event["type"] == kind)
    }

    #[track_caller]
    pub fn until_event(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        self.watch("an event", || self.events().into_iter().find(&wanted))
    }

    /// Waits for `text` on stdout or stderr.
    #[track_caller]
    pub fn until_output(&self, text: &str) {
        self.watch(text, || {
            (self.stdout().contains(text) || self.stderr().contains(text)).then_some(())
        });
    }

    /// Writes a line to a process from [`Scenario::converse`](crate::Scenario::converse).
    pub fn send(&mut self, line: impl fmt::Display) {
        self.write(format!("{line}\n").as_bytes()).unwrap();
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        self.child.stdin.as_mut().expect("stdin is a pipe").write_all(bytes)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Ctrl+C.
    #[track_caller]
    pub fn interrupt(self) -> Run {
        self.signal(Signal::INT);
        self.wait()
    }

    /// `kill -9`.
    #[track_caller]
    pub fn kill(self) -> Run {
        self.signal(Signal::KILL);
        self.wait()
    }

    /// Closes stdin and waits for the end.
    #[track_caller]
    pub fn wait(self) -> Run {
        self.wait_up_to(DEADLINE)
    }

    /// For a run that needs more than a minute, such as one with a real model.
    #[track_caller]
    pub fn wait_up_to(mut self, limit: Duration) -> Run {
        drop(self.child.stdin.take());
        let closed = || self.stdout.reader.is_finished() && self.stderr.reader.is_finished();
        let Some(status) = poll(limit, || self.child.try_wait().unwrap().filter(|_| closed()))
        else {
            self.give_up("the end")
        };
        let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap());
        Run {
            stdout: self.stdout(),
            stderr: self.stderr(),
            code,
            placeholders: self.placeholders.clone(),
        }
    }

    #[track_caller]
    fn watch<T>(&self, what: &str, look: impl Fn() -> Option<T>) -> T {
        let outcome = poll(DEADLINE, || {
            let ended = self.stdout.reader.is_finished() && self.stderr.reader.is_finished();
            Some(look()).filter(|found| found.is_some() || ended)
        });
        let Some(found) = outcome.flatten() else { self.give_up(what) };
        found
    }

    #[track_caller]
    fn give_up(&self, what: &str) -> ! {
        panic!(
            "waited in vain for {what}\n--- stdout\n{}\n--- stderr\n{}",
            self.stdout(),
            self.stderr()
        )
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

struct Output {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Output {
    fn collect(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = bytes.clone();
        let reader = std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                sink.lock().unwrap().extend_from_slice(&buffer[..count]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

fn json_lines(text: &str) -> Vec<Value> {
    let parse =
        |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in {line:?}"));
    text.lines().map(parse).collect()
}
