//! The hunks of a unified diff, with line numbers, tinted rows, syntax colours and the changed words picked out.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};
use unicode_segmentation::UnicodeSegmentation;

use super::{RenderOptions, output};
use omp_text::highlight::Highlighter;
use omp_text::{Line, Style};

/// Words are compared only in lines shorter than this, since the work grows with the square.
const LONGEST_COMPARED_BYTES: usize = 400;
const LONGEST_FOLDED_LINE_BYTES: usize = 1000;
/// A diff that waits for approval is drawn again at each key, so only its start gets syntax colours.
const MAX_HIGHLIGHTED_ROWS: usize = 300;

/// One line of a diff.
#[derive(Clone, Copy)]
pub enum Row<'a> {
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

/// Every line, uncut. The file's `path` says what language it is in.
pub fn diff(path: &str, hunks: &str, look: &RenderOptions) -> Vec<Line> {
    draw(path, &rows(hunks).collect::<Vec<_>>(), usize::MAX, look)
}

/// The first `most` lines, unless the look is expanded.
pub fn folded(path: &str, hunks: &str, most: usize, look: &RenderOptions) -> Vec<Line> {
    if look.expanded {
        return diff(path, hunks, look);
    }
    let left_out = Some(rows(hunks).count().saturating_sub(most)).filter(|&rows| rows > 1);
    let shown: Vec<_> = rows(hunks).take(most + usize::from(left_out.is_none())).collect();
    let mut lines = draw(path, &shown, LONGEST_FOLDED_LINE_BYTES, look);
    lines.extend(left_out.map(|rows| output::folded(rows, "more line", look)));
    lines
}

/// The lines added and the lines removed, over all the diffs.
pub fn counts<'a>(diffs: impl Iterator<Item = &'a str> + Clone) -> (usize, usize) {
    let count =
        |sign| diffs.clone().flat_map(str::lines).filter(|line| line.starts_with(sign)).count();
    (count('+'), count('-'))
}

/// The lines of some hunks, each with its number in its file.
pub fn rows(hunks: &str) -> impl Iterator<Item = Row<'_>> {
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

/// For each of these lines, the rows that it takes on the screen.
pub fn draw_each(path: &str, rows: &[Row], look: &RenderOptions) -> Vec<Vec<Line>> {
    draw_apart(path, rows, LONGEST_FOLDED_LINE_BYTES, look)
}

fn draw(path: &str, rows: &[Row], longest_line: usize, look: &RenderOptions) -> Vec<Line> {
    draw_apart(path, rows, longest_line, look).into_iter().flatten().collect()
}

fn draw_apart(
    path: &str,
    rows: &[Row],
    longest_line: usize,
    look: &RenderOptions,
) -> Vec<Vec<Line>> {
    let (theme, tints) = (&look.theme, look.theme.tints);
    let number = |row: &Row| if let Row::Text { number, .. } = row { *number } else { 0 };
    let digits = rows.iter().map(number).max().unwrap_or(0).to_string().len();
    // Without tints, the text's colour is needed to tell the old from the new.
    let language = tints.added.and(path.rsplit(['/', '.']).next()).unwrap_or_default();
    let (mut old, mut new) = (None, Highlighter::new(language));
    let mut drawn = Vec::new();
    for (index, (row, counterpart)) in rows.iter().zip(counterparts(rows)).enumerate() {
        let mut lines = Vec::new();
        match *row {
            Row::Gap => {
                old = None;
                new = Highlighter::new(language);
                lines.push(look.muted(format!("{:>digits$}", theme.symbols.gap)));
            }
            Row::Remark(remark) => lines
                .extend(look.muted(remark).hang(&Line::default().padded(digits + 1), look.width)),
            Row::Text { sign, number, text } => {
                let (style, tint, words_tint) = match sign {
                    '+' => (theme.added, tints.added, tints.added_words),
                    '-' => (theme.removed, tints.removed, tints.removed_words),
                    _ => (Style::PLAIN, None, None),
                };
                // Removed lines go on from the context above them, and have no effect on what follows.
                let highlighter = if sign == '-' {
                    old.get_or_insert_with(|| new.clone())
                } else {
                    old = None;
                    &mut new
                };
                let text = output::clipped(text, longest_line, look);
                let mut line = if tints.added.is_some() && index < MAX_HIGHLIGHTED_ROWS {
                    let line = highlighter.line(&text, theme);
                    if tint.is_some() && tints.is_strong { Line::plain(&text) } else { line }
                } else {
                    Line::new(&text, if tint.is_some() { Style::PLAIN } else { style })
                };
                let mark = if tint.is_some() {
                    Style::PLAIN.on(words_tint)
                } else {
                    theme.strong.underline()
                };
                if let Some(other) = counterpart {
                    for words in changed_words(&line.to_string(), &omp_text::sanitize(other)) {
                        line = line.marked(words, mark);
                    }
                }
                let mut number = number.to_string();
                for piece in line.chop(look.width.saturating_sub(digits + 3)) {
                    let margin = look.muted(format!("{:>digits$} ", std::mem::take(&mut number)));
                    lines.push(margin.with(format!("{sign} "), style).then(&piece).tinted(tint));
                }
            }
        }
        drawn.push(lines);
    }
    drawn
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

/// The bytes of `text` that `other` lacks. There are none if the two have too little in common for marks to help.
fn changed_words(text: &str, other: &str) -> Vec<Range<usize>> {
    if text.len().max(other.len()) > LONGEST_COMPARED_BYTES {
        return Vec::new();
    }
    let (words, other_words) = (words(text), words(other));
    let (mut changed, mut start, mut shared) = (Vec::new(), 0, 0);
    for change in capture_diff_slices(Algorithm::Myers, &words, &other_words) {
        let run = words[change.old_range()].concat();
        if change.tag() == DiffTag::Equal {
            shared += run.trim().len();
        } else {
            changed.push(start..start + run.len());
        }
        start += run.len();
    }
    if 2 * shared >= text.trim().len().max(other.trim().len()) { changed } else { Vec::new() }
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
