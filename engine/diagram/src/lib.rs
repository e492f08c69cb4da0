//! Mermaid's flowcharts, state diagrams and sequence diagrams, drawn in text.
//!
//! Invariant: a picture says what its source says, or there is none. A line that is not understood is an error, no two
//! edges share a stretch of line, and an edge's label interrupts that edge itself. Only styling is left out.

mod canvas;
mod flowchart;
mod graph;
mod layout;
mod routes;
mod sequence;
mod states;
#[cfg(test)]
mod tests;

pub const MAX_SOURCE_BYTES: usize = 8_000;

/// What the terminal can show: its width, and whether only ASCII.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub ascii: bool,
    pub columns: usize,
}

/// Why there is no picture.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DiagramError {
    #[error("it does not start with `flowchart`, `graph`, `stateDiagram` or `sequenceDiagram`")]
    Kind,
    #[error("line {number} is not Mermaid, or not of the part that can be drawn in text: {text}")]
    Line { number: usize, text: String },
    #[error("the block that line {0} opens has no `end`")]
    Unclosed(usize),
    #[error("it has nothing to draw")]
    Empty,
    #[error("it is too large; split it")]
    TooLarge,
    #[error("it needs {needed} columns, and there are {columns}; shorten its labels or split it")]
    TooWide { needed: usize, columns: usize },
    #[error("its edges cannot be kept apart; split it")]
    Tangled,
}

/// A line of source, trimmed, with its number.
type Statement<'a> = (usize, &'a str);

fn not_understood((number, text): Statement) -> DiagramError {
    DiagramError::Line { number, text: text.into() }
}

/// Draws Mermaid source as rows of text.
pub fn draw(source: &str, options: Options) -> Result<Vec<String>, DiagramError> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(DiagramError::TooLarge);
    }
    let lines = (1..).zip(source.trim_start_matches('\u{feff}').lines().map(str::trim));
    let mut statements: Vec<_> =
        lines.filter(|(_, line)| !line.is_empty() && !line.starts_with("%%")).collect();
    let (_, first) = statements.first_mut().ok_or(DiagramError::Empty)?;
    let (kind, rest) = keyword(first);
    *first = rest;
    match kind {
        "flowchart" | "graph" => routes::draw(&flowchart::parse(&statements)?, options),
        "stateDiagram" | "stateDiagram-v2" => routes::draw(&states::parse(&statements)?, options),
        "sequenceDiagram" => sequence::draw(&statements, options),
        _ => Err(DiagramError::Kind),
    }
}

/// A statement's first word, and the rest.
fn keyword(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_at(text.find([' ', '\t', ';']).unwrap_or(text.len()));
    (word, rest.trim_start())
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
}

/// The lines of a label.
fn label(text: &str) -> Vec<String> {
    const ESCAPES: [(&str, &str); 4] = [("quot", "\""), ("lt", "<"), ("gt", ">"), ("amp", "&")];
    let text = text.trim();
    let text = text.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(text);
    let mut text = text.replace(char::is_control, " ");
    for line_break in ["<br>", "<br/>", "<br />"] {
        text = text.replace(line_break, "\n");
    }
    for (name, character) in ESCAPES {
        text =
            text.replace(&format!("#{name};"), character).replace(&format!("&{name};"), character);
    }
    text.split('\n').map(|line| line.trim().to_owned()).collect()
}

fn width(text: &str) -> i32 {
    unicode_width::UnicodeWidthStr::width(text) as i32
}

fn widest(lines: &[String]) -> i32 {
    lines.iter().map(|line| width(line)).max().unwrap_or(0)
}
