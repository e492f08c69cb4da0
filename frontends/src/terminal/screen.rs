//! The inline driver: turns frames into the bytes that bring a terminal up to date.
//!
//! Settled lines are written once, and belong to the terminal from then on, but for those that a resize finds still in
//! the window. Below them is the live tail, of which only the rows that changed are written again.
//!
//! Invariant: every move is relative to the caret, so the terminal is never asked where its cursor is. The tail is
//! never taller than the window, so all of it stays within reach and none of it enters scrollback.

use std::fmt::Write;

use super::tty::Size;
use omp_draw::Reach;
use omp_text::Line;

const BEGIN: &str = "\x1b[?2026h\x1b[?25l";
const END: &str = "\x1b[?2026l";
const SHOW_CURSOR: &str = "\x1b[?25h";
const ERASE_ROW: &str = "\r\x1b[2K";
/// From the second column: tmux saves a copy of the screen to scrollback when it is erased from the top corner.
const ERASE_DOWN: &str = "\r\x1b[2K\x1b[C\x1b[J\r";

/// Rows, and where among them the caret is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    pub rows: Vec<Line>,
    /// Row and column. Without one, the cursor is hidden.
    pub caret: Option<(usize, usize)>,
}

impl View {
    /// Puts `other` underneath. Its caret wins.
    pub fn append(&mut self, other: impl Into<Self>) {
        let other = other.into();
        self.caret =
            other.caret.map(|(row, column)| (self.rows.len() + row, column)).or(self.caret);
        self.rows.extend(other.rows);
    }

    /// The last `height` rows or, if the caret is above those, the ones from the caret on.
    #[must_use]
    pub fn clipped(mut self, height: usize) -> Self {
        let excess = self.rows.len().saturating_sub(height);
        let first = self.caret.map_or(excess, |(row, _)| excess.min(row));
        self.rows.drain(..first);
        self.rows.truncate(height);
        Self { caret: self.caret.map(|(row, column)| (row - first, column)), ..self }
    }
}

impl From<Vec<Line>> for View {
    fn from(rows: Vec<Line>) -> Self {
        Self { rows, caret: None }
    }
}

/// What the terminal shows of the live tail, and where its cursor is.
pub struct Screen {
    size: Size,
    /// The terminal wraps its rows anew when it gets narrower. The others cut them.
    reflows: bool,
    tail: View,
    /// The row of the tail that the cursor is on.
    row: usize,
    /// The window has at least this many rows above the tail.
    above: usize,
    /// What the terminal shows of the tail is not known.
    stale: bool,
}

impl Screen {
    pub fn new(size: Size, reflows: bool) -> Self {
        Self { size, reflows, tail: View::default(), row: 0, above: 0, stale: true }
    }

    /// The bytes that write `settled` for good, and bring the tail up to date. There are none if nothing changed.
    pub fn frame(&mut self, size: Size, settled: &[Line], tail: View) -> String {
        let mut tail = tail.clipped(size.rows);
        tail.rows = tail.rows.into_iter().map(|row| row.truncated(size.columns, "")).collect();
        self.resize(size);
        if settled.is_empty() && !self.stale && tail == self.tail {
            return String::new();
        }

        let mut out = String::from(BEGIN);
        if self.stale || !settled.is_empty() {
            self.go_to(0, &mut out);
            out.push_str(ERASE_DOWN);
            self.tail = View::default();
            self.stale = false;
        }
        for line in settled {
            line.write_ansi(&mut out);
            out.push_str("\r\n");
        }
        for (index, row) in tail.rows.iter().enumerate() {
            if self.tail.rows.get(index) != Some(row) {
                self.go_to(index, &mut out);
                out.push_str(ERASE_ROW);
                row.write_ansi(&mut out);
            }
        }
        if tail.rows.len() < self.tail.rows.len() {
            self.go_to(tail.rows.len(), &mut out);
            out.push_str(ERASE_DOWN);
        }
        // A hidden cursor waits at the top, where no resize can put rows between it and the tail's start.
        let (row, column) = tail.caret.unwrap_or_default();
        self.go_to(row, &mut out);
        let _ = write!(out, "\x1b[{}G", column + 1);
        out.extend([if tail.caret.is_some() { SHOW_CURSOR } else { "" }, END]);
        self.above = (self.above + settled.len()).min(size.rows - tail.rows.len().max(1));
        self.tail = tail;
        out
    }

    /// Erases the tail, for another program to take the terminal. The next frame starts wherever that one stops.
    pub fn leave(&mut self, size: Size, settled: &[Line]) -> String {
        let out = self.frame(size, settled, View::default());
        self.forget();
        out
    }

    /// Forgets what is shown, since something else has written to the terminal.
    pub fn forget(&mut self) {
        *self = Self::new(self.size, self.reflows);
    }

    /// Scrolls the transcript out of sight, and keeps it in scrollback.
    pub fn clear(&mut self, size: Size) -> String {
        self.leave(size, &[]) + &"\n".repeat(size.rows - 1) + "\x1b[H"
    }

    /// Takes up the window's size. If its width has changed, it returns what could be written again.
    pub fn resize(&mut self, size: Size) -> Option<Reach> {
        if size == self.size {
            return None;
        }
        self.above = self.above.min(size.rows.saturating_sub(self.tail.rows.len()));
        if self.reflows {
            let gained = self.tail.rows.iter().map(|row| row.chop(size.columns).len() - 1);
            self.above = self.above.saturating_sub(gained.sum());
            let above = self.tail.rows.iter().take(self.row);
            let column = self.tail.caret.map_or(0, |(_, column)| column);
            let own_rows =
                self.tail.rows.get(self.row).map_or(1, |row| row.chop(size.columns).len());
            self.row = above.map(|row| row.chop(size.columns).len()).sum::<usize>()
                + (column / size.columns).min(own_rows - 1);
        }
        self.stale = true;
        let has_new_width = std::mem::replace(&mut self.size, size).columns != size.columns;
        let reflowed_to = self.reflows.then_some(size.columns);
        has_new_width.then_some(Reach { rows: self.above, reflowed_to })
    }

    /// After a resize, has the next frame erase so many rows above the tail too.
    pub fn take_back(&mut self, rows: usize) {
        self.row += rows;
        self.above -= rows;
    }

    fn go_to(&mut self, row: usize, out: &mut String) {
        if row < self.row {
            let _ = write!(out, "\x1b[{}A", self.row - row);
        }
        // Line feeds, because they make room at the bottom of the window.
        out.extend((self.row..row).map(|_| "\r\n"));
        self.row = row;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SIZE: Size = Size { columns: 10, rows: 5 };

    fn view(rows: &[&str], caret: (usize, usize)) -> View {
        View { rows: rows.iter().map(Line::plain).collect(), caret: Some(caret) }
    }

    /// Scrollback and window together.
    fn all_rows(terminal: &mut vt100::Parser) -> Vec<String> {
        let screen = terminal.screen_mut();
        screen.set_scrollback(usize::MAX);
        let mut rows = Vec::new();
        for back in (1..=screen.scrollback()).rev() {
            screen.set_scrollback(back);
            rows.extend(screen.rows(0, 10).next());
        }
        screen.set_scrollback(0);
        rows.extend(screen.rows(0, 10));
        while rows.pop_if(|row| row.is_empty()).is_some() {}
        rows
    }

    #[test]
    fn only_rows_that_changed_are_written_and_an_equal_frame_is_free() {
        let mut screen = Screen::new(SIZE, true);
        screen.frame(SIZE, &[], view(&["rule", "> a", "status"], (1, 3)));
        let typed = view(&["rule", "> ab", "status"], (1, 4));
        let out = screen.frame(SIZE, &[], typed.clone());
        assert_eq!(out, format!("{BEGIN}{ERASE_ROW}> ab\x1b[5G{SHOW_CURSOR}{END}"));
        assert_eq!(screen.frame(SIZE, &[], typed), "");
    }

    #[test]
    fn a_narrower_window_is_climbed_by_the_rows_that_the_terminal_made() {
        for (reflows, up) in [(true, "\x1b[4A"), (false, "\x1b[1A")] {
            let mut screen = Screen::new(SIZE, reflows);
            screen.frame(SIZE, &[], view(&["----------", "> abcd", "status"], (1, 6)));
            let out = screen.frame(Size { columns: 4, ..SIZE }, &[], view(&[">"], (0, 1)));
            assert!(out.starts_with(&format!("{BEGIN}{up}{ERASE_DOWN}")), "{out:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(74), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_terminal_holds_each_settled_line_once_and_then_the_tail(
            frames in prop::collection::vec(
                (prop::collection::vec("[a-z]{1,25}", 0..3), prop::collection::vec("[AB]|C{10}|D{12}", 1..9)),
                1..12,
            )
        ) {
            let mut terminal = vt100::Parser::new(5.try_into().unwrap(), 10.try_into().unwrap(), 1000);
            terminal.process(b"earlier\r\n");
            let mut screen = Screen::new(SIZE, false);
            let mut kept = vec!["earlier".to_owned()];
            for (settled, tail) in frames {
                let settled: Vec<_> = settled.iter().map(Line::plain).collect();
                let rows = tail.iter().map(Line::plain).collect();
                let out = screen.frame(SIZE, &settled, View { rows, caret: Some((tail.len() - 1, 1)) });
                terminal.process(out.as_bytes());

                kept.extend(settled.iter().flat_map(|line| line.chop(10)).map(|row| row.to_string()));
                let shown = tail.iter().skip(tail.len().saturating_sub(5)).map(|row| row.chars().take(10).collect());
                prop_assert_eq!(all_rows(&mut terminal), kept.iter().cloned().chain(shown).collect::<Vec<String>>());
                let (row, column) = terminal.screen().cursor_position();
                let at_caret = terminal.screen().rows(0, 10).nth(row.into()).unwrap();
                prop_assert!(column == 1 && tail[tail.len() - 1].starts_with(&at_caret));
            }
        }
    }
}
