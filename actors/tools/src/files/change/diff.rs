//! A change as the hunks of a unified diff.

use std::time::Duration;

use similar::{ChangeTag, DiffOp, DiffTag, TextDiff};

/// After this a diff is still right, but may not be the shortest.
const DIFF_TIME: Duration = Duration::from_millis(200);
/// Changes with no more lines between them than this are one place.
const MAX_GAP: usize = 2;
const MAX_PLACES_NAMED: usize = 12;

/// The difference between two texts.
#[derive(Default)]
pub struct Diff {
    pub hunks: String,
    /// These count the lines that were left out too.
    pub added: usize,
    pub removed: usize,
    /// The first and the last line of each change, in the new text. A removal has the line after it.
    pub places: Vec<(usize, usize)>,
}

impl Diff {
    /// Compares two texts. The hunks end before the line that would take them past `max_bytes`.
    pub fn new(old: &str, new: &str, max_bytes: usize) -> Self {
        let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let lines = TextDiff::configure().timeout(DIFF_TIME).diff_slices(&old, &new);
        let (mut diff, mut is_cut) = (Self::default(), false);
        let mut write = |hunks: &mut String, sign: &str, line: &str| {
            is_cut |= hunks.len() + line.len() >= max_bytes;
            let end = if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
            if !is_cut {
                hunks.extend([sign, line, end]);
            }
        };
        for hunk in lines.unified_diff().iter_hunks() {
            write(&mut diff.hunks, "", &format!("{}\n", hunk.header()));
            for change in hunk.iter_changes() {
                diff.added += usize::from(change.tag() == ChangeTag::Insert);
                diff.removed += usize::from(change.tag() == ChangeTag::Delete);
                write(&mut diff.hunks, &change.tag().to_string(), change.value());
            }
        }
        let changes = lines.ops().iter().filter(|op| op.tag() != DiffTag::Equal);
        for new in changes.map(DiffOp::new_range) {
            let (first, last) = (new.start + 1, new.end.max(new.start + 1));
            match diff.places.last_mut() {
                Some((_, end)) if first <= *end + MAX_GAP + 1 => *end = last,
                _ => diff.places.push((first, last)),
            }
        }
        if is_cut {
            diff.hunks += "\\ The rest of the diff is left out\n";
        }
        diff
    }

    /// Where the changes are, such as `lines 3, 10-12`.
    pub fn whereabouts(&self) -> String {
        let place = |&(first, last): &(usize, usize)| {
            if first == last { first.to_string() } else { format!("{first}-{last}") }
        };
        let named = Vec::from_iter(self.places.iter().take(MAX_PLACES_NAMED).map(place)).join(", ");
        match self.places[..] {
            [(first, last)] if first == last => format!("line {named}"),
            _ if self.places.len() <= MAX_PLACES_NAMED => format!("lines {named}"),
            _ => format!("lines {named} and {} more places", self.places.len() - MAX_PLACES_NAMED),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_that_is_cut_ends_at_a_line_and_still_counts_them_all() {
        let (old, new) = ("a\nb\rc", "a\nsomething long\nd\n");
        assert_eq!(
            Diff::new(old, new, usize::MAX).hunks,
            "@@ -1,2 +1,3 @@\n a\n-b\rc\n\\ No newline at end of file\n+something long\n+d\n"
        );
        let Diff { hunks, added, removed, .. } = Diff::new(old, new, 20);
        assert_eq!(hunks, "@@ -1,2 +1,3 @@\n a\n\\ The rest of the diff is left out\n");
        assert_eq!((added, removed), (2, 1));
    }
}
