//! A program in a pseudo-terminal, and an emulator that shows what a person would see.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, ioctl_tiocsctty, kill_process, setsid};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::Scenario;
use crate::alive::{children_of, kill_all};
use crate::wait::{DEADLINE, poll};

const SCROLLBACK_ROWS: usize = 10_000;
const FRAME_BEGINS: &[u8] = b"\x1b[?2026h";
const FRAME_ENDS: &[u8] = b"\x1b[?2026l";

/// The program and the owners that it has started are killed when this is dropped. The terminal answers none of its queries.
pub struct Terminal {
    child: Child,
    master: File,
    display: Arc<Mutex<Display>>,
    reader: JoinHandle<()>,
}

struct Display {
    emulator: vt100::Parser,
    bytes: Vec<u8>,
    /// How many of them the emulator has had. Like a real terminal, it shows no half of a synchronized frame.
    shown: usize,
}

impl Scenario {
    /// omp in a window of 80 by 24, once it has drawn its prompt.
    #[track_caller]
    pub fn terminal<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Terminal {
        let terminal = Terminal::start(self.command(arguments), 80, 24);
        terminal.until("───");
        terminal
    }
}

impl Terminal {
    pub fn start(mut command: Command, columns: u16, rows: u16) -> Self {
        let master = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        fcntl_setfd(&master, FdFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave =
            rustix::fs::open(ptsname(&master, Vec::new()).unwrap(), flags, Mode::empty()).unwrap();
        tcsetwinsize(&slave, window(columns, rows)).unwrap();

        // The emulator is an xterm in this: it cuts rows when the window narrows, and does not wrap them anew.
        // It has 16 colours unless a test sets `COLORTERM`, so omp does not ask for its background.
        command.env("TERM", "xterm").env("XTERM_VERSION", "vt100");
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        // SAFETY: between fork and exec this makes two system calls, and allocates nothing.
        #[allow(unsafe_code)]
        unsafe {
            command
                .pre_exec(|| Ok(setsid().and_then(|_| ioctl_tiocsctty(rustix::stdio::stdin()))?));
        }
        let child = command.spawn().unwrap();

        let emulator = vt100::Parser::new(
            rows.try_into().unwrap(),
            columns.try_into().unwrap(),
            SCROLLBACK_ROWS,
        );
        let display = Arc::new(Mutex::new(Display { emulator, bytes: Vec::new(), shown: 0 }));
        let (mut output, sink) = (master.try_clone().unwrap(), display.clone());
        let reader = std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(count @ 1..) = output.read(&mut buffer) {
                sink.lock().unwrap().receive(&buffer[..count]);
            }
        });
        Self { child, master, display, reader }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Text and keys as a terminal sends them: `\r` is Enter, `\x03` Ctrl+C, `\x1b[A` ↑.
    pub fn send(&self, keys: &str) -> &Self {
        (&self.master).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Types a line, and Enter. While omp has the terminal, that is in the form that cannot be taken for part of a paste.
    pub fn enter(&self, line: &str) -> &Self {
        let is_taken = self.display().emulator.screen().bracketed_paste();
        self.send(&format!("{line}{}", if is_taken { "\x1b[13u" } else { "\r" }))
    }

    /// In the form that cannot be taken for the start of another key.
    pub fn escape(&self) -> &Self {
        self.send("\x1b[27u")
    }

    pub fn paste(&self, text: &str) -> &Self {
        self.send(&format!("\x1b[200~{}\x1b[201~", text.replace('\n', "\r")))
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        let mut display = self.display();
        display
            .emulator
            .screen_mut()
            .set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        tcsetwinsize(&self.master, window(columns, rows)).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// The window, without blank space at the ends of its rows or below them.
    pub fn screen(&self) -> String {
        joined(self.display().emulator.screen().rows(0, u16::MAX))
    }

    /// Scrollback, and then the window.
    pub fn everything(&self) -> String {
        let mut screen = self.emulated();
        screen.set_scrollback(usize::MAX);
        let mut rows = Vec::new();
        for back in (1..=screen.scrollback()).rev() {
            screen.set_scrollback(back);
            rows.extend(screen.rows(0, u16::MAX).next());
        }
        screen.set_scrollback(0);
        joined(rows.into_iter().chain(screen.rows(0, u16::MAX)))
    }

    /// For colours, the cursor and modes.
    pub fn emulated(&self) -> vt100::Screen {
        self.display().emulator.screen().clone()
    }

    /// All that the program has written, escape sequences included.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.display().bytes).into_owned()
    }

    /// Whether the terminal is as a shell needs it.
    pub fn is_restored(&self) -> bool {
        let (output, screen) = (self.output(), self.emulated());
        let is_undone = |set, reset| output.rfind(set) <= output.rfind(reset);
        tcgetattr(&self.master).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON)
            && !screen.bracketed_paste()
            && !screen.hide_cursor()
            && !screen.alternate_screen()
            && is_undone("\x1b[>5u", "\x1b[<u")
            && is_undone("\x1b[?1004h", "\x1b[?1004l")
    }

    /// Waits until the window shows `text`.
    #[track_caller]
    pub fn until(&self, text: &str) -> &Self {
        self.until_screen(text, |screen| screen.contains(text));
        self
    }

    #[track_caller]
    pub fn until_gone(&self, text: &str) -> &Self {
        self.until_screen(&format!("the end of {text}"), |screen| !screen.contains(text));
        self
    }

    /// Returns the first screen of which it holds.
    #[track_caller]
    pub fn until_screen(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let outcome = poll(DEADLINE, || {
            let ended = self.reader.is_finished();
            Some(Some(self.screen()).filter(|screen| holds(screen)))
                .filter(|found| found.is_some() || ended)
        });
        let Some(screen) = outcome.flatten() else {
            panic!("waited in vain for {what:?}\n{}", self.everything())
        };
        screen
    }

    /// The exit status, or 128 and the number of the signal that ended the program.
    #[track_caller]
    pub fn wait(&mut self) -> i32 {
        let status =
            poll(DEADLINE, || self.child.try_wait().unwrap().filter(|_| self.reader.is_finished()));
        let Some(status) = status else {
            panic!("waited in vain for the end\n{}", self.everything())
        };
        status.code().unwrap_or_else(|| 128 + status.signal().unwrap())
    }

    fn display(&self) -> MutexGuard<'_, Display> {
        self.display.lock().unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let is_running = matches!(self.child.try_wait(), Ok(None));
        let owners = if is_running { children_of(self.id()) } else { Vec::new() };
        let _ = self.child.kill();
        kill_all(&owners);
        let _ = self.child.wait();
    }
}

impl Display {
    fn receive(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        let waiting = &self.bytes[self.shown..];
        let last = |mark: &[u8]| waiting.windows(mark.len()).rposition(|window| window == mark);
        let whole = last(FRAME_BEGINS)
            .filter(|begin| Some(*begin) > last(FRAME_ENDS))
            .unwrap_or(waiting.len());
        self.emulator.process(&waiting[..whole]);
        self.shown += whole;
    }
}

fn window(columns: u16, rows: u16) -> Winsize {
    Winsize { ws_col: columns, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 }
}

fn joined(rows: impl Iterator<Item = String>) -> String {
    rows.map(|row| row.trim_end().to_owned()).collect::<Vec<_>>().join("\n").trim_end().to_owned()
}
