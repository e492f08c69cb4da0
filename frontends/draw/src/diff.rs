//! The hunks of a unified diff, with line numbers and the changed words picked out.

use similar::{Algorithm, DiffTag, capture_diff_slices};
use unicode_segmentation::UnicodeSegmentation;

use super::{RenderOptions, output};
use omp_text::{Line, Style};

/// Words are compared only in lines shorter than this, since the work grows with the square.
const LONGEST_COMPARED_BYTES: usize = 400;
const LONGEST_FOLDED_LINE_BYTES: usize = 1000;

#[derive(Clone, Copy)]
enum Row<'a> {
    Text {
        sign: char,
        number: usize,
        text: &'a str,
    },
    /// Between hunks.
    Gap,
    /// Such as `\ No newline at end of file`.
    Remark(&'a str),
}

impl<'a> Row<'a> {
    fn text_if(&self, wanted: char) -> Option<&'a str> {
        match *self {
            Self::Text { sign, text, .. } if sign == wanted => Some(text),
            _ => None,
        }
    }
}

/// Every line, uncut.
pub fn diff(hunks: &str, look: &RenderOptions) -> Vec<Line> {
    draw(&rows(hunks).collect::<Vec<_>>(), usize::MAX, look)
}

/// The first `most` lines, unless the look is expanded.
pub fn folded(hunks: &str, most: usize, look: &RenderOptions) -> Vec<Line> {
    if look.expanded {
        return diff(hunks, look);
    }
    let left_out = Some(rows(hunks).count().saturating_sub(most)).filter(|&rows| rows > 1);
    let shown: Vec<_> = rows(hunks).take(most + usize::from(left_out.is_none())).collect();
    let mut lines = draw(&shown, LONGEST_FOLDED_LINE_BYTES, look);
    lines.extend(left_out.map(|rows| output::folded(rows, "more line", look)));
    lines
}

/// The lines added and the lines removed, over all the diffs.
pub fn counts<'a>(diffs: impl Iterator<Item = &'a str> + Clone) -> (usize, usize) {
    let count =
        |sign| diffs.clone().flat_map(str::lines).filter(|line| line.starts_with(sign)).count();
    (count('+'), count('-'))
}

fn rows(hunks: &str) -> impl Iterator<Item = Row<'_>> {
    let (mut old, mut new) = (1_usize, 1_usize);
    hunks.lines().enumerate().filter_map(move |(index, line)| {
        if let Some(header) = line.strip_prefix("@@") {
            let start = |sign| header.split_once(sign)?.1.split([',', ' ']).next()?.parse().ok();
            (old, new) = (start('-').unwrap_or(old), start('+').unwrap_or(new));
            return (index > 0).then_some(Row::Gap);
        }
        let (sign, number) = match line.chars().next().unwrap_or(' ') {
            '-' => ('-', old),
            sign @ ('+' | ' ') => (sign, new),
            _ => return Some(Row::Remark(line)),
        };
        old = old.saturating_add(usize::from(sign != '+'));
        new = new.saturating_add(usize::from(sign != '-'));
        Some(Row::Text { sign, number, text: line.get(1..).unwrap_or_default() })
    })
}

fn draw(rows: &[Row], longest_line: usize, look: &RenderOptions) -> Vec<Line> {
    let theme = &look.theme;
    let number = |row: &Row| if let Row::Text { number, .. } = row { *number } else { 0 };
    let digits = rows.iter().map(number).max().unwrap_or(0).to_string().len();
    let mut lines = Vec::new();
    for (row, counterpart) in rows.iter().zip(counterparts(rows)) {
        match *row {
            Row::Gap => lines.push(look.muted(format!("{:>digits$}", theme.symbols.gap))),
            Row::Remark(remark) => lines
                .extend(look.muted(remark).hang(&Line::default().padded(digits + 1), look.width)),
            Row::Text { sign, number, text } => {
                let style = match sign {
                    '+' => theme.added,
                    '-' => theme.removed,
                    _ => Style::PLAIN,
                };
                let line = counterpart
                    .and_then(|other| with_changes_marked(text, other, style))
                    .unwrap_or_else(|| Line::new(output::clipped(text, longest_line, look), style));
                let mut number = number.to_string();
                for piece in line.chop(look.width.saturating_sub(digits + 3)) {
                    let margin = look.muted(format!("{:>digits$} ", std::mem::take(&mut number)));
                    lines.push(margin.with(format!("{sign} "), style).then(&piece));
                }
            }
        }
    }
    lines
}

/// For each row, the line that it replaces or that replaces it: a run of removed lines is paired in order with the
/// run of added lines that follows.
fn counterparts<'a>(rows: &[Row<'a>]) -> Vec<Option<&'a str>> {
    let run = |from: usize, sign| rows[from..].iter().map_while(|row| row.text_if(sign)).count();
    let (mut pairs, mut at) = (vec![None; rows.len()], 0);
    while at < rows.len() {
        let removed = run(at, '-');
        let added = run(at + removed, '+');
        for old in at..at + removed.min(added) {
            (pairs[old], pairs[old + removed]) =
                (rows[old + removed].text_if('+'), rows[old].text_if('-'));
        }
        at += (removed + added).max(1);
    }
    pairs
}

/// `None` for lines with too little in common for the marks to help.
fn with_changes_marked(text: &str, other: &str, style: Style) -> Option<Line> {
    if text.len().max(other.len()) > LONGEST_COMPARED_BYTES {
        return None;
    }
    let (words, other_words) = (words(text), words(other));
    let (mut line, mut shared) = (Line::default(), 0);
    for change in capture_diff_slices(Algorithm::Myers, &words, &other_words) {
        let run = words[change.old_range()].concat();
        let same = change.tag() == DiffTag::Equal;
        shared += if same { run.trim().len() } else { 0 };
        line.push(run, if same { style } else { style.reverse() });
    }
    (2 * shared >= text.trim().len().max(other.trim().len())).then_some(line)
}

/// Names and numbers, and each other grapheme by itself. Unicode's own words would keep `a.b` together.
fn words(line: &str) -> Vec<&str> {
    let is_name = |grapheme: &str| {
        grapheme.starts_with(|first: char| first.is_alphanumeric() || first == '_')
    };
    let graphemes: Vec<_> = line.grapheme_indices(true).collect();
    let runs = graphemes.chunk_by(|(_, one), (_, next)| is_name(one) && is_name(next));
    runs.map(|run| &line[run[0].0..][..run.iter().map(|(_, grapheme)| grapheme.len()).sum()])
        .collect()
}
