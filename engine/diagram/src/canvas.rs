//! A grid of terminal cells, which refuses a line that could be mistaken for another.

use std::collections::BTreeMap;

use super::{DiagramError, Options, width};

/// A column and a row.
pub type Point = (i32, i32);

/// How a line is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stroke {
    Solid,
    Dotted,
    Thick,
}

/// The mark at one end of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Head {
    None,
    Arrow,
    Open,
    Cross,
    Circle,
}

/// The outline of a box.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Square,
    Round,
    Decision,
}

enum Cell {
    Straight { vertical: bool, stroke: Stroke },
    Mark(char),
    Text(String),
}

/// A picture in the making, as a sparse grid of cells.
pub struct Canvas {
    options: Options,
    /// By row, then column.
    cells: BTreeMap<(i32, i32), Cell>,
    /// The first and the last column of all that was to be drawn.
    span: Option<(i32, i32)>,
}

impl Canvas {
    pub fn new(options: Options) -> Self {
        Self { options, cells: BTreeMap::new(), span: None }
    }

    /// Widens the picture to these columns, and says whether it still fits. Once it is too wide it is only measured, as
    /// a little source can stand for millions of cells.
    fn makes_room(&mut self, columns: impl IntoIterator<Item = i32>) -> bool {
        for x in columns {
            let (left, right) = self.span.get_or_insert((x, x));
            *left = x.min(*left);
            *right = x.max(*right);
        }
        self.needed() <= self.options.columns
    }

    fn needed(&self) -> usize {
        self.span.map_or(0, |(left, right)| (right - left + 1) as usize)
    }

    fn glyph(&self, unicode: &str, ascii: &str, index: usize) -> char {
        if self.options.ascii { ascii } else { unicode }.chars().nth(index).unwrap_or(' ')
    }

    fn mark(&mut self, (x, y): Point, mark: char) {
        self.cells.insert((y, x), Cell::Mark(mark));
    }

    /// Writes text, over whatever is under it.
    pub fn text(&mut self, (x, y): Point, text: &str) {
        if width(text) > 0 && self.makes_room([x, x + width(text) - 1]) {
            for covered in x..x + width(text) {
                self.cells.remove(&(y, covered));
            }
            self.cells.insert((y, x), Cell::Text(text.into()));
        }
    }

    /// An outline between two opposite corners, which leaves what is inside.
    pub fn frame(&mut self, (left, top): Point, (right, bottom): Point, shape: Shape) {
        if !self.makes_room([left, right]) {
            return;
        }
        let (unicode, ascii) = match shape {
            Shape::Square => ("┌┐└┘─│", "++++-|"),
            Shape::Round => ("╭╮╰╯─│", "..''-|"),
            Shape::Decision => ("╔╗╚╝═║", "/\\\\/-|"),
        };
        let corners = [(left, top), (right, top), (left, bottom), (right, bottom)];
        let across = (left..right).flat_map(|x| [(4, (x, top)), (4, (x, bottom))]);
        let down = (top..bottom).flat_map(|y| [(5, (left, y)), (5, (right, y))]);
        for (index, point) in across.chain(down).chain(corners.into_iter().enumerate()) {
            self.mark(point, self.glyph(unicode, ascii, index));
        }
    }

    /// A frame with `lines` in its middle, and nothing else.
    pub fn boxed(&mut self, from: Point, to: Point, shape: Shape, lines: &[String]) {
        let (left, right) = (from.0.min(to.0), from.0.max(to.0));
        let (top, bottom) = (from.1.min(to.1), from.1.max(to.1));
        if !self.makes_room([left, right]) {
            return;
        }
        for (x, y) in (left..right).flat_map(|x| (top..bottom).map(move |y| (x, y))) {
            self.cells.remove(&(y, x));
        }
        self.frame((left, top), (right, bottom), shape);
        for (y, line) in ((top + bottom + 1 - lines.len() as i32) / 2..).zip(lines) {
            self.text(((left + right + 1 - width(line)) / 2, y), line);
        }
    }

    /// A line through `corners`, drawn between the first and the last but on neither. It may cross other lines.
    pub fn line(
        &mut self,
        corners: &[Point],
        stroke: Stroke,
        heads: [Head; 2],
    ) -> Result<(), DiagramError> {
        if !self.makes_room(corners.iter().map(|(x, _)| *x)) {
            return Ok(());
        }
        let (mut path, mut at) = (vec![corners[0]], corners[0]);
        for corner in corners {
            while at != *corner {
                at = (at.0 + (corner.0 - at.0).signum(), at.1 + (corner.1 - at.1).signum());
                path.push(at);
            }
        }
        for (step, around) in path.windows(3).enumerate() {
            let (before, (x, y), after) = (around[0], around[1], around[2]);
            let cell = if step == 0 && heads[0] != Head::None {
                Cell::Mark(self.head(heads[0], (x, y), before))
            } else if step + 3 == path.len() && heads[1] != Head::None {
                Cell::Mark(self.head(heads[1], (x, y), after))
            } else if before.0 == after.0 || before.1 == after.1 {
                Cell::Straight { vertical: before.0 == after.0, stroke }
            } else {
                let (leftwards, upwards) = (before.0.min(after.0) < x, before.1.min(after.1) < y);
                let index = usize::from(leftwards) + 2 * usize::from(upwards);
                Cell::Mark(self.glyph("╭╮╰╯", "++++", index))
            };
            match (self.cells.get(&(y, x)), &cell) {
                (
                    Some(Cell::Straight { vertical: true, .. }),
                    Cell::Straight { vertical: false, .. },
                ) => {}
                (
                    Some(Cell::Straight { vertical: false, .. }),
                    Cell::Straight { vertical: true, .. },
                )
                | (None, _) => _ = self.cells.insert((y, x), cell),
                _ => return Err(DiagramError::Tangled),
            }
        }
        Ok(())
    }

    /// Takes out the vertical line at a point, so that another may seem to pass over it.
    pub fn clear(&mut self, (x, y): Point) {
        self.cells.remove(&(y, x));
    }

    fn head(&self, head: Head, at: Point, towards: Point) -> char {
        let direction = match (towards.0 - at.0, towards.1 - at.1) {
            (1, _) => 0,
            (-1, _) => 1,
            (_, 1) => 2,
            _ => 3,
        };
        match head {
            Head::Arrow | Head::None => self.glyph("►◄▼▲", "><v^", direction),
            Head::Open => self.glyph("▷◁▽△", ")(v^", direction),
            Head::Cross => self.glyph("×", "x", 0),
            Head::Circle => self.glyph("○", "o", 0),
        }
    }

    /// The picture's rows, or why it cannot be shown.
    pub fn finish(self) -> Result<Vec<String>, DiagramError> {
        let (needed, columns) = (self.needed(), self.options.columns);
        if needed > columns {
            return Err(DiagramError::TooWide { needed, columns });
        }
        let left = self.cells.keys().map(|(_, x)| *x).min().ok_or(DiagramError::Empty)?;
        let top = self.cells.keys().next().map_or(0, |(y, _)| *y);
        let mut rows = Vec::<(String, i32)>::new();
        for (&(y, x), cell) in &self.cells {
            let text = match cell {
                Cell::Straight { vertical, stroke } => {
                    let index = 2 * *stroke as usize + usize::from(*vertical);
                    self.glyph("─│╌╎━┃", "-|.:=#", index).to_string()
                }
                Cell::Mark(mark) => mark.to_string(),
                Cell::Text(text) => text.clone(),
            };
            rows.resize((y - top + 1) as usize, (String::new(), left));
            let (row, end) = &mut rows[(y - top) as usize];
            let gap = usize::try_from(x - *end).map_err(|_| DiagramError::Tangled)?;
            row.extend([" ".repeat(gap).as_str(), &text]);
            *end = x + width(&text);
        }
        Ok(rows.into_iter().map(|(row, _)| row.trim_end().to_owned()).collect())
    }
}
