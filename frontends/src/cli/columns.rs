//! Tables of plain text.

use omp_text::width;

/// A line for each row, with its cells in columns.
pub fn align(rows: &[Vec<String>]) -> Vec<String> {
    let widest = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| width(cell)).max().unwrap_or(0)
    };
    let line = |row: &Vec<String>| {
        let pad = |(column, cell): (usize, &String)| {
            format!("{cell}{}", " ".repeat(widest(column) - width(cell) + 3))
        };
        row.iter().enumerate().map(pad).collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
