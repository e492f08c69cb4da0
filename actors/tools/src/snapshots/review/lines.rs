//! Comparing files line by line, as pure functions of their bytes.

use std::ops::Range;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// After this a comparison is still right, but may not be the shortest.
const DIFF_TIME: Duration = Duration::from_millis(500);
/// Git looks this far into a file for a NUL.
const SNIFFED_BYTES: usize = 8000;

/// Some lines that take the place of others. Either range may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(SNIFFED_BYTES)].contains(&0)
}

/// A file's lines, each with its ending.
pub fn split(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.lines_with_terminator().collect()
}

/// Whether a line has a word in it, unlike a blank one or a closing bracket, which could belong anywhere.
pub fn has_words(line: &[u8]) -> bool {
    line.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
}

/// The edits that make `new` of `old`, in order. No two of them touch.
pub fn edits(old: &[&[u8]], new: &[&[u8]]) -> Vec<Edit> {
    let deadline = Some(Instant::now() + DIFF_TIME);
    let (mut edits, mut old_at, mut new_at) = (Vec::<Edit>::new(), 0, 0);
    for operation in capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline) {
        let old_end = old_at + operation.old_range().len();
        let new_end = new_at + operation.new_range().len();
        match edits.last_mut() {
            _ if operation.tag() == DiffTag::Equal => {}
            Some(last) if last.old.end == old_at && last.new.end == new_at => {
                last.old.end = old_end;
                last.new.end = new_end;
            }
            _ => edits.push(Edit { old: old_at..old_end, new: new_at..new_end }),
        }
        old_at = old_end;
        new_at = new_end;
    }
    edits
}

/// The lines that these edits add and remove.
pub fn count<'a>(edits: impl IntoIterator<Item = &'a Edit>) -> (usize, usize) {
    edits.into_iter().fold((0, 0), |sum, edit| (sum.0 + edit.new.len(), sum.1 + edit.old.len()))
}

/// Where each line of `from` is in `to`, if it is still there. A line whose ending alone has changed is still there.
pub fn positions(from: &[&[u8]], to: &[&[u8]]) -> Vec<Option<usize>> {
    let mut positions = Vec::with_capacity(from.len());
    let mut at = 0;
    for edit in edits(&without_endings(from), &without_endings(to)) {
        positions.extend((at..edit.new.start).map(Some));
        positions.extend(edit.old.map(|_| None));
        at = edit.new.end;
    }
    positions.extend((at..to.len()).map(Some));
    positions
}

fn without_endings<'a>(lines: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let bare = |line: &&'a [u8]| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    };
    lines.iter().map(bare).collect()
}

/// A file with one change taken back.
#[derive(Debug, PartialEq, Eq)]
pub struct TakenBack {
    pub bytes: Vec<u8>,
    /// Some lines of the change had been changed again, and stay as they are.
    pub is_overwritten: bool,
}

/// Takes the change from `old` to `new` out of `present`, and leaves every other change in it.
///
/// It goes by single lines, where a merge would give up a whole new function for one line of it that was touched since.
pub fn take_back(old: &[u8], new: &[u8], present: &[u8]) -> TakenBack {
    if present == new || present == old {
        return TakenBack { bytes: old.to_vec(), is_overwritten: present != new };
    }
    let (old, new, present) = (split(old), split(new), split(present));
    let now_at = positions(&new, &present);
    let mut is_dropped = vec![false; present.len()];
    // The lines that come back before each line, and at the end.
    let mut restored: Vec<Vec<&[u8]>> = vec![Vec::new(); present.len() + 1];
    let mut is_overwritten = false;
    for edit in edits(&old, &new) {
        let mut removed = &old[edit.old];
        if edit.new.is_empty() {
            match place_of_removed(removed, edit.new.start, &now_at, &present) {
                Some(place) => restored[place].extend(removed),
                None => is_overwritten = true,
            }
            continue;
        }
        if edit.new.clone().any(|line| now_at[line].is_none()) {
            is_overwritten = true;
            if !edit.new.clone().any(|line| now_at[line].is_some() && has_words(new[line])) {
                continue;
            }
        }
        // Each added line answers for one removed line, and the last for all the rest.
        for line in edit.new.clone() {
            let share = if line + 1 == edit.new.end { removed.len() } else { removed.len().min(1) };
            let (replaced, rest) = removed.split_at(share);
            removed = rest;
            if let Some(place) = now_at[line] {
                is_dropped[place] = true;
                restored[place].extend(replaced);
            }
        }
    }

    let mut bytes = Vec::new();
    for (place, lines) in restored.into_iter().enumerate() {
        let own = present.get(place).copied().filter(|_| !is_dropped[place]);
        for line in lines.into_iter().chain(own) {
            // What was once the last line may lack its ending.
            if bytes.last().is_some_and(|last| *last != b'\n') {
                bytes.push(b'\n');
            }
            bytes.extend_from_slice(line);
        }
    }
    TakenBack { bytes, is_overwritten }
}

/// Where lines belong that were removed before the line `next`. `None` if somebody has put them back already.
fn place_of_removed(
    removed: &[&[u8]],
    next: usize,
    now_at: &[Option<usize>],
    present: &[&[u8]],
) -> Option<usize> {
    let (above, below) = now_at.split_at(next);
    let start = above.iter().rev().flatten().next().map_or(0, |place| place + 1);
    let end = below.iter().flatten().next().copied().unwrap_or(present.len());
    let between = &present[start..end];
    if between == removed || between.iter().any(|line| has_words(line) && removed.contains(line)) {
        return None;
    }
    Some(if above.last().is_some_and(Option::is_none) { end } else { start })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter stands for a line.
    #[track_caller]
    fn check(old: &str, new: &str, present: &str, expected: &str, is_overwritten: bool) {
        let file = |letters: &str| letters.bytes().flat_map(|it| [it, b'\n']).collect::<Vec<_>>();
        let found = take_back(&file(old), &file(new), &file(present));
        assert_eq!(found, TakenBack { bytes: file(expected), is_overwritten });
    }

    #[test]
    fn a_change_is_taken_back_from_among_other_changes() {
        check("abc", "aBc", "xaBCy", "xabCy", false);
        check("abcd", "ad", "xady", "xabcdy", false);
        check("abc", "ac", "Ac", "Abc", false);
        check("ab", "axyb", "axZyb", "aZb", false);
    }

    #[test]
    fn a_line_that_was_changed_again_stays_as_it_is() {
        check("abc", "aBc", "aXc", "aXc", true);
        check("", "abc", "aXc", "X", true);
        check("abcde", "aBCDe", "aBXDe", "abXde", true);
    }

    #[test]
    fn what_was_put_back_by_hand_does_not_come_back_twice() {
        check("abc", "ac", "abcx", "abcx", true);
        check("abc", "aBc", "abcx", "abcx", true);
    }

    #[test]
    fn a_last_line_without_an_ending_is_followed_once_more_comes_after_it() {
        assert_eq!(take_back(b"a\nb", b"a\nB", b"a\nB\nc").bytes, b"a\nb\nc");
    }
}
