//! The layout of a transcript: headings at the margin, and all that was said indented, so that it cannot pass for one.

use std::fmt::Display;

use omp_engine::Seq;

/// The text of a transcript that has not been taken yet.
#[derive(Debug, Default)]
pub struct TextWriter {
    text: String,
    started: bool,
    in_line: bool,
}

impl TextWriter {
    pub fn heading(&mut self, seq: Seq, heading: impl Display) {
        self.end_line();
        let gap = if std::mem::replace(&mut self.started, true) { "\n" } else { "" };
        self.text += &format!("{gap}[{seq}] {}\n", heading.to_string().replace('\n', " "));
    }

    /// Writes, in brackets, what the transcript itself has to add.
    pub fn remark(&mut self, remark: impl Display) {
        self.end_line();
        self.text += &format!("({})\n", remark.to_string().replace('\n', " "));
    }

    pub fn paragraph(&mut self, text: &str) {
        self.end_line();
        self.flow(text);
        self.end_line();
    }

    /// Writes text where the last text stopped.
    pub fn flow(&mut self, text: &str) {
        for line in text.replace("\r\n", "\n").split_inclusive('\n') {
            if !self.in_line && line != "\n" {
                self.text += "  ";
            }
            self.text += line;
            self.in_line = !line.ends_with('\n');
        }
    }

    pub fn end_line(&mut self) {
        if std::mem::take(&mut self.in_line) {
            self.text.push('\n');
        }
    }

    /// What was written since the last time.
    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.text)
    }
}
