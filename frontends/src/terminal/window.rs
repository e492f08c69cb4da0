//! The alternate screen, for what takes the whole window: the pager, the diff viewer, the overview and the scrubber.

use std::fmt::Write;
use std::io;

use crossterm::event::{Event, KeyEvent};
use futures_util::StreamExt;
use omp_engine::UserError;
use omp_text::theme::Theme;
use omp_text::{Line, Style};

use super::screen::View;
use super::signals::{Signalled, Signals, ended_by_signal};
use super::tty::{Size, Tty, unusable};
use super::{chord, keyboard};

const ENTER: &str = "\x1b[?1049h\x1b[2J";
const LEAVE: &str = "\x1b[?1049l";

/// The alternate screen, with its keyboard. Dropping it brings back the screen as it was.
pub struct Window {
    input: keyboard::Events,
    tty: Tty,
    signals: Signals,
    ellipsis: &'static str,
    /// What the terminal shows. Clearing it has the next frame drawn whole.
    shown: Vec<Line>,
}

/// What the user has done to a [`Window`].
pub enum Input {
    Key(KeyEvent),
    Paste(String),
    /// The window has been resized, or omp has been suspended and continued.
    Disturbed,
}

impl Window {
    pub fn open(theme: &Theme) -> Result<Self, UserError> {
        let window = Self {
            signals: Signals::listen().map_err(unusable)?,
            tty: Tty::open().map_err(unusable)?,
            input: keyboard::events(),
            ellipsis: theme.symbols.ellipsis,
            shown: Vec::new(),
        };
        window.tty.write(ENTER).map_err(unusable)?;
        Ok(window)
    }

    pub fn size(&self) -> Size {
        self.tty.size()
    }

    /// Waits for the user. It is safe to cancel, and fails at a signal that ends omp.
    pub async fn next_input(&mut self) -> Result<Input, UserError> {
        loop {
            let event = tokio::select! {
                signalled = self.signals.next() => match signalled {
                    Signalled::Interrupted | Signalled::HungUp => return Err(ended_by_signal()),
                    Signalled::Continued if self.tty.is_raw() => continue,
                    Signalled::Continued => break self.retake(Tty::take).map_err(unusable)?,
                },
                event = self.input.next() => event.ok_or_else(ended_by_signal)?.map_err(unusable)?,
            };
            match event {
                Event::Key(key) if chord::is(key, "ctrl+z") => {
                    break self.retake(Tty::suspend).map_err(unusable)?;
                }
                Event::Key(key) => return Ok(Input::Key(key)),
                Event::Paste(text) => return Ok(Input::Paste(text)),
                Event::Resize(..) => break,
                Event::FocusGained | Event::FocusLost | Event::Mouse(_) => {}
            }
        }
        self.shown.clear();
        Ok(Input::Disturbed)
    }

    /// The terminal's modes belong to the main screen, so they are changed there.
    fn retake(&mut self, change: fn(&mut Tty) -> io::Result<()>) -> io::Result<()> {
        self.tty.write(LEAVE)?;
        change(&mut self.tty)?;
        self.tty.write(ENTER)
    }

    /// Cuts the view to the window, and writes the rows that have changed.
    pub fn draw(&mut self, View { rows, caret }: View) -> Result<(), UserError> {
        let size = self.size();
        let cut = |row: Line| row.truncated(size.columns, self.ellipsis);
        let rows: Vec<_> = rows.into_iter().take(size.rows).map(cut).collect();
        if rows == self.shown && caret.is_none() {
            return Ok(());
        }
        let mut frame = String::from("\x1b[?2026h\x1b[?25l");
        for (index, row) in rows.iter().enumerate() {
            if self.shown.get(index) != Some(row) {
                let _ = write!(frame, "\x1b[{};1H\x1b[2K", index + 1);
                row.write_ansi(&mut frame);
            }
        }
        if let Some((row, column)) = caret {
            let _ = write!(frame, "\x1b[{};{}H\x1b[?25h", row + 1, column + 1);
        }
        self.shown = rows;
        self.tty.write(&(frame + "\x1b[?2026l")).map_err(unusable)
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        let _ = self.tty.write(LEAVE);
    }
}

/// A window's top row: its `name` and `details` on the left, which give way to `place` on the right.
pub fn title_bar(
    theme: &Theme,
    name: &str,
    details: &[String],
    place: &str,
    columns: usize,
) -> Line {
    let mut title = Line::new(format!(" {name}"), theme.strong);
    for detail in details {
        title.push([theme.symbols.separator, detail].concat(), Style::PLAIN);
    }
    let place = Line::plain(format!("{place} "));
    let room = columns.saturating_sub(place.width());
    let title = title.truncated(room.saturating_sub(2), theme.symbols.ellipsis);
    title.padded(room).then(&place).over(Style::PLAIN.reverse())
}

/// A window's bottom row: as many of `keys` as fit, and then `always`.
pub fn key_bar(theme: &Theme, keys: &[&str], always: &str, columns: usize) -> Line {
    let first = |count: usize| [&keys[..count], &[always]].concat().join("  ");
    let fitting = (1..=keys.len()).rev().map(first).find(|row| omp_text::width(row) <= columns);
    Line::new(fitting.as_deref().unwrap_or(always), theme.muted)
}
