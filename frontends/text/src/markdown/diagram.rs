//! A Mermaid fence: its picture where one can be drawn and fits, and else its source.

use omp_diagram::Options;

use super::outline::Outline;
use crate::Line;
use crate::RenderOptions;

/// Writes a diagram's picture, or else its source.
pub fn draw(source: &str, outline: &mut Outline, options: &RenderOptions) {
    let diagram_options =
        Options { ascii: options.theme.symbols.vertical.is_ascii(), columns: options.width };
    match omp_diagram::draw(source, diagram_options) {
        Ok(rows) => {
            for row in &rows {
                outline.code(Line::plain(row), options);
            }
        }
        Err(_) => as_source(source, outline, options),
    }
}

pub fn as_source(source: &str, outline: &mut Outline, options: &RenderOptions) {
    for line in source.lines() {
        outline.code(Line::plain(line), options);
    }
}
