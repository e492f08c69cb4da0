//! The text that people write for the model ahead of time: imports, and commands with arguments.

pub mod mentions;
pub mod template;

/// `text` as one line of at most `most` characters, and an ellipsis if that cut it.
pub fn one_line(text: &str, most: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
