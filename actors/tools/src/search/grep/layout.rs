//! How `grep` writes what it has found.

use std::fmt::Write;

/// A line that matches, or one near it.
pub struct Line {
    /// With [`Layout::Counts`], the count of a file's matches.
    pub number: u64,
    pub is_match: bool,
    pub text: String,
}

/// The form of a search's results.
#[derive(Clone, Copy)]
pub enum Layout {
    /// `path: count`.
    Counts,
    /// `path:line:text`, which is the easiest for a cell's code to take apart.
    Flat,
    /// The file's name once, and each stretch of context under its range. Only matches are numbered, so that the other
    /// lines stand as an edit must quote them.
    Grouped { names_files: bool },
}

impl Layout {
    /// Adds one file's lines to `text`.
    pub fn write(self, text: &mut String, name: &str, lines: &[Line]) {
        if matches!(self, Self::Grouped { names_files: true }) && !lines.is_empty() {
            let _ = writeln!(text, "== {name}");
        }
        for hunk in lines.chunk_by(|above, below| above.number + 1 == below.number) {
            if matches!(self, Self::Grouped { .. }) && hunk.iter().any(|line| !line.is_match) {
                let _ = writeln!(text, "@@ {}-{}", hunk[0].number, hunk[hunk.len() - 1].number);
            }
            for Line { number, is_match, text: line } in hunk {
                let _ = match (self, is_match) {
                    (Self::Counts, _) => writeln!(text, "{name}: {number}"),
                    (Self::Flat, true) => writeln!(text, "{name}:{number}:{line}"),
                    (Self::Flat, false) => writeln!(text, "{name}-{number}-{line}"),
                    (Self::Grouped { .. }, true) => writeln!(text, "{number}:{line}"),
                    (Self::Grouped { .. }, false) => writeln!(text, "{line}"),
                };
            }
        }
    }
}
