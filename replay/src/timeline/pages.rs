//! Records in short runs, in a temporary file with no name. The log's own chunks take too long to open for one step.
//!
//! Each page is kept twice: whole, and with its neighbouring deltas joined. Both fold into the same state, and the
//! second crosses a long reply at the speed of copying its text.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use omp_engine::{Event, Millis, Record, Seq};
use serde::Deserialize;

const PAGE_RECORDS: usize = 512;
const PAGE_BYTES: usize = 256 << 10;
/// Folding this much text takes about as long as folding one small record.
const BYTES_WORTH_A_RECORD: u64 = 1024;

/// A working copy of a log, in pages that are quick to read.
pub struct Pages {
    file: File,
    length: u64,
    pages: Vec<Page>,
    open: Option<OpenPage>,
}

struct Page {
    first: Seq,
    starts_at: Millis,
    whole: Run,
    joined: Run,
}

#[derive(Clone)]
struct Run {
    bytes: Range<u64>,
    records: usize,
}

#[derive(Default)]
struct OpenPage {
    first: Seq,
    starts_at: Millis,
    whole: Vec<u8>,
    records: usize,
    joined: Vec<Record>,
}

impl Pages {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile()?, length: 0, pages: Vec::new(), open: None })
    }

    /// Adds a record to the open page, and says whether that is now full.
    pub fn add(&mut self, record: Record) -> io::Result<bool> {
        let (first, starts_at) = (record.seq, record.at);
        let page =
            self.open.get_or_insert_with(|| OpenPage { first, starts_at, ..OpenPage::default() });
        encode(&record, &mut page.whole)?;
        page.records += 1;
        if !page.joined.last_mut().is_some_and(|last| join(last, &record)) {
            page.joined.push(record);
        }
        Ok(page.records >= PAGE_RECORDS || page.whole.len() >= PAGE_BYTES)
    }

    /// Writes the open page out. Returns what it costs to fold past it, in records.
    pub fn end_page(&mut self) -> io::Result<u64> {
        let Some(page) = self.open.take() else { return Ok(0) };
        let whole = self.write(&page.whole, page.records)?;
        let mut joined = whole.clone();
        if page.joined.len() < page.records {
            let mut bytes = Vec::new();
            page.joined.iter().try_for_each(|record| encode(record, &mut bytes))?;
            joined = self.write(&bytes, page.joined.len())?;
        }
        let cost =
            joined.records as u64 + (joined.bytes.end - joined.bytes.start) / BYTES_WORTH_A_RECORD;
        self.pages.push(Page { first: page.first, starts_at: page.starts_at, whole, joined });
        Ok(cost)
    }

    pub fn count(&self) -> usize {
        self.pages.len()
    }

    /// The page that holds an event.
    pub fn holding(&self, seq: Seq) -> usize {
        self.pages.partition_point(|page| page.first <= seq).saturating_sub(1)
    }

    pub fn first_seq(&self, page: usize) -> Seq {
        self.pages[page].first
    }

    /// The time of an event, if a page starts with it.
    pub fn starting_at(&self, seq: Seq) -> Option<Millis> {
        self.pages
            .get(self.holding(seq))
            .filter(|page| page.first == seq)
            .map(|page| page.starts_at)
    }

    /// A page's records, as they were logged.
    pub fn whole(&self, page: usize) -> io::Result<Vec<Record>> {
        self.read(&self.pages[page].whole)
    }

    /// A page's records, with neighbouring deltas joined.
    pub fn joined(&self, page: usize) -> io::Result<Vec<Record>> {
        self.read(&self.pages[page].joined)
    }

    fn write(&mut self, bytes: &[u8], records: usize) -> io::Result<Run> {
        self.file.write_all_at(bytes, self.length)?;
        let start = self.length;
        self.length += bytes.len() as u64;
        Ok(Run { bytes: start..self.length, records })
    }

    fn read(&self, run: &Run) -> io::Result<Vec<Record>> {
        let mut bytes = vec![0; (run.bytes.end - run.bytes.start) as usize];
        self.file.read_exact_at(&mut bytes, run.bytes.start)?;
        let mut decoder = rmp_serde::Deserializer::from_read_ref(&bytes);
        let records = (0..run.records).map(|_| Record::deserialize(&mut decoder));
        records.collect::<Result<_, _>>().map_err(io::Error::other)
    }
}

fn encode(record: &Record, bytes: &mut Vec<u8>) -> io::Result<()> {
    rmp_serde::encode::write_named(bytes, record).map_err(io::Error::other)
}

/// Adds `next` to `last` if it goes on with the same text, and says whether it did.
fn join(last: &mut Record, next: &Record) -> bool {
    use Event::{CallPrinted, PartExtended};
    match (&mut last.event, &next.event) {
        (PartExtended { part, text }, PartExtended { part: same, text: more }) if part == same => {
            text.push_str(more)
        }
        (CallPrinted { call, text }, CallPrinted { call: same, text: more }) if call == same => {
            text.push_str(more)
        }
        _ => return false,
    }
    last.seq = next.seq;
    last.at = next.at;
    true
}
