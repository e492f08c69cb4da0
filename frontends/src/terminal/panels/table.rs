//! Two columns of text.

use omp_text::theme::Theme;
use omp_text::{Line, width};

/// Names on the left, and what is said of each wrapped beside it.
pub fn table(
    entries: &[(impl AsRef<str>, impl AsRef<str>)],
    theme: &Theme,
    columns: usize,
) -> Vec<Line> {
    let widest = entries.iter().map(|(name, _)| width(name.as_ref())).max().unwrap_or(0);
    let names = widest.min(columns / 2) + 2;
    let rows = entries.iter().flat_map(|(name, about)| {
        // A name that overflows its column still needs a space after it.
        let name = Line::new(name, theme.accent).then(&Line::plain(" ")).padded(names);
        Line::plain(about).hang(&name, columns)
    });
    rows.collect()
}

/// What an undo would do to its first `max` files.
pub fn undo_table(
    rows: &[(String, String)],
    max: usize,
    theme: &Theme,
    columns: usize,
) -> Vec<Line> {
    let more = rows.len().saturating_sub(max);
    let mut rows = rows[..rows.len() - more].to_vec();
    rows.extend((more > 0).then(|| ("and".into(), format!("{more} more"))));
    table(&rows, theme, columns)
}
