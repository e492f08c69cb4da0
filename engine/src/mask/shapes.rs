//! The secrets that can be told by their look alone.

use std::ops::RangeInclusive;

use bstr::ByteSlice;

/// Whether a text starts with a secret, and how long that is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Match {
    No,
    /// That depends on text that has yet to come.
    Undecided,
    Yes(usize),
}

/// What follows a prefix, with its least length.
#[derive(Clone, Copy)]
enum Body {
    Alphanumeric(usize),
    /// May hold `-` and `_`, as a name in code may, so it must also look random.
    Dashed(usize),
    /// Capitals and digits, exactly so many.
    Capitals(usize),
    /// Three parts joined by dots.
    WebToken,
}

const SHAPES: &[(&str, &str, Body)] = &[
    ("age-key", "AGE-SECRET-KEY-1", Body::Capitals(58)),
    ("api-key", "sk-", Body::Dashed(24)),
    ("aws-key", "AKIA", Body::Capitals(16)),
    ("aws-key", "ASIA", Body::Capitals(16)),
    ("github-token", "ghp_", Body::Alphanumeric(30)),
    ("github-token", "gho_", Body::Alphanumeric(30)),
    ("github-token", "ghu_", Body::Alphanumeric(30)),
    ("github-token", "ghs_", Body::Alphanumeric(30)),
    ("github-token", "ghr_", Body::Alphanumeric(30)),
    ("github-token", "github_pat_", Body::Dashed(40)),
    ("gitlab-token", "glpat-", Body::Dashed(20)),
    ("google-key", "AIza", Body::Dashed(35)),
    ("google-token", "ya29.", Body::Dashed(40)),
    ("groq-key", "gsk_", Body::Alphanumeric(40)),
    ("huggingface-token", "hf_", Body::Alphanumeric(34)),
    ("npm-token", "npm_", Body::Alphanumeric(36)),
    ("pypi-token", "pypi-AgE", Body::Dashed(50)),
    ("slack-token", "xoxb-", Body::Dashed(24)),
    ("slack-token", "xoxp-", Body::Dashed(24)),
    ("slack-token", "xapp-", Body::Dashed(24)),
    ("stripe-key", "sk_live_", Body::Alphanumeric(20)),
    ("stripe-key", "rk_live_", Body::Alphanumeric(20)),
    ("stripe-key", "whsec_", Body::Alphanumeric(30)),
    ("web-token", "eyJ", Body::WebToken),
    ("xai-key", "xai-", Body::Alphanumeric(40)),
];

pub(super) const PRIVATE_KEY: &str = "private-key";
/// Ends both the first and the last line of a private key in PEM.
pub(super) const KEY_BOUNDARY: &str = "PRIVATE KEY-----";
const PGP_KEY_BOUNDARY: &str = "PRIVATE KEY BLOCK-----";
/// How many bytes before a secret decide whether it is one.
const LOOK_BEHIND: usize = BARE_LEAD + 1;
pub(super) const FULL_KEY_LINE: usize = 60;
/// The width of the lines of PEM and PGP. `base64` itself writes 76 characters.
const PEM_WIDTH: usize = 64;
pub(super) const OPENSSH_WIDTH: usize = 70;
const KEY_LINE_WIDTHS: [usize; 2] = [PEM_WIDTH, OPENSSH_WIDTH];
/// So much of a bare key's first line stays in sight. Else a stream would have to hold back every word that starts a line.
pub(super) const BARE_LEAD: usize = 12;
/// The lines between these two are no bare key, as their header says what they are.
pub(super) const BLOCK_BEGINS: &str = "BEGIN ";
pub(super) const BLOCK_ENDS: &str = "END ";
/// The length of the longest token, which bounds what a stream holds back.
const MAX_TOKEN_BYTES: usize = 8192;
/// A run this long is read once, and not again for each prefix in it.
const LONG_RUN: usize = 256;

pub(super) fn prefixes() -> impl Iterator<Item = &'static str> {
    SHAPES.iter().map(|(_, prefix, _)| *prefix).chain([KEY_BOUNDARY, BLOCK_BEGINS, BLOCK_ENDS])
}

pub(super) fn literal(text: &[u8], literal: &[u8], is_whole: bool) -> Match {
    if text.first() != literal.first() {
        Match::No
    } else if text.starts_with(literal) {
        Match::Yes(literal.len())
    } else if !is_whole && literal.starts_with(text) {
        Match::Undecided
    } else {
        Match::No
    }
}

pub(super) fn key_boundary(text: &[u8], is_whole: bool) -> Match {
    match literal(text, KEY_BOUNDARY.as_bytes(), is_whole) {
        Match::No => literal(text, PGP_KEY_BOUNDARY.as_bytes(), is_whole),
        fit => fit,
    }
}

/// Whether a line would be masked if it stood in a private key.
pub fn may_be_in_a_key(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    let mut runs = line.split(|byte| !is_base64(byte));
    runs.any(|run| run.len() >= FULL_KEY_LINE || run.len() == line.len() && run.len() >= 4)
}

/// The kind of token that `text` starts with. None starts before `plain_until`, which a long run that is none moves on.
pub(super) fn token(
    before: &[u8],
    text: &[u8],
    is_whole: bool,
    plain_until: &mut usize,
) -> (&'static str, Match) {
    if before.len() < *plain_until {
        return ("", Match::No);
    }
    let fits = SHAPES.iter().map(|&(kind, prefix, body)| {
        let fit = match literal(text, prefix.as_bytes(), is_whole) {
            Match::Yes(_) | Match::Undecided if !starts_a_word(before) => Match::No,
            Match::Yes(length) => match fit_body(&text[length..], body, is_whole) {
                None => Match::Undecided,
                Some(Ok(more)) => Match::Yes(length + more),
                Some(Err(..LONG_RUN)) => Match::No,
                Some(Err(more)) => {
                    *plain_until = before.len() + length + more;
                    Match::No
                }
            },
            other => other,
        };
        (kind, fit)
    });
    fits.into_iter().find(|(_, fit)| *fit != Match::No).unwrap_or(("", Match::No))
}

/// Whether what follows `before` starts a word. An escape such as `\n`, `%20` or a colour ends in a letter or digit,
/// and is no part of the word after it.
fn starts_a_word(before: &[u8]) -> bool {
    let before = &before[before.len().saturating_sub(LOOK_BEHIND)..];
    match before {
        [.., b'\\', _] | [.., b'%', _, _] => true,
        [.., b'm' | b'K'] => before.contains(&0x1b),
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}

/// The length of the run that is the body, or that fails to be. `None` if more of it may come.
fn fit_body(text: &[u8], body: Body, is_whole: bool) -> Option<Result<usize, usize>> {
    let others: &[u8] = match body {
        Body::Alphanumeric(_) | Body::Capitals(_) => b"",
        Body::Dashed(_) => b"-_",
        Body::WebToken => b"-_.",
    };
    let mut run = run(text, others, is_whole)?;
    while let [rest @ .., b'.'] = run {
        run = rest;
    }
    let fits = match body {
        Body::Alphanumeric(min_length) => run.len() >= min_length,
        Body::Dashed(min_length) => run.len() >= min_length && looks_random(run),
        Body::Capitals(count) => run.len() == count && !run.iter().any(u8::is_ascii_lowercase),
        Body::WebToken => {
            let parts: Vec<_> = run.split(|byte| *byte == b'.').collect();
            parts.len() == 3 && parts[1].starts_with(b"eyJ") && parts[2].len() >= 16
        }
    };
    Some(if fits { Ok(run.len()) } else { Err(run.len()) })
}

/// One line of base64 in a private key. Each is masked apart, so that line numbers stay true.
pub(super) fn key_line(before: &[u8], text: &[u8], key_begun: bool, is_whole: bool) -> Match {
    let goes_on = before.last().is_some_and(|last| b"+/\\".contains(last));
    if goes_on || !starts_a_word(before) {
        return Match::No;
    }
    let Some(run) = run(text, b"+/=", is_whole) else { return Match::Undecided };
    let is_last = key_begun && (run.len() >= 8 || run.ends_with(b"="));
    let is_full = run.len() >= FULL_KEY_LINE;
    let is_mixed = run.iter().any(u8::is_ascii_uppercase);
    if is_mixed && (is_full || is_last) { Match::Yes(run.len()) } else { Match::No }
}

/// All the base64 that starts with a line which is known to be a private key's.
pub(super) fn known_key_line(text: &[u8], is_whole: bool) -> Match {
    run(text, b"+/=", is_whole).map_or(Match::Undecided, |run| Match::Yes(run.len()))
}

/// The next line that looks like one of a key without its header, as `tail` prints it: where its lead ends, which is
/// in `within`, and how it goes on.
pub(super) fn bare_key_line(
    text: &[u8],
    within: RangeInclusive<usize>,
    is_whole: bool,
) -> Option<(usize, Match)> {
    let (from, widest) = (*within.start(), KEY_LINE_WIDTHS[1]);
    let reach = text.len().min(within.end() + widest);
    let end_from = |at: usize| Some(at + memchr::memchr2(b'\n', b'\r', &text[at..reach])?);
    let ends = std::iter::successors(end_from(from), |end| {
        // The lines that end this soon are too short, and are passed over together.
        let soon = &text[end + 1..reach.min(end + 1 + PEM_WIDTH)];
        end_from(end + 1 + memchr::memrchr2(b'\n', b'\r', soon).map_or(0, |last| last + 1))
    });
    ends.chain((reach == text.len()).then_some(reach)).find_map(|end| {
        let width =
            text[..end].iter().rev().take(widest + 1).take_while(|it| is_base64(it)).count();
        let (before, line) = text[..end].split_at(end - width);
        let lead_end = before.len() + BARE_LEAD;
        match width {
            _ if width <= BARE_LEAD || width > widest => None,
            _ if !within.contains(&lead_end) || !starts_a_line(before) => None,
            _ if end == text.len() && !is_whole => Some((lead_end, Match::Undecided)),
            _ if !KEY_LINE_WIDTHS.contains(&width) || !looks_encoded(line) => None,
            _ => Some((lead_end, Match::Yes(width - BARE_LEAD))),
        }
    })
}

/// Whether `text`, which starts at the end of a line of base64, goes on with more of them and then a private key's
/// footer. `None` if that depends on text to come.
pub(super) fn ends_in_key_footer(text: &[u8], is_whole: bool) -> Option<bool> {
    let mut has_ended = false;
    for line in text[..text.len().min(MAX_TOKEN_BYTES)].lines_with_terminator().skip(1) {
        let is_complete = line.ends_with(b"\n") || is_whole && text.len() < MAX_TOKEN_BYTES;
        if !is_complete {
            break;
        }
        if line.contains_str(KEY_BOUNDARY) || line.contains_str(PGP_KEY_BOUNDARY) {
            return Some(line.contains_str(BLOCK_ENDS));
        }
        let line = line.trim_ascii_end();
        let encoded =
            &line[line.len() - line.iter().rev().take_while(|it| is_base64(it)).count()..];
        // One short line may come last, and then PGP's checksum.
        if has_ended && !encoded.starts_with(b"=") {
            return Some(false);
        }
        has_ended |= encoded.len() < PEM_WIDTH;
    }
    (is_whole || text.len() >= MAX_TOKEN_BYTES).then_some(false)
}

/// Whether a line looks like random base64. A path or a long name is made of words, which have few capitals and long
/// runs of small letters. In random base64 two characters in five are capitals, and one pair in six is of small
/// letters.
fn looks_encoded(line: &[u8]) -> bool {
    let capitals = line.iter().filter(|it| it.is_ascii_uppercase()).count();
    let small_pairs = line.windows(2).filter(|it| it.iter().all(u8::is_ascii_lowercase)).count();
    line.iter().any(u8::is_ascii_lowercase)
        && capitals * 8 >= line.len()
        && small_pairs * 7 < line.len() * 3
}

/// The next line of a key that has no header. With nothing but a look to go by, only a line that holds nothing else is
/// taken for more of the key.
pub(super) fn bare_key_goes_on(before: &[u8], text: &[u8], is_whole: bool) -> Match {
    let Some(run) = starts_a_line(before).then(|| run(text, b"+/=", is_whole)) else {
        return Match::No;
    };
    match run.map(|run| (run, text.get(run.len()))) {
        None => Match::Undecided,
        Some((run, None | Some(b'\n' | b'\r')))
            if run.len() % 2 == 0 && run.len() <= KEY_LINE_WIDTHS[1] =>
        {
            key_line(before, run, true, true)
        }
        Some(_) => Match::No,
    }
}

/// Whether what follows `before` starts a line, perhaps after its number, as `cat -n` and `grep -n` print it.
fn starts_a_line(before: &[u8]) -> bool {
    before.last().is_none_or(|last| b"\n\t:".contains(last))
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(byte)
}

/// The letters, digits and `others` that `text` starts with, unless more of them may be to come.
fn run<'a>(text: &'a [u8], others: &[u8], is_whole: bool) -> Option<&'a [u8]> {
    let belongs = |byte: &&u8| byte.is_ascii_alphanumeric() || others.contains(byte);
    let length = text.iter().take(MAX_TOKEN_BYTES).take_while(belongs).count();
    (is_whole || length < text.len() || length == MAX_TOKEN_BYTES).then(|| &text[..length])
}

/// Whether a run of characters looks generated. A name in code is made of short words, and seldom changes between lower
/// case, upper case and digits.
pub(super) fn looks_random(run: &[u8]) -> bool {
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let words = || run.split(|byte| !byte.is_ascii_alphanumeric());
    let changes =
        words().flat_map(|word| word.windows(2)).filter(|pair| class(pair[0]) != class(pair[1]));
    changes.count() * 3 >= run.len() || words().any(|word| word.len() >= 24)
}
