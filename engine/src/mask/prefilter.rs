//! Rules out almost every position of a text with one look at a table of three-byte starts.

use super::{context, shapes};

const SECRET: u8 = 1;
const KEYWORD: u8 = 2;
const SLOT_BITS: u32 = 14;

/// A table of the three-byte starts of all known secrets, shapes and keywords.
pub(super) struct Prefilter(Box<[u8; 1 << SLOT_BITS]>);

/// The positions that are worth a closer look, in ascending order.
#[derive(Default)]
pub(super) struct Starts {
    /// Of a known value or a shape. The last two bytes of a text are always among them.
    pub secrets: Vec<usize>,
    pub keywords: Vec<usize>,
}

impl Default for Prefilter {
    fn default() -> Self {
        let mut prefilter = Self(Box::new([0; 1 << SLOT_BITS]));
        shapes::prefixes().for_each(|prefix| prefilter.add_secret(prefix.as_bytes()));
        context::keywords().for_each(|keyword| prefilter.add(keyword.as_bytes(), KEYWORD));
        prefilter
    }
}

impl Prefilter {
    pub(super) fn add_secret(&mut self, start: &[u8]) {
        self.add(start, SECRET);
    }

    pub(super) fn add_secret_in(&mut self, slot: u16) {
        self.0[usize::from(slot) % (1 << SLOT_BITS)] |= SECRET;
    }

    /// The slot of a text's start, if it has three bytes. Sessions store these, so the function must not change.
    pub(super) fn slot_of(text: &[u8]) -> Option<u16> {
        text.first_chunk().map(|&[first, second, third]| Self::slot(first, second, third) as u16)
    }

    fn add(&mut self, start: &[u8], mark: u8) {
        self.0[Self::slot(start[0], start[1], start[2])] |= mark;
    }

    /// The positions from `from` on that are in the table. It is a bare loop, as every byte of output passes it, in
    /// unoptimised builds too.
    pub(super) fn starts(&self, text: &[u8], from: usize) -> Starts {
        let (table, mut rest, mut starts) = (&*self.0, &text[from..], Starts::default());
        while let [first, second, third, ..] = *rest
            && let [_, after @ ..] = rest
        {
            let marks = table[Self::slot(first, second, third)];
            if marks != 0 {
                starts.add(text.len() - rest.len(), marks);
            }
            rest = after;
        }
        starts.secrets.extend(text.len() - rest.len()..text.len());
        starts
    }

    #[inline(always)]
    fn slot(first: u8, second: u8, third: u8) -> usize {
        let start = first as u32 | (second as u32) << 8 | (third as u32) << 16;
        (start.wrapping_mul(0x9E37_79B1) >> (32 - SLOT_BITS)) as usize
    }
}

impl Starts {
    #[cold]
    fn add(&mut self, at: usize, marks: u8) {
        if marks & SECRET != 0 {
            self.secrets.push(at);
        }
        if marks & KEYWORD != 0 {
            self.keywords.push(at);
        }
    }
}
