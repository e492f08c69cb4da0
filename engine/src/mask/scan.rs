//! Finds the next secret: a known value, a token's shape, a line of a private key, or a value that its context gave away.

use std::ops::Range;

use super::memory::Memory;
use super::shapes::{self, Match, PRIVATE_KEY};
use super::{BY_CONTEXT, context, is_key_line};

/// How far apart the lines of a private key may be. A tool may put a line number or a file's name between them.
const KEY_LINE_GAP: usize = 160;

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

    /// Whether the last line of a private key came after its header.
    pub(super) fn is_below_key_header(&self) -> bool {
        self.key == Key::Begun
    }

    fn is_in_key(&self) -> bool {
        self.at < self.key_until
    }
}

/// One pass over a text.
pub(super) struct Scan<'a> {
    pub text: &'a [u8],
    pub is_whole: bool,
    pub memory: &'a Memory,
    /// Where a known value or a shape may start.
    pub starts: &'a [usize],
    pub context: context::Found,
}

impl Scan<'_> {
    /// The next secret and its kind. With none left, the cursor stops at the end or, unless the text is whole, at what
    /// may be the start of one.
    pub(super) fn next_secret(&self, cursor: &mut Cursor) -> Option<(Range<usize>, &'static str)> {
        let (text, is_whole) = (self.text, self.is_whole);
        loop {
            let bare = if cursor.is_in_key() { Match::No } else { self.skip(cursor) };
            let start = cursor.at;
            if start >= self.end() {
                return None;
            }
            let (before, rest) = text.split_at(start);
            let value = self.next_value(start).filter(|value| value.start == start);
            let known = match self.memory.fit(rest, is_whole) {
                Match::Undecided => return None,
                Match::No => 0,
                Match::Yes(length) => length,
            };
            let length_by_context = known.max(value.map_or(0, Range::len));
            let token = shapes::token(before, rest, is_whole, &mut cursor.plain_until);
            let is_known_key =
                self.memory.get(&rest[..known]).is_some_and(|it| is_key_line(&it.placeholder));
            let (kind, fit) = match (token, cursor.key) {
                _ if is_known_key => (PRIVATE_KEY, shapes::known_key_line(rest, is_whole)),
                ((_, Match::No), _) if length_by_context > 0 => {
                    (BY_CONTEXT, Match::Yes(length_by_context))
                }
                ((_, Match::Yes(length)), _) if length < length_by_context => {
                    (BY_CONTEXT, Match::Yes(length_by_context))
                }
                ((_, Match::No), _) if !cursor.is_in_key() => {
                    (PRIVATE_KEY, self.bare_line(bare, cursor))
                }
                ((_, Match::No), Key::Bare) => {
                    (PRIVATE_KEY, shapes::bare_key_goes_on(before, rest, is_whole))
                }
                ((_, Match::No), key) => {
                    (PRIVATE_KEY, shapes::key_line(before, rest, key == Key::Begun, is_whole))
                }
                (token, _) => token,
            };
            match fit {
                Match::Undecided => return None,
                Match::No => pass(rest, cursor, is_whole)?,
                Match::Yes(length) => {
                    if kind == PRIVATE_KEY {
                        let is_bare = !cursor.is_in_key() || cursor.key == Key::Bare;
                        cursor.key = if is_bare { Key::Bare } else { Key::Begun };
                        cursor.key_until = start + length + KEY_LINE_GAP;
                    }
                    cursor.at += length;
                    return Some((start..cursor.at, kind));
                }
            }
        }
    }

    /// Where the text stops being settled by its context.
    fn end(&self) -> usize {
        self.context.undecided.unwrap_or(usize::MAX).min(self.text.len())
    }

    fn next_value(&self, at: usize) -> Option<&Range<usize>> {
        let values = &self.context.values;
        values.get(values.partition_point(|value| value.start < at))
    }

    /// Moves on to where a secret may start, and says whether that looks like a line of a key that has no header.
    fn skip(&self, cursor: &mut Cursor) -> Match {
        let start = self.starts.get(self.starts.partition_point(|start| *start < cursor.at));
        let value = self.next_value(cursor.at).map(|value| &value.start);
        let next = start.into_iter().chain(value).fold(self.end().max(cursor.at), |a, b| a.min(*b));
        let line = shapes::bare_key_line(self.text, cursor.at..=next, self.is_whole);
        let (at, fit) = line.unwrap_or((next, Match::No));
        cursor.at = at;
        fit
    }

    /// Whether the line at the cursor, which has the `shape` of a key's, is one. A certificate and any other base64 in 64
    /// columns look the same as a key in PEM, so that must be followed by its footer.
    fn bare_line(&self, shape: Match, cursor: &mut Cursor) -> Match {
        let Match::Yes(length) = shape else { return shape };
        let is_key = if cursor.at < cursor.public_until {
            Some(false)
        } else if length + shapes::BARE_LEAD == shapes::OPENSSH_WIDTH {
            Some(true)
        } else {
            shapes::ends_in_key_footer(&self.text[cursor.at + length..], self.is_whole)
        };
        match is_key {
            None => Match::Undecided,
            Some(true) => shape,
            Some(false) => {
                cursor.public_until = cursor.at + KEY_LINE_GAP;
                Match::No
            }
        }
    }
}

/// Moves past what is no secret, and takes note if it frames one. `None` if that depends on text to come.
fn pass(rest: &[u8], cursor: &mut Cursor, is_whole: bool) -> Option<()> {
    let is = |word: &str| shapes::literal(rest, word.as_bytes(), is_whole);
    match (shapes::key_boundary(rest, is_whole), is(shapes::BLOCK_BEGINS), is(shapes::BLOCK_ENDS)) {
        (Match::Undecided, ..) | (_, Match::Undecided, _) | (.., Match::Undecided) => return None,
        (Match::Yes(length), ..) => {
            let ends_a_key = cursor.key == Key::Begun && cursor.is_in_key();
            cursor.at += length;
            let gap = if ends_a_key { 0 } else { KEY_LINE_GAP };
            cursor.key_until = cursor.at + gap;
            cursor.key = Key::Header;
            cursor.public_until = 0;
            return Some(());
        }
        (_, Match::Yes(_), _) => cursor.public_until = cursor.at + KEY_LINE_GAP,
        (.., Match::Yes(_)) => cursor.public_until = 0,
        _ => {}
    }
    cursor.at += 1;
    Some(())
}
