//! Finds the next secret. Almost every position is ruled out by one look at a table of three-byte starts.

use std::ops::Range;

use super::shapes::{self, Fit, PRIVATE_KEY};
use super::{Masker, OPENING};

/// How far apart the lines of a private key may be. A tool may put a line number or a file's name between them.
const KEY_LINE_GAP: usize = 160;
/// What lies beyond a bare key's line is sifted again, and this bounds it.
const LONGEST_SKIP: usize = 4096;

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
    key_until: usize,
    key: Key,
    /// Before this, lines of base64 belong to a certificate or the like.
    public_until: usize,
    /// No token starts before this.
    plain_until: usize,
}

/// What has been seen of the private key that the cursor is in.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Key {
    #[default]
    Header,
    /// And a line, so a short last one may follow.
    Begun,
    /// Lines alone.
    Bare,
}

impl Cursor {
    /// For a text that has lost its first `bytes`.
    pub(super) fn shift(&mut self, bytes: usize) {
        let Self { at, key_until, public_until, plain_until, key: _ } = self;
        for position in [at, key_until, public_until, plain_until] {
            *position = position.saturating_sub(bytes);
        }
    }

    fn is_in_key(&self) -> bool {
        self.at < self.key_until
    }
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
            let bare = if cursor.is_in_key() { Fit::No } else { self.skip(text, cursor, is_whole) };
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
            let (kind, fit) = match (
                shapes::token(before, rest, is_whole, &mut cursor.plain_until),
                cursor.key,
            ) {
                ((_, Fit::No), _) if !cursor.is_in_key() => (PRIVATE_KEY, bare),
                ((_, Fit::No), Key::Bare) => {
                    (PRIVATE_KEY, shapes::bare_key_goes_on(before, rest, is_whole))
                }
                ((_, Fit::No), key) => {
                    (PRIVATE_KEY, shapes::key_line(before, rest, key == Key::Begun, is_whole))
                }
                (token, _) => token,
            };
            match fit {
                Fit::Undecided => return None,
                Fit::No => pass(rest, cursor, is_whole)?,
                Fit::Yes(_)
                    if kind == PRIVATE_KEY
                        && !cursor.is_in_key()
                        && start < cursor.public_until =>
                {
                    (cursor.at, cursor.public_until) = (start + 1, start + KEY_LINE_GAP);
                }
                Fit::Yes(length) => {
                    if kind == PRIVATE_KEY {
                        let is_bare = !cursor.is_in_key() || cursor.key == Key::Bare;
                        cursor.key = if is_bare { Key::Bare } else { Key::Begun };
                        cursor.key_until = start + length + KEY_LINE_GAP;
                    }
                    cursor.at += length;
                    let digest = blake3::hash(&rest[..length]).to_hex();
                    return found(length, format!("{OPENING}{kind}:{}]", &digest[..8]));
                }
            }
        }
    }

    /// Moves on to where a secret may start, and says whether that is a line of a key that has no header.
    fn skip(&self, text: &[u8], cursor: &mut Cursor, is_whole: bool) -> Fit {
        let next = self.sieve.next(&text[..text.len().min(cursor.at + LONGEST_SKIP)], cursor.at);
        let fit;
        (cursor.at, fit) =
            shapes::bare_key_line(text, cursor.at..=next, is_whole).unwrap_or((next, Fit::No));
        fit
    }
}

/// Moves past what is no secret, and takes note if it frames one. `None` if that depends on text to come.
fn pass(rest: &[u8], cursor: &mut Cursor, is_whole: bool) -> Option<()> {
    let is = |word: &str| shapes::literal(rest, word.as_bytes(), is_whole);
    match (shapes::key_boundary(rest, is_whole), is(shapes::BLOCK_BEGINS), is(shapes::BLOCK_ENDS)) {
        (Fit::Undecided, ..) | (_, Fit::Undecided, _) | (.., Fit::Undecided) => return None,
        (Fit::Yes(length), ..) => {
            let ends_a_key = cursor.key == Key::Begun && cursor.is_in_key();
            cursor.at += length;
            let gap = if ends_a_key { 0 } else { KEY_LINE_GAP };
            (cursor.key_until, cursor.key, cursor.public_until) = (cursor.at + gap, Key::Header, 0);
            return Some(());
        }
        (_, Fit::Yes(_), _) => cursor.public_until = cursor.at + KEY_LINE_GAP,
        (.., Fit::Yes(_)) => cursor.public_until = 0,
        _ => {}
    }
    cursor.at += 1;
    Some(())
}
