//! A shell command, shown whole.

use super::CallView;
use crate::RenderOptions;
use crate::output::{self, Keep};
use omp_text::Line;

/// A longer command is mostly a script or a file's text, and is folded.
const COMMAND_LINES: usize = 12;
const MAX_LINE_BYTES: usize = 2000;

/// The command after `label`, on as many rows as it needs, and then the facts.
pub fn heading(label: Line, facts: &Line, scene: &CallView, look: &RenderOptions) -> Vec<Line> {
    let indent = label.width() + 1;
    let most = if scene.call.outcome().is_some() { COMMAND_LINES } else { output::GLIMPSE };
    let continued =
        Line::default().padded(indent - 2).then(&look.muted(look.theme.symbols.continued));
    let mut first = Some(label);
    let draw = |line: &str| {
        let bytes = if look.expanded { usize::MAX } else { MAX_LINE_BYTES };
        let rows =
            Line::plain(output::clipped(line, bytes, look)).wrap(look.width.saturating_sub(indent));
        let margins = [first.take().unwrap_or_default()]
            .into_iter()
            .chain(std::iter::repeat(continued.clone()));
        margins.zip(&rows).map(|(margin, row)| margin.padded(indent).then(row)).collect()
    };
    let place_note = |note: Line| Line::default().padded(indent).then(&note);
    let mut rows =
        output::fold(scene.source().trim(), Keep::first(most, look), draw, place_note, look);
    rows.extend(first);
    if let Some(last) = rows.last_mut().filter(|_| !facts.is_empty()) {
        if last.width() + 2 + facts.width() <= look.width {
            last.append(&Line::plain("  ").then(facts));
        } else {
            rows.push(look.cut(place_note(facts.clone())));
        }
    }
    rows
}
