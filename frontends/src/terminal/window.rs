//! The alternate screen, for what takes the whole window.

use std::fmt::Write;
use std::io;

use crossterm::event::{Event, KeyEventKind};
use futures_util::StreamExt;
use omp_engine::UserError;
use omp_text::Line;

use super::chord;
use super::event_loop::unusable;
use super::keyboard::Events;
use super::screen::View;
use super::signals::{Signalled, Signals, ended_by_signal};
use super::tty::Tty;

/// The alternate screen. Dropping it brings back the screen as it was.
pub struct Window {
    pub tty: Tty,
    /// What the terminal shows. Clearing it has the next frame drawn whole.
    pub shown: Vec<Line>,
}

const ENTER: &str = "\x1b[?1049h\x1b[2J";
const LEAVE: &str = "\x1b[?1049l";

impl Window {
    pub fn open() -> io::Result<Self> {
        let window = Self { tty: Tty::open()?, shown: Vec::new() };
        window.tty.write(ENTER).map(|()| window)
    }

    /// The terminal's modes belong to the main screen, so they are changed there.
    pub fn take(&mut self, change: fn(&mut Tty) -> io::Result<()>) -> io::Result<()> {
        self.tty.write(LEAVE)?;
        change(&mut self.tty)?;
        self.shown.clear();
        self.tty.write(ENTER)
    }

    /// Waits for a key or a paste. `None` calls only for a new frame, as after a resize or Ctrl+Z.
    pub async fn next_input(
        &mut self,
        signals: &mut Signals,
        input: &mut Events,
    ) -> Result<Option<Event>, UserError> {
        let event = tokio::select! {
            signalled = signals.next() => return match signalled {
                Signalled::Interrupted | Signalled::HungUp => Err(ended_by_signal()),
                Signalled::Continued if self.tty.is_raw() => Ok(None),
                Signalled::Continued => self.take(Tty::take).map(|()| None).map_err(unusable),
            },
            event = input.next() => event.ok_or_else(ended_by_signal)?.map_err(unusable)?,
        };
        match event {
            Event::Key(key) if key.kind == KeyEventKind::Release => {}
            Event::Key(key) if chord::is(key, "ctrl+z") => {
                self.take(Tty::suspend).map_err(unusable)?
            }
            Event::Resize(..) => self.shown.clear(),
            event => return Ok(Some(event)),
        }
        Ok(None)
    }

    /// Writes the rows that have changed.
    pub fn draw(&mut self, view: View) -> io::Result<()> {
        if view.rows == self.shown && view.caret.is_none() {
            return Ok(());
        }
        let mut frame = String::from("\x1b[?2026h\x1b[?25l");
        for (index, row) in view.rows.iter().enumerate() {
            if self.shown.get(index) != Some(row) {
                let _ = write!(frame, "\x1b[{};1H\x1b[2K", index + 1);
                row.write_ansi(&mut frame);
            }
        }
        if let Some((row, column)) = view.caret {
            let _ = write!(frame, "\x1b[{};{}H\x1b[?25h", row + 1, column + 1);
        }
        self.shown = view.rows;
        self.tty.write(&(frame + "\x1b[?2026l"))
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        let _ = self.tty.write(LEAVE);
    }
}
