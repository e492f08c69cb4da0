//! The matching lines of one file, as they are shown.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use bstr::ByteSlice;
use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkMatch};
use omp_engine::mask::{self, Masker};
use omp_host::files::disk;

use super::layout::Line;
use crate::document::{outline, text_of};
use crate::files::read::page::merged;

const MAX_LINE_LENGTH: usize = 400;
/// In these, a value may be a line away from what says that it is a secret, as in a Kubernetes Secret.
const NESTED_FORMATS: [&str; 3] = ["yaml", "yml", "json"];
/// A larger file of nested data is taken for a lock file or a data set, which it would be slow to mask whole.
const MAX_NESTED_BYTES: u64 = 256 << 10;

/// Collects one file's matching lines from the searcher.
pub struct Found<'a> {
    path: &'a Path,
    /// Read only for a line whose secret nothing but other lines can tell, as in a private key or in nested data.
    masked_lines: OnceCell<BTreeMap<u64, Vec<u8>>>,
    matcher: &'a RegexMatcher,
    masker: &'a Masker,
    /// How many of this file's lines could be shown. Asked at the first match, which most files never have.
    ask_room: &'a dyn Fn() -> usize,
    room: Option<usize>,
    pub lines: Vec<Line>,
    pub matches: u64,
    pub binary: bool,
    /// A match has a carriage return inside it, which may be how the file ends its lines.
    pub has_lone_cr: bool,
}

impl<'a> Found<'a> {
    pub fn new(
        path: &'a Path,
        matcher: &'a RegexMatcher,
        masker: &'a Masker,
        ask_room: &'a dyn Fn() -> usize,
    ) -> Self {
        Self {
            path,
            masked_lines: OnceCell::new(),
            matcher,
            masker,
            ask_room,
            room: None,
            lines: Vec::new(),
            matches: 0,
            binary: false,
            has_lone_cr: false,
        }
    }

    /// Adds the lines of the definitions that the matches lie in. `text` is the whole file's.
    pub fn widen_to_definitions(&mut self, text: &[u8]) {
        let readable = text.to_str_lossy();
        let all = outline::definitions(self.path, &readable);
        let found = std::mem::take(&mut self.lines);
        let range = |line: &Line| {
            let around = outline::around(&all, line.number).filter(|_| line.is_match);
            around.map_or((line.number, line.number), |it| (it.first, it.last))
        };
        let lines: Vec<_> = text.lines().collect();
        for (first, last) in merged(found.iter().map(range).collect()) {
            for (number, line) in (first..=last).zip(lines.iter().skip(first as usize - 1)) {
                let place = found.binary_search_by_key(&number, |line| line.number);
                self.keep(number, place.is_ok_and(|place| found[place].is_match), line);
            }
        }
    }

    fn keep(&mut self, number: u64, is_match: bool, line: &[u8]) {
        if self.lines.len() >= *self.room.get_or_insert_with(self.ask_room) {
            return;
        }
        let line = line.lines().next().unwrap_or_default();
        let masked = (mask::may_be_in_a_key(line) || is_small_nested_data(self.path))
            .then(|| self.masked_lines.get_or_init(|| masked_lines(self.path, self.masker)));
        let line = masked.and_then(|lines| lines.get(&number)).map_or(line, Vec::as_slice);
        let text = if line.len() <= MAX_LINE_LENGTH {
            line.to_str_lossy().into_owned()
        } else {
            // Before it is cut, as half a secret could not be recognised.
            let line = &*self.masker.mask_bytes(line);
            let at = self.matcher.find(line).ok().flatten().map_or(0, |found| found.start());
            let start = at
                .saturating_sub(MAX_LINE_LENGTH / 4)
                .min(line.len().saturating_sub(MAX_LINE_LENGTH));
            let end = line.len().min(start + MAX_LINE_LENGTH);
            let dots = |cut: bool| if cut { "…" } else { "" };
            let part = line[start..end].to_str_lossy();
            [dots(start > 0), part.trim_matches('\u{fffd}'), dots(end < line.len())].concat()
        };
        self.lines.push(Line { number, is_match, text });
    }
}

fn is_small_nested_data(path: &Path) -> bool {
    path.extension().is_some_and(|own| NESTED_FORMATS.iter().any(|it| own.eq_ignore_ascii_case(it)))
        && path.metadata().is_ok_and(|it| it.len() <= MAX_NESTED_BYTES)
}

/// The lines of a file that masking changes, by number.
fn masked_lines(path: &Path, masker: &Masker) -> BTreeMap<u64, Vec<u8>> {
    let bytes = disk::load(path).ok().flatten().unwrap_or_default();
    let text = text_of(&bytes).unwrap_or(Cow::from(&bytes));
    let masked = masker.mask_bytes(&text);
    let pairs = (1..).zip(text.lines().zip(masked.lines()));
    let changed = pairs.filter(|(_, (line, masked))| line != masked);
    changed.map(|(number, (_, masked))| (number, masked.to_vec())).collect()
}

impl Sink for Found<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        self.matches += 1;
        self.has_lone_cr |= found.bytes().lines().any(|line| line.find_byte(b'\r').is_some());
        for (number, line) in (found.line_number().unwrap_or_default()..).zip(found.lines()) {
            self.keep(number, true, line);
        }
        Ok(true)
    }

    fn context(&mut self, _: &Searcher, around: &SinkContext<'_>) -> io::Result<bool> {
        self.keep(around.line_number().unwrap_or_default(), false, around.bytes());
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.binary = true;
        Ok(false)
    }
}
