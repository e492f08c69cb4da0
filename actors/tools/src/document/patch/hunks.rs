//! Finding each hunk's place in a file.

use bstr::ByteSlice;
use omp_host::files::accents;

use super::{Hunk, Mark};
use crate::document::{Document, TextError, nearest};

const MAX_PLACES_NAMED: usize = 8;

/// Why hunks could not be applied. They are numbered from 1.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum HunkError {
    #[error("The file has no line `{anchor}`, which hunk {hunk} names after `@@`.")]
    NoAnchor { hunk: usize, anchor: String },
    #[error("The context and `-` lines of hunk {hunk} are not in the file{place}. {help}")]
    Missing { hunk: usize, place: &'static str, help: String },
    #[error(
        "Hunk {hunk} fits at lines {lines}. Give it more context, or name a line above it after `@@`."
    )]
    Ambiguous { hunk: usize, lines: String },
    #[error("Hunk {0} removes a line that an earlier one removes. Join them into one.")]
    Overlap(usize),
    #[error("The file {0}.")]
    Text(#[from] TextError),
}

/// The document's text after all the hunks, each of which is matched against the text as it was.
pub fn apply(document: &Document, hunks: &[Hunk]) -> Result<Vec<u8>, HunkError> {
    let (text, is_utf8) = (document.text(), document.is_utf8());
    let lines: Vec<_> = text.lines().collect();
    let hunks: Vec<_> = hunks.iter().map(|hunk| spelt_as(text, hunk.clone())).collect();
    let mut removed = vec![false; lines.len()];
    let mut added_before = vec![Vec::new(); lines.len() + 1];
    let mut at = 0;
    for (number, hunk) in (1..).zip(&hunks) {
        if !is_utf8 && hunk.lines.iter().any(|(_, line)| !line.is_ascii()) {
            return Err(TextError::OtherEncoding.into());
        }
        at = place(text, &lines, hunk, number, at)?;
        for (mark, line) in &hunk.lines {
            match mark {
                Mark::Added => added_before[at].push(line.as_bytes()),
                Mark::Removed if removed[at] => return Err(HunkError::Overlap(number)),
                Mark::Removed => removed[at] = true,
                Mark::Kept => {}
            }
            at += usize::from(*mark != Mark::Added);
        }
    }

    let mut old = text.lines_with_terminator().zip(removed);
    let mut changed = Vec::with_capacity(text.len());
    for added in added_before {
        let kept = old.next().filter(|(_, removed)| !removed).map(|(line, _)| line);
        for line in added.into_iter().chain(kept) {
            changed.extend(line.strip_suffix(b"\n").unwrap_or(line));
            changed.push(b'\n');
        }
    }
    if !text.is_empty() && !text.ends_with(b"\n") {
        changed.pop();
    }
    Ok(changed)
}

/// With accents as `text` has them.
fn spelt_as(text: &[u8], mut hunk: Hunk) -> Hunk {
    let quoted = hunk.lines.iter().filter(|(mark, _)| *mark != Mark::Added).map(|(_, line)| line);
    let mut quoted = quoted.chain(&hunk.anchors);
    if let Some(spell) = quoted.find_map(|line| accents::other_spelling(text, line.trim_end())) {
        let lines = hunk.lines.iter_mut().map(|(_, line)| line);
        lines.chain(&mut hunk.anchors).for_each(|line| *line = spell(line));
    }
    hunk
}

/// The index of the hunk's first line. `previous` is where the hunk before it ended.
fn place(
    text: &[u8],
    lines: &[&[u8]],
    hunk: &Hunk,
    number: usize,
    previous: usize,
) -> Result<usize, HunkError> {
    let quoted = hunk.lines.iter().filter(|(mark, _)| *mark != Mark::Added);
    let quoted: Vec<_> = quoted.map(|(_, line)| line.as_str()).collect();
    let anchors = anchored(lines, &hunk.anchors)
        .map_err(|anchor| HunkError::NoAnchor { hunk: number, anchor: anchor.into() })?;
    let mut starts = if !quoted.is_empty() {
        occurrences(lines, &quoted, hunk.at_end)
    } else if anchors.is_empty() || hunk.at_end {
        vec![lines.len()]
    } else {
        anchors.iter().map(|anchor| anchor + 1).collect()
    };
    if let Some(first) = anchors.first() {
        starts.retain(|start| start >= first);
    }
    // Hunks come in the file's order, but one that fits only further up is as plain.
    if starts.last().is_some_and(|last| *last >= previous) {
        starts.retain(|start| *start >= previous);
    }
    if !anchors.is_empty() && !quoted.is_empty() {
        let next = |anchor: &usize| starts.get(starts.partition_point(|start| start < anchor));
        starts = anchors.iter().filter_map(next).copied().collect();
        starts.dedup();
    }
    match starts[..] {
        [only] => Ok(only),
        [] => {
            let place = match (hunk.at_end, anchors.is_empty()) {
                (true, _) => " at its end",
                (false, false) => " below the `@@` line",
                (false, true) => "",
            };
            let help = nearest(text, &quoted.join("\n"));
            let help = help.unwrap_or_else(|| "Nothing in it is close. Read it again.".into());
            Err(HunkError::Missing { hunk: number, place, help })
        }
        _ => {
            let named = starts.iter().take(MAX_PLACES_NAMED).map(|start| (start + 1).to_string());
            Err(HunkError::Ambiguous { hunk: number, lines: named.collect::<Vec<_>>().join(", ") })
        }
    }
}

/// Spaces at a line's end cannot be seen, so they count only to tell two places apart.
fn occurrences(lines: &[&[u8]], quoted: &[&str], at_end: bool) -> Vec<usize> {
    let all = |same: fn(&[u8], &[u8]) -> bool| -> Vec<usize> {
        let fits = |window: &[&[u8]]| window.iter().zip(quoted).all(|(a, b)| same(a, b.as_bytes()));
        let from = if at_end { lines.len().saturating_sub(quoted.len()) } else { 0 };
        let windows = lines.windows(quoted.len()).enumerate().skip(from);
        windows.filter(|(_, window)| fits(window)).map(|(start, _)| start).collect()
    };
    let exact = all(|line, quoted| line == quoted);
    if exact.is_empty() { all(|a, b| a.trim_ascii_end() == b.trim_ascii_end()) } else { exact }
}

/// Each line that the innermost anchor may mean, or the anchor that is missing.
fn anchored<'a>(lines: &[&[u8]], anchors: &'a [String]) -> Result<Vec<usize>, &'a str> {
    let mut outer = Vec::new();
    for anchor in anchors {
        let all = |fits: &dyn Fn(&[u8]) -> bool| -> Vec<usize> {
            (0..lines.len()).filter(|&at| fits(lines[at].trim_ascii())).collect()
        };
        let mut found = all(&|line| line == anchor.as_bytes());
        if found.is_empty() {
            // `def total` stands for `def total(items):`, and not for `def totals():`.
            let goes_on = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
            let ends_word = |rest: &[u8]| !rest.first().is_some_and(goes_on);
            found = all(&|line| line.strip_prefix(anchor.as_bytes()).is_some_and(ends_word));
        }
        if !outer.is_empty() {
            let next = |outer: &usize| found.get(found.partition_point(|at| at <= outer));
            found = outer.iter().filter_map(next).copied().collect();
            found.dedup();
        }
        if found.is_empty() {
            return Err(anchor);
        }
        outer = found;
    }
    Ok(outer)
}
