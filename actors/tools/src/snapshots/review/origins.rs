//! Following a file's lines back through its versions, to the change that wrote each.

use std::collections::{HashMap, VecDeque};

use super::lines;

/// A line is known by its text alone only if that is this long, apart from its indentation.
const MIN_DISTINCT_BYTES: usize = 8;

/// Some lines of a file, on their way into its past.
pub struct Tracer {
    /// The oldest version that has been reached.
    version: Vec<u8>,
    /// The lines that it still has: the number of each today, and its place in that version.
    open: Vec<(usize, usize)>,
    /// The lines that it lacks, by their text. Somebody else wrote them, or a checkout of another branch hid them.
    lost: HashMap<Vec<u8>, Vec<usize>>,
    /// The change that wrote each line, by the line's number today.
    pub writers: HashMap<usize, usize>,
}

impl Tracer {
    /// Starts at these lines of the present file, which count from 0.
    pub fn new(present: Vec<u8>, wanted: impl Iterator<Item = usize>) -> Self {
        let open = wanted.map(|line| (line, line)).collect();
        Self { version: present, open, lost: HashMap::new(), writers: HashMap::new() }
    }

    pub fn is_done(&self) -> bool {
        self.open.is_empty() && self.lost.is_empty()
    }

    /// Goes back past the change of this number, which made `new` of `old`.
    pub fn pass(&mut self, change: usize, old: Vec<u8>, new: &[u8]) {
        let new_lines = lines::split(new);
        if self.version != new {
            let reached = lines::split(&self.version);
            let places = follow(&reached, &new_lines);
            for (line, place) in std::mem::take(&mut self.open) {
                if let Some(place) = places[place] {
                    self.open.push((line, place));
                } else if let Some(text) = distinct_text(reached[place]) {
                    self.lost.entry(text.to_vec()).or_default().push(line);
                }
            }
        }
        let places = follow(&new_lines, &lines::split(&old));
        for (line, place) in std::mem::take(&mut self.open) {
            match places[place] {
                Some(place) => self.open.push((line, place)),
                None => _ = self.writers.insert(line, change),
            }
        }
        for (written, _) in new_lines.iter().zip(places).filter(|(_, place)| place.is_none()) {
            for line in self.lost.remove(written.trim_ascii()).unwrap_or_default() {
                self.writers.insert(line, change);
            }
        }
        self.version = old;
    }
}

fn distinct_text(line: &[u8]) -> Option<&[u8]> {
    Some(line.trim_ascii()).filter(|text| text.len() >= MIN_DISTINCT_BYTES)
}

/// Where each line of `from` is in `to`, also one that has been moved or indented.
fn follow(from: &[&[u8]], to: &[&[u8]]) -> Vec<Option<usize>> {
    // Most changes are small, and a file may have had thousands.
    let start = from.iter().zip(to).take_while(|(one, other)| one == other).count();
    let (from, to) = (&from[start..], &to[start..]);
    let end =
        from.iter().rev().zip(to.iter().rev()).take_while(|(one, other)| one == other).count();
    let (from, to) = (&from[..from.len() - end], &to[..to.len() - end]);

    let mut places = lines::positions(from, to);
    let mut left_over: Vec<_> = to.iter().map(|line| distinct_text(line)).collect();
    for place in places.iter().flatten() {
        left_over[*place] = None;
    }
    let mut by_text: HashMap<_, VecDeque<_>> = HashMap::new();
    for (place, text) in left_over.into_iter().enumerate() {
        if let Some(text) = text {
            by_text.entry(text).or_default().push_back(place);
        }
    }
    for (line, place) in from.iter().zip(&mut places).filter(|(_, place)| place.is_none()) {
        *place = by_text.get_mut(line.trim_ascii()).and_then(VecDeque::pop_front);
    }
    let middle = places.into_iter().map(|place| Some(start + place?));
    let last = (start + to.len()..).take(end).map(Some);
    (0..start).map(Some).chain(middle).chain(last).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The writer of each present line. The changes are the newest first.
    fn writers(present: &str, changes: &[(&str, &str)]) -> Vec<Option<usize>> {
        let count = present.lines().count();
        let mut tracer = Tracer::new(present.into(), 0..count);
        for (number, (old, new)) in changes.iter().enumerate() {
            tracer.pass(number, old.as_bytes().to_vec(), new.as_bytes());
        }
        (0..count).map(|line| tracer.writers.get(&line).copied()).collect()
    }

    #[test]
    fn a_line_keeps_its_writer_when_it_is_moved_or_indented() {
        let (first, moved) = ("total = 1\na\nb\n", "a\nb\nif a:\n    total = 1\n");
        let changes = [(first, moved), ("a\nb\n", first)];
        assert_eq!(writers(moved, &changes), [None, None, Some(0), Some(1)]);
    }

    #[test]
    fn a_line_keeps_its_writer_past_work_on_another_branch() {
        let changes = [("a\n", "a\nelsewhere()\n"), ("a\n", "a\non_this_branch()\n")];
        assert_eq!(writers("a\non_this_branch()\nby_hand()\n", &changes), [None, Some(1), None]);
    }
}
