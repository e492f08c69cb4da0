//! Small helpers for text that a person or the model reads.

mod colors;
mod escapes;

use std::borrow::Cow;

pub use colors::{ColorRun, colors};
pub use escapes::Escapes;

/// `1 line`, `2 lines`.
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// `text` as one line of at most `max` characters, and an ellipsis if that cut it.
pub fn one_line(text: &str, max: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(max) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// `text` within about `max_bytes`: its start and its end, around a note of how much was left out.
pub(crate) fn clipped(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let (head, tail) = (
        text.floor_char_boundary(max_bytes / 2),
        text.ceil_char_boundary(text.len() - max_bytes / 2),
    );
    let gap = counted((tail - head) as u64, "byte", "bytes");
    format!("{}\n[{gap} left out]\n{}", &text[..head], &text[tail..]).into()
}

/// A short time, as `40 ms` or `2.5 s`.
pub fn duration(millis: u64) -> String {
    if millis < 1000 { format!("{millis} ms") } else { format!("{:.1} s", millis as f64 / 1000.0) }
}

/// The length of the longest run of backticks in the text.
pub fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// A Markdown code block that nothing in the text can end.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_backticks(text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}
