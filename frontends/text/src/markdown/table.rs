//! Tables: aligned columns with no box, wrapped to fit, or a list of records where columns cannot.

use pulldown_cmark::Alignment;

use crate::RenderOptions;
use crate::line::{self, Line, Style};

const GAP: usize = 2;
/// A column is kept as wide as its longest word, up to this.
const MAX_UNBROKEN_COLUMNS: usize = 16;

type Cell = Vec<Line>;

/// A parsed table, whose cells are styled and not yet wrapped.
pub struct Table {
    pub alignments: Vec<Alignment>,
    /// The first is the head.
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn draw(&self, columns: usize, options: &RenderOptions) -> Vec<Line> {
        let Some(widths) = self.widths(columns) else { return self.records(columns) };
        let rows: Vec<_> = self.rows.iter().map(|row| self.row(row, &widths)).collect();
        // Once a cell takes several lines, only space tells one row from the next.
        let spaced = rows.iter().skip(1).any(|row| row.len() > 1);
        let rules: Vec<_> =
            widths.iter().map(|&width| options.theme.symbols.horizontal.repeat(width)).collect();
        let mut lines = Vec::new();
        for (index, row) in rows.into_iter().enumerate() {
            lines.extend((spaced && index > 1).then(Line::default));
            lines.extend(row);
            lines.extend((index == 0).then(|| options.muted(rules.join(&" ".repeat(GAP)))));
        }
        lines
    }

    /// The columns' widths, or `None` if they cannot fit. Each column gets its least, and then the narrowest that wants
    /// more gets it.
    fn widths(&self, columns: usize) -> Option<Vec<usize>> {
        let widest = |measure: fn(&Line) -> usize| -> Vec<usize> {
            let of_column = |column: usize| {
                let lines = self.rows.iter().filter_map(|row| row.get(column)).flatten();
                lines.map(measure).max().unwrap_or(0).max(1)
            };
            (0..self.alignments.len()).map(of_column).collect()
        };
        let wanted = widest(Line::width);
        let mut widths = widest(|line| {
            line.to_string()
                .split(' ')
                .map(line::width)
                .max()
                .unwrap_or(0)
                .min(MAX_UNBROKEN_COLUMNS)
        });
        let spare = (columns + GAP).checked_sub(widths.iter().map(|width| width + GAP).sum())?;
        for _ in 0..spare {
            let short = widths.iter_mut().zip(&wanted).filter(|(width, wanted)| **width < **wanted);
            let Some((width, _)) = short.min_by_key(|(width, _)| **width) else { break };
            *width += 1;
        }
        Some(widths)
    }

    fn row(&self, cells: &[Cell], widths: &[usize]) -> Vec<Line> {
        let (mut lines, mut left) = (Vec::<Line>::new(), 0);
        for ((cell, &width), alignment) in cells.iter().zip(widths).zip(&self.alignments) {
            for (index, piece) in cell.iter().flat_map(|line| line.wrap(width)).enumerate() {
                let spare = width.saturating_sub(piece.width());
                let before = match alignment {
                    Alignment::None | Alignment::Left => 0,
                    Alignment::Center => spare / 2,
                    Alignment::Right => spare,
                };
                lines.resize(lines.len().max(index + 1), Line::default());
                lines[index] = std::mem::take(&mut lines[index]).padded(left + before).then(&piece);
            }
            left += width + GAP;
        }
        lines
    }

    fn records(&self, columns: usize) -> Vec<Line> {
        let joined = |cell: &Cell| {
            let spaced = |all: Line, line: Line| all.with(" ", Style::PLAIN).then(&line);
            cell.iter().cloned().reduce(spaced).unwrap_or_default()
        };
        let Some((head, body)) = self.rows.split_first() else { return Vec::new() };
        if body.is_empty() {
            return head.iter().map(joined).collect();
        }
        let field = |(name, value): (&Cell, &Cell)| {
            let field = joined(name).with(": ", Style::PLAIN).then(&joined(value));
            let rows = field.wrap(columns.saturating_sub(GAP)).into_iter().enumerate();
            rows.map(|(index, row)| Line::default().padded(GAP * index.min(1)).then(&row))
        };
        let records: Vec<Vec<_>> =
            body.iter().map(|row| head.iter().zip(row).flat_map(field).collect()).collect();
        records.join(&Line::default())
    }
}
