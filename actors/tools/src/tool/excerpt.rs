//! The head and the tail of an output, and a marker for what lay between. An output in parts, such as cells, has
//! these for each part, within one allowance.

use std::mem::take;
use std::time::Duration;

use omp_engine::CallId;
use omp_engine::output::counted;

/// An output up to this size reaches the caller uncut, if the model's window has room for it.
pub const WHOLE_BYTES: usize = 48 * 1024;
/// How far a cut moves to fall between two lines.
const LINE_REACH: usize = 1024;
/// What a part leaves for each one that is still to come, and the least that any gets.
const RESERVED_BYTES: usize = 8 * 1024;
const MIN_PART_BYTES: usize = 512;

/// The share of an output that its caller gets. It takes text in pieces of any size, and holds a bounded amount.
#[derive(Debug, Default)]
pub struct Excerpt {
    /// The most bytes of this part's head and tail together.
    whole: usize,
    /// What this part and the later ones may take.
    left: usize,
    /// Of the parts before this one.
    earlier: Extent,
    was_cut: bool,
    /// The part of the head that has not been taken yet.
    fresh: String,
    head: Extent,
    head_ends_line: bool,
    all: Extent,
    /// The end of what followed the head.
    tail: String,
}

#[derive(Clone, Copy, Debug, Default)]
struct Extent {
    bytes: u64,
    newlines: u64,
}

impl Extent {
    fn add(&mut self, text: &str) {
        self.bytes += text.len() as u64;
        self.newlines += memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
    }
}

/// How much of an output that was cut is in its artifact.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kept {
    All,
    First { bytes: u64, why: String },
}

impl Excerpt {
    /// An empty excerpt that will take at most about `room` bytes.
    pub fn within(room: usize) -> Self {
        let whole = room.min(WHOLE_BYTES);
        Self { whole, left: whole, ..Self::default() }
    }

    /// Ends a part, so that all of its excerpt can be taken, and begins one that leaves room for `later` more.
    pub fn next_part(&mut self, later: usize, call: CallId, kept: &Kept) {
        let left = self.left.saturating_sub(self.all.bytes.min(self.whole as u64) as usize);
        let reserved = later * RESERVED_BYTES.min(left / (later + 1));
        let earlier =
            Extent { bytes: self.bytes(), newlines: self.earlier.newlines + self.all.newlines };
        *self = Self {
            whole: (left - reserved).max(MIN_PART_BYTES),
            left,
            earlier,
            was_cut: self.is_cut(),
            fresh: self.finish(call, kept),
            ..Self::within(0)
        };
    }

    pub fn push(&mut self, mut text: &str) {
        if !self.is_past_head() {
            let room = self.whole / 2 - self.head.bytes as usize;
            let mut end = text.floor_char_boundary(room);
            if end < text.len() {
                let near = text[..end].rfind('\n').filter(|at| end - at < LINE_REACH);
                end = near.map_or(end, |at| at + 1);
            }
            let (head, rest) = text.split_at(end);
            if !head.is_empty() {
                self.head_ends_line = head.ends_with('\n');
            }
            self.fresh.push_str(head);
            self.head.add(head);
            self.all = self.head;
            text = rest;
        }
        self.all.add(text);
        self.tail.push_str(text);
        if self.tail.len() > 2 * WHOLE_BYTES {
            self.tail.drain(..self.tail.len() - last(&self.tail, WHOLE_BYTES).len());
        }
    }

    /// What the head has gained since the last time.
    pub fn take_head(&mut self) -> String {
        take(&mut self.fresh)
    }

    /// The end of what has followed the head.
    pub fn latest(&self, bytes: usize) -> &str {
        last(&self.tail, bytes)
    }

    pub fn bytes(&self) -> u64 {
        self.earlier.bytes + self.all.bytes
    }

    pub fn is_cut(&self) -> bool {
        self.was_cut || self.is_part_cut()
    }

    /// What is pushed now cannot be taken until the part ends.
    pub fn is_past_head(&self) -> bool {
        self.all.bytes > self.head.bytes
    }

    fn is_part_cut(&self) -> bool {
        self.all.bytes > self.whole as u64
    }

    /// All of the excerpt that has not been taken.
    pub fn finish(&mut self, call: CallId, kept: &Kept) -> String {
        let mut text = self.take_head();
        if !self.is_part_cut() {
            return text + &self.tail;
        }
        let tail = last(&self.tail, self.whole / 2);
        let mut shown = self.head;
        shown.add(tail);
        let lines = self.all.newlines - shown.newlines;
        let whole = match kept {
            Kept::All => format!("Read artifact://{call} for the whole output"),
            Kept::First { bytes: 0, why } => format!("The whole output could not be kept: {why}"),
            Kept::First { bytes, why } => format!(
                "artifact://{call} holds only the first {bytes} of {} bytes: {why}",
                self.bytes()
            ),
        };
        if !self.head_ends_line {
            text.push('\n');
        }
        format!(
            "{text}[{} ({} bytes) left out, from line {}. {whole}.]\n{tail}",
            counted(lines.max(1), "line", "lines"),
            self.all.bytes - shown.bytes,
            self.earlier.newlines + self.head.newlines + 1,
        )
    }
}

/// The size of the next preview of a running call and the pause after it, given how many came before. They get smaller
/// and rarer, so that an hour of noise adds about 400 KB to the log.
pub fn preview_limits(earlier: u32) -> (usize, Duration) {
    let bytes = 1024_usize.saturating_sub(8 * earlier as usize).max(256);
    (bytes, Duration::from_millis(100 + 5 * u64::from(earlier)))
}

/// At most the last `bytes` of the text, from the start of a line if one is near.
fn last(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    let end = &text[text.ceil_char_boundary(text.len() - bytes)..];
    let near = end.find('\n').filter(|at| *at < LINE_REACH.min(bytes / 2));
    near.map_or(end, |at| &end[at + 1..])
}

#[cfg(test)]
mod tests {
    use omp_engine::output::Escapes;

    use super::*;
    use crate::tool::redraws::Redraws;

    fn excerpt_of<'a>(pieces: impl IntoIterator<Item = &'a str>, kept: &Kept) -> String {
        let (mut excerpt, mut text) = (Excerpt::within(usize::MAX), String::new());
        for piece in pieces {
            excerpt.push(piece);
            text += &excerpt.take_head();
            assert!(excerpt.tail.len() <= 2 * WHOLE_BYTES);
        }
        text + &excerpt.finish(7, kept)
    }

    #[test]
    fn an_output_that_fits_is_whole() {
        let text = "界".repeat(WHOLE_BYTES / 3);
        assert_eq!(excerpt_of([&text[..3], &text[3..]], &Kept::All), text);
    }

    #[test]
    fn the_marker_counts_exactly_what_is_missing() {
        let text: String = (1..=50_000).map(|line| format!("{line:09}\n")).collect();
        let excerpt = excerpt_of([text.as_str()], &Kept::All);
        let marker = "000002457\n[45086 lines (450860 bytes) left out, from line 2458. \
                      Read artifact://7 for the whole output.]\n000047544\n";
        assert!(excerpt.contains(marker), "{}", &excerpt[WHOLE_BYTES / 2 - 30..][..180]);
        assert!(excerpt.starts_with("000000001\n") && excerpt.ends_with("000050000\n"));
    }

    #[test]
    fn one_endless_line_is_cut_between_characters_and_a_short_artifact_is_admitted() {
        let piece = format!("a{}", "界".repeat(999));
        let kept = Kept::First { bytes: 10, why: "the disk is full".into() };
        let excerpt = excerpt_of(std::iter::repeat_n(piece.as_str(), 100), &kept);
        assert!(excerpt.len() < WHOLE_BYTES + 200);
        assert!(excerpt.contains("holds only the first 10 of 299800 bytes: the disk is full.]\n"));
    }

    #[test]
    fn each_part_keeps_its_own_head_and_tail_within_one_allowance() {
        let flood: String = (1..=50_000).map(|line| format!("{line:09}\n")).collect();
        let mut excerpt = Excerpt::within(usize::MAX);
        let parts = [(2, &*flood), (1, "small\n"), (0, &*flood)].map(|(later, text)| {
            excerpt.next_part(later, 7, &Kept::All);
            excerpt.push(text);
            excerpt.next_part(0, 7, &Kept::All);
            excerpt.take_head()
        });
        assert_eq!(parts[1], "small\n");
        for part in [&parts[0], &parts[2]] {
            assert!(part.starts_with("000000001\n") && part.ends_with("000050000\n"));
        }
        let (head, _) = parts[2].split_once('[').unwrap();
        assert!(parts[2].contains(&format!("from line {}.", 50_002 + head.lines().count())));
        assert!(excerpt.is_cut() && parts.concat().len() < WHOLE_BYTES + 200);
    }

    #[test]
    fn fuzzed_output_comes_out_plain_and_bounded_however_it_is_cut() {
        let samples = [
            "\x1b[1;31m红\x1b(B\x1b[m \x1b]8;;http://a\x1b\\link\x1b[2K\x1b[1G\n 10%\r100%\r\nspin |\x08/\nend",
        ];
        omp_test_support::fuzz::fuzz(1_000, &samples, |case| {
            let (mut escapes, mut redraws, mut plain) =
                (Escapes::default(), Redraws::default(), String::new());
            let mut excerpt = Excerpt::within(1024);
            for piece in case.text_pieces() {
                let (piece, mut settled) = (escapes.strip(&piece), String::new());
                plain += &piece;
                redraws.push(&piece, &mut settled);
                excerpt.push(&settled);
            }
            assert_eq!(plain, Escapes::default().strip(&case.text()));
            let shown = excerpt.finish(1, &Kept::All);
            assert!(shown.len() < 1200 && !shown.contains(['\x1b', '\r', '\x08']), "{shown:?}");
        });
    }
}
