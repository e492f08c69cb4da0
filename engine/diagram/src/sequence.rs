//! A `sequenceDiagram`: its source, and its picture.

use super::canvas::{Canvas, Head, Shape, Stroke};
use super::{
    DiagramError, Options, Statement, is_name, keyword, label, not_understood, widest, width,
};

/// The arrows of messages, with how each is drawn. An arrow comes before those that it contains.
const ARROWS: &[(&str, Stroke, [Head; 2])] = &[
    ("<<-->>", Stroke::Dotted, [Head::Arrow; 2]),
    ("<<->>", Stroke::Solid, [Head::Arrow; 2]),
    ("-->>", Stroke::Dotted, [Head::None, Head::Arrow]),
    ("->>", Stroke::Solid, [Head::None, Head::Arrow]),
    ("-->", Stroke::Dotted, [Head::None; 2]),
    ("->", Stroke::Solid, [Head::None; 2]),
    ("--x", Stroke::Dotted, [Head::None, Head::Cross]),
    ("-x", Stroke::Solid, [Head::None, Head::Cross]),
    ("--)", Stroke::Dotted, [Head::None, Head::Open]),
    ("-)", Stroke::Solid, [Head::None, Head::Open]),
];
const MAX_PARTICIPANTS: usize = 20;
const MAX_STATEMENTS: usize = 200;

#[derive(Default)]
struct Sequence<'a> {
    /// Each one's id and label.
    participants: Vec<(&'a str, String)>,
    steps: Vec<Step>,
    /// The lines at which the blocks that have not ended began.
    open: Vec<usize>,
    deepest: usize,
    last_number: Option<usize>,
}

enum Step {
    Message { from: usize, to: usize, text: Vec<String>, stroke: Stroke, heads: [Head; 2] },
    Note { side: Side, first: usize, last: usize, text: Vec<String> },
    Begin(String),
    Else(String),
    End,
}

#[derive(Clone, Copy)]
enum Side {
    Left,
    Over,
    Right,
}

/// Reads and draws a sequence diagram.
pub fn draw(statements: &[Statement], options: Options) -> Result<Vec<String>, DiagramError> {
    let mut sequence = Sequence::default();
    for &statement in statements {
        sequence.read(statement).ok_or_else(|| not_understood(statement))?;
    }
    match (sequence.open.last(), sequence.participants.len()) {
        (Some(&line), _) => Err(DiagramError::Unclosed(line)),
        (_, 0) => Err(DiagramError::Empty),
        (_, ..=MAX_PARTICIPANTS) if statements.len() <= MAX_STATEMENTS => sequence.draw(options),
        _ => Err(DiagramError::TooLarge),
    }
}

impl<'a> Sequence<'a> {
    fn participant(&mut self, id: &'a str) -> Option<usize> {
        let id = Some(id.trim()).filter(|id| id.split([' ', '-', '.']).all(is_name))?;
        Some(self.participants.iter().position(|(known, _)| *known == id).unwrap_or_else(|| {
            self.participants.push((id, id.into()));
            self.participants.len() - 1
        }))
    }

    fn read(&mut self, (number, line): Statement<'a>) -> Option<()> {
        let line = line.trim_end_matches(';');
        let (word, rest) = keyword(line);
        match word.to_lowercase().as_str() {
            "" if line.is_empty() => {}
            "activate" | "deactivate" => _ = self.participant(rest)?,
            "autonumber" if rest.is_empty() => self.last_number = Some(0),
            "participant" | "actor" => {
                let (id, text) = rest.split_once(" as ").unwrap_or((rest, rest));
                let index = self.participant(id)?;
                self.participants[index].1 = label(text).join(" ");
            }
            "loop" | "alt" | "opt" | "par" | "critical" | "break" => {
                self.open.push(number);
                self.deepest = self.deepest.max(self.open.len());
                self.steps.push(Step::Begin(label(line).join(" ")));
            }
            "else" | "and" | "option" if !self.open.is_empty() => {
                self.steps.push(Step::Else(label(line).join(" ")));
            }
            "end" if rest.is_empty() => {
                self.open.pop()?;
                self.steps.push(Step::End);
            }
            "note" => self.note(rest)?,
            _ => self.message(line)?,
        }
        Some(())
    }

    fn note(&mut self, rest: &'a str) -> Option<()> {
        let (place, text) = rest.split_once(':')?;
        let sides = [("left of ", Side::Left), ("over ", Side::Over), ("right of ", Side::Right)];
        let (names, side) =
            sides.iter().find_map(|(words, side)| Some((place.strip_prefix(words)?, *side)))?;
        let pair = names.split_once(',').filter(|_| matches!(side, Side::Over));
        let (one, other) = pair.unwrap_or((names, names));
        let (one, other) = (self.participant(one)?, self.participant(other)?);
        self.steps.push(Step::Note {
            side,
            first: one.min(other),
            last: one.max(other),
            text: label(text),
        });
        Some(())
    }

    fn message(&mut self, line: &'a str) -> Option<()> {
        let (route, text) = line.split_once(':')?;
        // After a `;`, Mermaid reads another statement.
        if text.split(';').skip(1).any(|next| ARROWS.iter().any(|(arrow, ..)| next.contains(arrow)))
        {
            return None;
        }
        let ((from, to), stroke, heads) = ARROWS
            .iter()
            .find_map(|&(arrow, stroke, heads)| Some((route.split_once(arrow)?, stroke, heads)))?;
        let from = self.participant(from)?;
        let to = self.participant(to.trim_start().trim_start_matches(['+', '-']))?;
        let mut text = label(text);
        if let Some(number) = &mut self.last_number {
            *number += 1;
            text[0] = format!("{number}. {}", text[0]);
        }
        self.steps.push(Step::Message { from, to, text, stroke, heads });
        Some(())
    }

    /// Each participant's column, and then the picture's right edge. Its left edge is 0.
    fn columns(&self) -> Vec<i32> {
        // Pairs of places with the least distance between them. Place 0 is the left edge.
        let mut needs = Vec::new();
        let half =
            |index: usize| self.participants.get(index).map_or(0, |(_, it)| width(it) / 2 + 3);
        for place in 0..=self.participants.len() {
            needs.push((place, place + 1, half(place.wrapping_sub(1)) + half(place)));
        }
        for step in &self.steps {
            match step {
                Step::Message { from, to, text, .. } => {
                    let left = from.min(to) + 1;
                    needs.push((left, (from.max(to) + 1).max(left + 1), (widest(text) + 4).max(6)));
                }
                Step::Note { side, first, last, text } => {
                    let size = widest(text) + 7;
                    match side {
                        Side::Left => needs.push((*first, first + 1, size)),
                        Side::Right => needs.push((last + 1, last + 2, size)),
                        Side::Over if first != last => needs.push((first + 1, last + 1, size - 7)),
                        Side::Over => needs
                            .extend([0, 1].map(|it| (first + it, first + it + 1, size / 2 + 1))),
                    }
                }
                Step::Begin(title) | Step::Else(title) => {
                    needs.push((0, self.participants.len() + 1, width(title) + 2));
                }
                Step::End => {}
            }
        }
        let mut columns = vec![0];
        for place in 1..=self.participants.len() + 1 {
            let ending_here = needs.iter().filter(|need| need.1 == place);
            columns.push(ending_here.map(|need| columns[need.0] + need.2).max().unwrap_or(0));
        }
        columns.split_off(1)
    }

    fn draw(&self, options: Options) -> Result<Vec<String>, DiagramError> {
        let (columns, mut canvas) = (self.columns(), Canvas::new(options));
        let height = |step: &Step| match step {
            Step::Message { from, to, text, .. } => text.len() as i32 + 1 + i32::from(from == to),
            Step::Note { text, .. } => text.len() as i32 + 2,
            Step::Begin(_) | Step::Else(_) | Step::End => 1,
        };
        let bottom = 4 + self.steps.iter().map(height).sum::<i32>();
        for ((_, name), &x) in self.participants.iter().zip(&columns) {
            let left = x - width(name) / 2 - 2;
            canvas.boxed(
                (left, 0),
                (left + width(name) + 3, 2),
                Shape::Square,
                std::slice::from_ref(name),
            );
            canvas.line(&[(x, 2), (x, bottom)], Stroke::Solid, [Head::None; 2])?;
        }
        let edges = |depth: usize| {
            let outset = 2 * (self.deepest - depth) as i32 + 2;
            (-outset, columns[columns.len() - 1] + outset)
        };
        let (mut y, mut blocks, mut titles) = (3, Vec::new(), Vec::new());
        for step in &self.steps {
            let end = y + height(step) - 1;
            match step {
                Step::Message { from, to, text, stroke, heads } => {
                    let (from, to) = (columns[*from], columns[*to]);
                    for (y, line) in (y..).zip(text) {
                        canvas.text((from.min(to) + 2, y), line);
                    }
                    for &x in columns.iter().filter(|&&x| from.min(to) < x && x < from.max(to)) {
                        canvas.clear((x, end));
                    }
                    let around = [(from, end - 1), (from + 3, end - 1), (from + 3, end), (to, end)];
                    let straight = [(from, end), (to, end)];
                    canvas.line(if from == to { &around } else { &straight }, *stroke, *heads)?;
                }
                Step::Note { side, first, last, text } => {
                    let (first, last, size) = (columns[*first], columns[*last], widest(text) + 3);
                    let (left, right) = match side {
                        Side::Left => (first - 2 - size, first - 2),
                        Side::Right => (last + 2, last + 2 + size),
                        Side::Over if first != last => (first - 2, last + 2),
                        Side::Over => (first - size / 2, first - size / 2 + size),
                    };
                    canvas.boxed((left, y), (right, end), Shape::Round, text);
                }
                Step::Begin(title) => {
                    blocks.push(y);
                    titles.push(((edges(blocks.len()).0 + 2, y), title));
                }
                Step::Else(title) => {
                    let (left, right) = edges(blocks.len());
                    canvas.line(&[(left, y), (right, y)], Stroke::Dotted, [Head::None; 2])?;
                    titles.push(((left + 2, y), title));
                }
                Step::End => {
                    let (left, right) = edges(blocks.len());
                    canvas.frame((left, blocks.pop().unwrap_or(y)), (right, y), Shape::Square);
                }
            }
            y = end + 1;
        }
        for (at, title) in titles {
            canvas.text(at, &format!(" {title} "));
        }
        canvas.finish()
    }
}
