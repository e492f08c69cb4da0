//! A frame is a run of records that is stored whole or not at all. It goes into sled as pieces of at most 4 KiB.
//!
//! Invariant: a piece says where it belongs and proves itself, so it can be read without sled's index.

use std::collections::BTreeMap;
use std::ops::Range;

use blake3::Hash;
use omp_engine::{FORMAT_VERSION, Record, Seq};
use serde::Deserialize;

use crate::files::checksum;

/// The start of every piece. 0xC1 occurs in no UTF-8 text, but it does in the length that comes before one. See
/// [`fits_inline`].
const MAGIC: &[u8; 4] = b"\xC1omp";
const HEADER_BYTES: usize = 30;
/// The most of a frame that one piece holds. With larger values sled moves nodes to files of its own, which it never
/// syncs.
pub const PIECE_BYTES: usize = 4096 - HEADER_BYTES;
const MAX_INLINE_BYTES: usize = 64 << 10;
/// Decoding recurses. The deepest that an event can hold is a tool's schema, which as JSON has at most 128 levels.
const MAX_NESTING: usize = 200;

/// A run of records in its stored form.
#[derive(Debug)]
pub struct Frame {
    pub seqs: Range<Seq>,
    pub body: Body,
}

/// A frame's encoded records, or the name of the blob that holds them.
#[derive(Debug)]
pub enum Body {
    Inline(Vec<u8>),
    Blob(Hash),
}

pub fn encode(records: &[Record]) -> Result<Vec<u8>, rmp_serde::encode::Error> {
    let mut bytes = Vec::new();
    records.iter().try_for_each(|record| rmp_serde::encode::write_named(&mut bytes, record))?;
    Ok(bytes)
}

/// Whether a frame is small and free of [`MAGIC`]. Any other frame goes to a blob, so nothing that a session says can
/// pass for a piece.
pub fn fits_inline(bytes: &[u8]) -> bool {
    bytes.len() <= MAX_INLINE_BYTES && memchr::memmem::find(bytes, MAGIC).is_none()
}

/// Decodes a frame's records, and checks their numbers.
pub fn decode(bytes: &[u8], seqs: Range<Seq>) -> Result<Vec<Record>, String> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
    decoder.set_max_depth(MAX_NESTING);
    seqs.map(|seq| match Record::deserialize(&mut decoder) {
        Ok(record) if record.seq == seq => Ok(record),
        Ok(record) => Err(format!("event {} stands in the place of event {seq}", record.seq)),
        Err(error) => Err(format!("event {seq} is not one that this omp knows ({error})")),
    })
    .collect()
}

impl Frame {
    /// The values to store.
    pub fn pieces(&self) -> impl Iterator<Item = Vec<u8>> {
        let (bytes, of) = match &self.body {
            Body::Inline(bytes) => (&bytes[..], bytes.len().div_ceil(PIECE_BYTES) as u8),
            Body::Blob(hash) => (&hash.as_bytes()[..], 0),
        };
        let first = self.seqs.start.to_be_bytes();
        let events = (self.seqs.end - self.seqs.start) as u32;
        bytes.chunks(PIECE_BYTES).zip(0..).map(move |(payload, index)| {
            let checked = [
                &(FORMAT_VERSION as u16).to_be_bytes()[..],
                &(payload.len() as u16).to_be_bytes(),
                &first,
                &events.to_be_bytes(),
                &[index, of],
                payload,
            ]
            .concat();
            [&MAGIC[..], &checksum(&checked), &checked].concat()
        })
    }
}

#[derive(Debug)]
struct Piece {
    events: u32,
    /// How many pieces the frame has. With none, the payload is the hash of a blob.
    of: u8,
    payload: Vec<u8>,
}

/// The sound pieces of one chunk, by their frame's first seq and their index.
#[derive(Debug, Default)]
pub struct Pieces {
    pieces: BTreeMap<(Seq, u8), Piece>,
    /// The highest format that any of them has.
    pub format: u32,
}

impl Pieces {
    /// Takes in the piece at the start of `bytes`, if a sound and new one is there.
    pub fn add(&mut self, bytes: &[u8]) -> Option<()> {
        let (expected, checked) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
        let (format, rest) = checked.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (first, rest) = rest.split_first_chunk()?;
        let (events, rest) = rest.split_first_chunk()?;
        let (&[index, of], rest) = rest.split_first_chunk()?;
        let (payload, after) = rest.split_at_checked(u16::from_be_bytes(*length).into())?;
        let key = (Seq::from_be_bytes(*first), index);
        // A second reading, or sled's moving of a node, shows a piece again.
        let is_new = !self.pieces.contains_key(&key);
        (is_new && checksum(&checked[..checked.len() - after.len()]) == *expected).then(|| {
            self.format = self.format.max(u16::from_be_bytes(*format).into());
            let piece = Piece { events: u32::from_be_bytes(*events), of, payload: payload.into() };
            self.pieces.insert(key, piece);
        })
    }

    /// Takes in every sound piece in the raw bytes of a sled file.
    pub fn scan(&mut self, file: &[u8]) {
        for start in memchr::memmem::find_iter(file, MAGIC) {
            self.add(&file[start..]);
        }
    }

    /// The first seq from `next` on that whole frames do not reach.
    pub fn reach(&self, mut next: Seq) -> Seq {
        while let Some(end) = self.end_of_frame(next) {
            next = end;
        }
        next
    }

    pub fn has_frames_after(&self, seq: Seq) -> bool {
        self.pieces.last_key_value().is_some_and(|(&(first, _), _)| first > seq)
    }

    /// Removes the frame that starts at `first`, if it is whole.
    pub fn take_frame(&mut self, first: Seq) -> Option<Frame> {
        let seqs = first..self.end_of_frame(first)?;
        let Piece { of, mut payload, .. } = self.pieces.remove(&(first, 0))?;
        for index in 1..of {
            payload.append(&mut self.pieces.remove(&(first, index))?.payload);
        }
        let body = match of {
            0 => Body::Blob(Hash::from_slice(&payload).ok()?),
            _ => Body::Inline(payload),
        };
        Some(Frame { seqs, body })
    }

    fn end_of_frame(&self, first: Seq) -> Option<Seq> {
        let head = self.pieces.get(&(first, 0)).filter(|head| head.events > 0)?;
        let whole = (1..head.of).all(|index| self.pieces.contains_key(&(first, index)));
        whole.then(|| first.checked_add(head.events.into()))?
    }
}
