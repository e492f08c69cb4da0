//! A Mermaid fence: its picture where one can be drawn and fits, and else its source.

use omp_diagram::Options;

use super::outline::Outline;
use crate::Line;
use crate::RenderOptions;

/// Adds a diagram's picture to `out`, or else its source.
pub fn draw(source: &str, outline: &mut Outline, options: &RenderOptions, out: &mut Vec<Line>) {
    let diagram_options =
        Options { ascii: options.theme.symbols.vertical.is_ascii(), columns: options.width };
    match omp_diagram::draw(source, diagram_options) {
        Ok(rows) => {
            for row in &rows {
                outline.code(Line::plain(row), options, out);
            }
        }
        Err(_) => as_source(source, outline, options, out),
    }
}

pub fn as_source(
    source: &str,
    outline: &mut Outline,
    options: &RenderOptions,
    out: &mut Vec<Line>,
) {
    source.lines().for_each(|line| outline.code(Line::plain(line), options, out));
}
