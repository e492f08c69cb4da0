//! An `eval` call as a notebook: each cell's code behind a bar, with what it printed below.

use omp_engine::notebook::{CellOutput, Notebook, NotebookCell, Progress};
use omp_engine::{Display, Outcome, Seq};

use super::CallView;
use crate::call::body;
use crate::output::{self, Keep};
use crate::{RenderOptions, call, duration, image, spinner};
use omp_text::{Line, Style};

const CODE_LINES: usize = 12;
const OUTPUT_LINES: usize = 12;
/// Of those, so many are from the start, where a table has its header.
const HEAD_LINES: usize = 4;
/// A loop can call a helper thousands of times.
const MAX_PIECES: usize = 12;

pub fn body(scene: &CallView, look: &RenderOptions) -> Vec<Line> {
    let source = scene.source();
    let Notebook { cells, remarks } = Notebook::of(&source, scene.call);
    let never_ran = cells.iter().all(|cell| cell.progress == Progress::NotStarted);
    if cells.is_empty() || (never_ran && scene.call.outcome().is_some()) {
        return body::plain(scene, look);
    }
    // Until the call ends only one cell is open: the one that runs, or else the one being written.
    let current = cells.iter().rposition(|cell| cell.progress != Progress::NotStarted);
    let current = current.unwrap_or(cells.len() - 1);
    let starts = scene
        .call
        .displays
        .iter()
        .filter(|placed| matches!(placed.display, Display::CellStarted { .. }));
    let starts: Vec<_> = starts.map(|placed| placed.seq).collect();
    let start = |index: usize| starts.get(index).copied().unwrap_or(Seq::MAX);
    let mut lines = Vec::new();
    for (index, cell) in cells.iter().enumerate() {
        if cells.len() > 1 {
            lines.push(heading(index, cell, scene, look));
        }
        let open = match scene.call.outcome() {
            Some(_) => cell.progress != Progress::NotStarted || look.expanded,
            None => index == current,
        };
        if open {
            lines.extend(code(cell, scene, look));
            lines.extend(body::nested(scene, start(index)..start(index + 1), look));
            lines.extend(results(cell, scene, look));
        }
    }
    let remarks = scene.call.facts.shown(remarks);
    let remarks =
        remarks.lines().map(|line| line.trim_matches(['[', ']'])).collect::<Vec<_>>().join("\n");
    lines.extend(output::printed(&remarks, Keep::last(OUTPUT_LINES, look), look.theme.muted, look));
    lines
}

fn heading(index: usize, cell: &NotebookCell, scene: &CallView, look: &RenderOptions) -> Line {
    let (mark, millis) = match (cell.progress, scene.call.outcome()) {
        (Progress::Ended { outcome, millis }, _) => (call::outcome_mark(outcome, look), millis),
        (Progress::Running, Some(outcome)) => (call::outcome_mark(outcome, look), 0),
        (Progress::NotStarted, Some(_)) => (call::outcome_mark(Outcome::Skipped, look), 0),
        (Progress::Running, None) => {
            (Line::new(spinner(&look.theme, scene.now), look.theme.accent), 0)
        }
        (Progress::NotStarted, None) => (look.muted(look.theme.symbols.waiting), 0),
    };
    let title = cell.cell.title.as_deref().unwrap_or(cell.cell.language.name());
    let time = if millis >= 1000 { format!("  {}", duration(millis)) } else { String::new() };
    let numbered = mark.with(format!(" [{}] ", index + 1), look.theme.muted);
    look.cut(numbered.with(title, Style::PLAIN).with(time, look.theme.muted))
}

fn code(cell: &NotebookCell, scene: &CallView, look: &RenderOptions) -> Vec<Line> {
    let keep = match (scene.call.outcome(), cell.progress) {
        (Some(_), _) => Keep::first(CODE_LINES, look),
        (None, Progress::NotStarted) => Keep::glimpse(look),
        (None, _) => Keep::first(output::GLIMPSE, look),
    };
    let bar = look.muted(look.theme.symbols.vertical).padded(2);
    let narrower = RenderOptions { width: look.width.saturating_sub(bar.width()), ..*look };
    let lines = output::code(&cell.cell.code, cell.cell.syntax, keep, &narrower);
    lines.iter().map(|line| bar.clone().then(line)).collect()
}

fn results(cell: &NotebookCell, scene: &CallView, look: &RenderOptions) -> Vec<Line> {
    let (keep, most) = match scene.call.outcome() {
        None if !scene.call.progress.is_empty() => {
            let printed = match cell.output.last() {
                Some(CellOutput::Text(text)) => text,
                _ => "",
            };
            return output::under_way(printed, &scene.call.progress, Style::PLAIN, look);
        }
        _ if look.expanded => (Keep::All, usize::MAX),
        None => (Keep::glimpse(look), 2),
        Some(_) if scene.is_own() => (Keep::Ends(HEAD_LINES, body::OWN_LINES), body::OWN_LINES),
        Some(_) => (Keep::Ends(HEAD_LINES, OUTPUT_LINES - HEAD_LINES), MAX_PIECES),
    };
    let left_out = cell.output.len().saturating_sub(most);
    let note = (left_out > 0).then(|| output::folded(left_out, "earlier result", look));
    let pieces = cell.output[left_out..].iter().flat_map(|piece| match *piece {
        CellOutput::Text(text) => output::printed(text, keep.of(scene.call), Style::PLAIN, look),
        CellOutput::Json(json) => {
            let keep =
                if let Keep::Ends(first, last) = keep { Keep::First(first + last) } else { keep };
            output::code(json, "json", keep, look)
        }
        CellOutput::Status { op, text } => {
            vec![look.cut(look.muted(format!("{} {op} {text}", look.theme.symbols.info)))]
        }
        CellOutput::Image(picture) => vec![image::draw(picture, look)],
    });
    note.into_iter().chain(pieces).collect()
}
