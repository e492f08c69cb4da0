//! A Mermaid fence: its picture where one can be drawn and fits, and else its source.

use omp_diagram;
use omp_diagram::Options;

use super::outline::Outline;
use crate::terminal::draw::RenderOptions;
use crate::terminal::text::Line;

pub fn draw(source: &str, outline: &mut Outline, look: &RenderOptions, out: &mut Vec<Line>) {
    let options = Options { ascii: look.theme.symbols.vertical.is_ascii(), columns: look.width };
    match omp_diagram::draw(source, options) {
        Ok(rows) => rows.iter().for_each(|row| outline.code(Line::plain(row), look, out)),
        Err(_) => as_source(source, outline, look, out),
    }
}

pub fn as_source(source: &str, outline: &mut Outline, look: &RenderOptions, out: &mut Vec<Line>) {
    source.lines().for_each(|line| outline.code(Line::plain(line), look, out));
}
