//! What vim's commands do to the text.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::command::Operator;
use super::text::{Span, Text};
use crate::terminal::editor::{Editor, Last};

const INDENT: &str = "  ";
/// The most that a count may make of a text, so that a slip cannot fill the memory.
const MAX_REPEATED_BYTES: usize = 1 << 20;

/// What was last deleted or yanked, with the texts of its chips.
#[derive(Clone, Debug, Default)]
pub struct Register {
    text: String,
    is_lines: bool,
}

/// The text `count` times over, or as often as the limit allows.
pub fn repeated(text: &str, count: usize) -> String {
    text.repeat(count.min((MAX_REPEATED_BYTES / text.len().max(1)).max(1)))
}

impl Editor {
    pub(super) fn replace_range(&mut self, bytes: Range<usize>, text: &str) {
        self.splice(bytes, text, Last::Other);
    }

    fn move_to_first_text(&mut self, offset: usize) {
        let text = Text::new(self.typed());
        self.move_to(text.offset(text.first_text(text.place(offset))));
    }

    /// Applies an operator, and returns what it cut or copied.
    pub(super) fn operate(
        &mut self,
        text: &Text,
        operator: Operator,
        span: &Span,
    ) -> Option<Register> {
        let bytes = text.bytes(&span.places);
        let old = self.typed()[bytes.clone()].to_owned();
        let start = if span.is_lines { self.now.caret } else { bytes.start };
        self.move_to(start);
        let recased = match operator {
            Operator::Yank | Operator::Change | Operator::Delete => {
                if operator == Operator::Delete && span.is_lines {
                    self.delete_lines(text, span.places.clone());
                } else if operator != Operator::Yank {
                    self.replace_range(bytes, "");
                }
                let cut = Register { text: self.chips.expand(&old), is_lines: span.is_lines };
                return Some(cut).filter(|cut| cut.is_lines || !cut.text.is_empty());
            }
            Operator::Indent | Operator::Dedent => {
                let lines = text.lines(span.places.start, span.places.end);
                self.shift(text.bytes(&lines.places), operator == Operator::Indent);
                return None;
            }
            Operator::Lower => old.to_lowercase(),
            Operator::Upper => old.to_uppercase(),
            Operator::SwapCase => old.chars().map(swapped_case).collect(),
            Operator::Fill(with) => {
                let with = self.chips.escape(&with.to_string());
                old.graphemes(true).map(|it| if it.ends_with('\n') { it } else { &with }).collect()
            }
        };
        self.replace_range(bytes.clone(), &recased);
        self.move_to(bytes.start);
        None
    }

    /// The last line has no break of its own, so it takes the one before it.
    fn delete_lines(&mut self, text: &Text, Range { start, end }: Range<usize>) {
        let places = if end < text.end() { start..end + 1 } else { start.saturating_sub(1)..end };
        self.replace_range(text.bytes(&places), "");
        self.move_to_first_text(self.now.caret);
    }

    fn shift(&mut self, lines: Range<usize>, is_inward: bool) {
        let shifted = |line: &str| {
            if is_inward && !line.is_empty() {
                return format!("{INDENT}{line}");
            }
            [INDENT, "\t", " "]
                .iter()
                .find_map(|it| line.strip_prefix(it))
                .unwrap_or(line)
                .to_owned()
        };
        let shifted: Vec<_> = self.typed()[lines.clone()].split('\n').map(shifted).collect();
        self.replace_range(lines.clone(), &shifted.join("\n"));
        self.move_to_first_text(lines.start);
    }

    pub(super) fn put(&mut self, text: &Text, register: &Register, before: bool, count: usize) {
        let at = text.place(self.now.caret);
        let put = self.chips.fold(&register.text);
        if register.is_lines {
            let (place, line) = if before {
                (text.line_start(at), put + "\n")
            } else {
                (text.line_end(at), format!("\n{put}"))
            };
            let offset = text.offset(place);
            self.replace_range(offset..offset, &repeated(&line, count));
            self.move_to_first_text(offset + usize::from(!before));
        } else if !put.is_empty() {
            let offset = text.offset(if before { at } else { (at + 1).min(text.line_end(at)) });
            self.replace_range(offset..offset, &repeated(&put, count));
            self.move_to(if put.contains('\n') { offset } else { self.previous() });
        }
    }

    /// Puts the register in the place of a selection, and returns what was there.
    pub(super) fn put_over(
        &mut self,
        text: &Text,
        register: &Register,
        span: &Span,
    ) -> Option<Register> {
        let cut = self.operate(text, Operator::Change, span);
        let (put, start) = (self.chips.fold(&register.text), self.now.caret);
        let gap = if register.is_lines && !span.is_lines { "\n" } else { "" };
        self.replace_range(start..start, &format!("{gap}{put}{gap}"));
        if register.is_lines || span.is_lines {
            self.move_to_first_text(start + gap.len());
        } else {
            self.move_to(self.previous());
        }
        cut
    }

    /// Joins `count` lines, and at least two, with a space between each pair.
    pub(super) fn join(&mut self, count: usize) {
        for _ in 1..count.max(2) {
            let end = self.line_end();
            let (before, after) = self.typed().split_at(end);
            let Some(next) = after.strip_prefix('\n') else { return };
            let next = next.trim_start_matches([' ', '\t']);
            let needs_space = before.ends_with(|it: char| !it.is_whitespace())
                && next.starts_with(|it| !matches!(it, '\n' | ')'));
            self.replace_range(
                end..self.typed().len() - next.len(),
                if needs_space { " " } else { "" },
            );
            self.move_to(end);
        }
    }
}

fn swapped_case(character: char) -> String {
    if character.is_lowercase() {
        character.to_uppercase().collect()
    } else {
        character.to_lowercase().collect()
    }
}
