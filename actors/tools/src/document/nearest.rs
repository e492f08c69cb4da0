//! The part of a file that a quotation probably meant.

use std::cmp::Reverse;
use std::collections::HashMap;

use bstr::ByteSlice;
use unicode_width::UnicodeWidthChar;

const AROUND: usize = 2;
const MAX_LINES: usize = 40;
const MAX_LINE_LENGTH: usize = 400;
/// Comparing by likeness is slow, so it covers only this many lines.
const MAX_COMPARED: usize = 20_000;

/// The lines of `text` that are most like `quoted`, under a heading that numbers them.
pub fn nearest(text: &[u8], quoted: &str) -> Option<String> {
    let lines: Vec<_> = text.lines().collect();
    let is_overlooked = |character: &char| is_unseen(*character) && !quoted.contains(*character);
    let quoted: Vec<_> = quoted.lines().map(str::trim).take(MAX_LINES).collect();
    let start = by_equal_lines(&lines, &quoted).or_else(|| by_likeness(&lines, &quoted))?;
    let first = start.saturating_sub(AROUND);
    let end = lines.len().min(start + quoted.len() + AROUND);
    let shown: Vec<_> = lines[first..end].iter().map(|line| shortened(line)).collect();
    let shown = shown.join("\n");
    let remark = shown.chars().find(is_overlooked).map(|character| {
        format!("\n[They hold U+{:04X}, which is easy to miss.]", u32::from(character))
    });
    Some(format!("Lines {}-{end} are now:\n{shown}{}", first + 1, remark.unwrap_or_default()))
}

/// It passes for a space, or takes no room.
fn is_unseen(character: char) -> bool {
    character == '\r'
        || !character.is_ascii() && (character.is_whitespace() || character.width() == Some(0))
}

/// Each line that is also in the quotation votes, by its length, for where the quotation would start.
fn by_equal_lines(lines: &[&[u8]], quoted: &[&str]) -> Option<usize> {
    let mut votes = HashMap::<usize, usize>::new();
    for (number, line) in lines.iter().map(|line| line.trim_ascii()).enumerate() {
        for (offset, _) in quoted.iter().enumerate().filter(|(_, text)| text.as_bytes() == line) {
            *votes.entry(number.saturating_sub(offset)).or_default() += line.len();
        }
    }
    let (start, weight) =
        votes.into_iter().max_by_key(|(start, weight)| (*weight, Reverse(*start)))?;
    (weight > 2).then_some(start)
}

fn by_likeness(lines: &[&[u8]], quoted: &[&str]) -> Option<usize> {
    let (offset, longest) = quoted.iter().enumerate().max_by_key(|(_, line)| line.len())?;
    if longest.is_empty() {
        return None;
    }
    let start = |line: &[u8]| line.trim_ascii().chars().take(80).collect::<String>();
    let wanted = start(longest.as_bytes());
    let likeness = |line: &&[u8]| {
        if line.contains_str(longest) {
            1.0
        } else {
            strsim::normalized_levenshtein(&start(line), &wanted)
        }
    };
    let scores = lines.iter().take(MAX_COMPARED).map(likeness).enumerate();
    let (number, score) = scores.min_by(|(_, one), (_, other)| other.total_cmp(one))?;
    (score >= 0.5).then(|| number.saturating_sub(offset))
}

fn shortened(line: &[u8]) -> String {
    let mut characters = line.chars();
    let start: String = characters.by_ref().take(MAX_LINE_LENGTH).collect();
    if characters.next().is_some() { start + "…" } else { start }
}
