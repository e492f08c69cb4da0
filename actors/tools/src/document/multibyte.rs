//! Where letters may begin in text that is not UTF-8.
//!
//! In Shift-JIS, GBK, GB18030, Big5 and the Korean code page, a letter's later bytes can look like ASCII, and in
//! ISO-2022 all of them do. omp does not guess a file's encoding, so a place is safe only if it is so in all of them.

use std::ops::Range;

use bstr::ByteSlice;

const ESCAPE: u8 = 0x1B;
const TO_ASCII: &[u8] = b"\x1B(B";

/// The start of the first of `places` that may begin or end inside a letter, in text that is not UTF-8.
pub fn first_within_letter(text: &[u8], places: &[Range<usize>]) -> Option<usize> {
    let has_shifts = is_iso_2022(text);
    let is_unsafe = |place: &&Range<usize>| {
        if has_shifts {
            is_shifted(text, place.start) || is_shifted(text, place.end)
        } else {
            splits_legacy_letter(text, place)
        }
    };
    places.iter().find(is_unsafe).map(|place| place.start)
}

/// Whether the text spells its letters with ASCII's bytes, after an escape. Such text would pass for UTF-8.
pub fn is_iso_2022(text: &[u8]) -> bool {
    text.contains_str([ESCAPE, b'$']) && text.is_ascii()
}

/// Whether the text is UTF-8 but for stray bytes. Text in another encoding has a few sequences that are valid by chance.
pub fn is_mostly_utf8(text: &[u8]) -> bool {
    let (mut letters, mut strays) = (0, 0);
    for chunk in text.utf8_chunks() {
        letters += chunk.valid().chars().filter(|letter| !letter.is_ascii()).count();
        strays += chunk.invalid().len();
    }
    letters >= strays
}

/// Whether ISO-2022 has switched away from ASCII at `at`, or is in the middle of a switch. Every line begins in ASCII.
fn is_shifted(text: &[u8], at: usize) -> bool {
    let switch = text[..at].rfind_byteset([ESCAPE, b'\n']);
    switch.is_some_and(|switch| text[switch] == ESCAPE && !text[switch..at].starts_with(TO_ASCII))
}

fn splits_legacy_letter(text: &[u8], place: &Range<usize>) -> bool {
    let (before, from) = text.split_at(place.start);
    // A byte in ASCII's range ends a letter in each of these encodings, so the run after it begins with one.
    let (earlier, run) =
        before.split_at(before.iter().rposition(u8::is_ascii).map_or(0, |at| at + 1));
    if !text[place.clone()].is_ascii() {
        // The quotation was found as UTF-8, so what touches it must be UTF-8 too.
        let after = &text[place.end..];
        let next_run = &after[..after.iter().position(u8::is_ascii).unwrap_or(after.len())];
        return !run.is_utf8() || !next_run.is_utf8();
    }
    let is_odd = run.len() % 2 == 1;
    match from {
        [0x40..=0x7E, ..] => is_odd || ends_in_shift_jis_lead(run),
        // GB18030 has letters of four bytes, whose second and fourth are digits.
        [b'0'..=b'9', 0x81..=0xFE, b'0'..=b'9', ..] => is_odd,
        [b'0'..=b'9', ..] => run.len() == 1 && matches!(earlier, [.., 0x81..=0xFE, b'0'..=b'9']),
        _ => false,
    }
}

/// Shift-JIS also has letters of one byte outside ASCII, so its pairs cannot be counted.
fn ends_in_shift_jis_lead(run: &[u8]) -> bool {
    run.iter().fold(false, |is_open, byte| !is_open && matches!(byte, 0x81..=0x9F | 0xE0..=0xFC))
}
