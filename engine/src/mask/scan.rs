//! Finds the next secret. Almost every position is ruled out by one look at a table of three-byte starts.

use std::ops::Range;

use super::shapes::{self, Fit};
use super::{Masker, OPENING};

/// How far apart the lines of a private key may be. A tool may put a line number or a file's name between them.
const KEY_LINE_GAP: usize = 160;

#[derive(Clone)]
pub(super) struct Sieve(Box<[bool; 1 << 13]>);

impl Default for Sieve {
    fn default() -> Self {
        Self(Box::new([false; 1 << 13]))
    }
}

impl Sieve {
    pub(super) fn add(&mut self, start: &[u8]) {
        self.0[Self::slot(start[0], start[1], start[2])] = true;
    }

    /// The first position from `at` on where a secret may start. The last two bytes always may.
    /// A bare loop, as every byte of output passes it, in unoptimised builds too.
    fn next(&self, text: &[u8], at: usize) -> usize {
        let (table, mut rest) = (&*self.0, &text[at..]);
        while let [first, second, third, ..] = *rest
            && !table[Self::slot(first, second, third)]
            && let [_, after @ ..] = rest
        {
            rest = after;
        }
        text.len() - rest.len()
    }

    #[inline(always)]
    fn slot(first: u8, second: u8, third: u8) -> usize {
        let start = first as u32 | (second as u32) << 8 | (third as u32) << 16;
        (start.wrapping_mul(0x9E37_79B1) >> 19) as usize
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    /// All before this is settled.
    pub at: usize,
    /// A line of a private key may start before this.
    pub key_until: usize,
    /// A line of that key has been seen, so a short last one may follow.
    pub key_begun: bool,
}

impl Masker {
    /// With no secret left, the cursor stops at the end or, unless the text `is_whole`, at what may be the start of one.
    pub(super) fn next_secret(
        &self,
        text: &[u8],
        cursor: &mut Cursor,
        is_whole: bool,
    ) -> Option<(Range<usize>, String)> {
        loop {
            if cursor.at >= cursor.key_until {
                cursor.at = self.sieve.next(text, cursor.at);
            }
            let start = cursor.at;
            if start == text.len() {
                return None;
            }
            let (before, rest) = text.split_at(start);
            let found = |length: usize, placeholder| Some((start..start + length, placeholder));
            for known in &self.known {
                match shapes::literal(rest, known.value.as_bytes(), is_whole) {
                    Fit::No => {}
                    Fit::Undecided => return None,
                    Fit::Yes(length) => {
                        cursor.at += length;
                        return found(length, known.placeholder.clone());
                    }
                }
            }
            let (mut kind, mut fit) = shapes::token(before, rest, is_whole);
            if fit == Fit::No && start < cursor.key_until {
                (kind, fit) = (
                    shapes::PRIVATE_KEY,
                    shapes::key_line(before, rest, cursor.key_begun, is_whole),
                );
            }
            match fit {
                Fit::Undecided => return None,
                Fit::Yes(length) => {
                    cursor.at += length;
                    if kind == shapes::PRIVATE_KEY {
                        (cursor.key_until, cursor.key_begun) = (cursor.at + KEY_LINE_GAP, true);
                    }
                    let digest = blake3::hash(&rest[..length]).to_hex();
                    return found(length, format!("{OPENING}{kind}:{}]", &digest[..8]));
                }
                Fit::No => match shapes::key_boundary(rest, is_whole) {
                    Fit::Undecided => return None,
                    Fit::No => cursor.at += 1,
                    Fit::Yes(length) => {
                        cursor.at += length;
                        let ends_a_key = cursor.key_begun && start < cursor.key_until;
                        let gap = if ends_a_key { 0 } else { KEY_LINE_GAP };
                        (cursor.key_until, cursor.key_begun) = (cursor.at + gap, false);
                    }
                },
            }
        }
    }
}
