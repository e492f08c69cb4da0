//! An `eval` call as a notebook: each cell's code from the arguments, and its share of the output from the displays.

use crate::cells::{Cell, parse};
use crate::state::{Call, PlacedDisplay};
use crate::{Display, Image, Outcome};

/// The cells of one `eval` call, each with its own output.
#[derive(Clone, Debug, PartialEq)]
pub struct Notebook<'a> {
    pub cells: Vec<NotebookCell<'a>>,
    /// What follows the last cell's end: why the call failed, which lines did not run.
    pub remarks: &'a str,
}

/// A cell with how far it has come and what it has shown.
#[derive(Clone, Debug, PartialEq)]
pub struct NotebookCell<'a> {
    pub cell: Cell,
    pub progress: Progress,
    pub output: Vec<CellOutput<'a>>,
}

/// How far a cell has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    NotStarted,
    /// In a finished call, omp died while this cell ran.
    Running,
    Ended {
        outcome: Outcome,
        millis: u64,
    },
}

/// One piece of what a cell has shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellOutput<'a> {
    Text(&'a str),
    Json(&'a str),
    Status { op: &'a str, text: &'a str },
    Image(&'a Image),
}

impl<'a> Notebook<'a> {
    /// Shares a call's output out among its cells. `input` is the call's argument, or as much of it as has streamed in.
    pub fn of(input: &str, call: &'a Call) -> Self {
        let unstarted =
            |cell| NotebookCell { cell, progress: Progress::NotStarted, output: Vec::new() };
        let mut cells: Vec<_> =
            parse(input).unwrap_or_default().cells.into_iter().map(unstarted).collect();
        let (mut running, mut from, mut json_lines) = (None, 0, 0);
        for PlacedDisplay { offset, display, .. } in &call.displays {
            let cell = running.and_then(|index| cells.get_mut(index));
            let text = call.output.get(from..*offset).unwrap_or_default();
            let lines = std::mem::take(&mut json_lines);
            from = *offset;
            if let Some(cell) = cell {
                NotebookCell::add_text(cell, text, lines);
                match display {
                    Display::Status { op, text } => {
                        cell.output.push(CellOutput::Status { op, text })
                    }
                    Display::Image { image } => cell.output.push(CellOutput::Image(image)),
                    Display::Json { lines } => json_lines = *lines as usize,
                    &Display::CellEnded { outcome, millis } => {
                        cell.progress = Progress::Ended { outcome, millis };
                        running = None;
                    }
                    _ => {}
                }
            }
            if let Display::CellStarted { index, .. } = display
                && let Some(cell) = cells.get_mut(*index as usize)
            {
                cell.progress = Progress::Running;
                running = Some(*index as usize);
            }
        }
        let rest = call.output.get(from..).unwrap_or_default();
        let remarks = match running.and_then(|index| cells.get_mut(index)) {
            Some(cell) => {
                cell.add_text(rest, json_lines);
                ""
            }
            // The last cell printed nothing, so the rest of this line belongs to its heading.
            None if call.output.get(..from).is_some_and(ends_within_line) => {
                rest.split_once('\n').map_or("", |(_, remarks)| remarks.trim())
            }
            None => rest.trim(),
        };
        Self { cells, remarks }
    }
}

fn ends_within_line(text: &str) -> bool {
    !text.is_empty() && !text.ends_with('\n')
}

impl<'a> NotebookCell<'a> {
    fn add_text(&mut self, text: &'a str, json_lines: usize) {
        // In a call of several cells, the first line break ends the heading.
        let is_first = !self.output.iter().any(|piece| matches!(piece, CellOutput::Text(_)));
        let text = text.strip_prefix('\n').filter(|_| is_first).unwrap_or(text);
        let (json, text) =
            text.split_at(text.split_inclusive('\n').take(json_lines).map(str::len).sum());
        self.output.extend((!json.is_empty()).then_some(CellOutput::Json(json)));
        self.output.extend((!text.is_empty()).then_some(CellOutput::Text(text)));
    }
}
