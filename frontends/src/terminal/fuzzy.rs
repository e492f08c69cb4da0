//! Fuzzy search, for completion and pickers alike: a word matches where its letters come in order, in any case.

use std::cmp::Reverse;

const LETTER: i32 = 16;
const AT_START: i32 = 12;
const AFTER_SEPARATOR: i32 = 8;
const WHOLE: i32 = 8;
const GAP: i32 = 4;
/// A gap costs one more for each byte in it, up to this.
const MAX_GAP: usize = 8;

/// The positions of the candidates that match every word of the query, best first. Ties keep their order.
pub fn rank<S: AsRef<str>>(
    query: &str,
    candidates: &[S],
    bonus: impl Fn(usize) -> u32,
) -> Vec<usize> {
    let query = query.to_lowercase();
    let words: Vec<_> = query.split_whitespace().collect();
    if words.is_empty() {
        return (0..candidates.len()).collect();
    }
    let ranked = candidates.iter().enumerate().filter_map(|(index, candidate)| {
        let text = candidate.as_ref().to_lowercase();
        let total = words.iter().map(|word| score(word, &text)).sum::<Option<i32>>()?;
        Some((Reverse(total.saturating_add_unsigned(bonus(index))), index))
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, index)| index).collect()
}

/// The best of the matches that begin at each place where the first letter stands.
fn score(word: &str, text: &str) -> Option<i32> {
    let starts = text.match_indices(word.chars().next()?);
    // Where the rest does not follow one start, it follows no later one.
    let best = starts.map_while(|(start, _)| score_from(start, word, text)).max()?;
    Some(best + if word == text { WHOLE } else { 0 })
}

fn score_from(start: usize, word: &str, text: &str) -> Option<i32> {
    let (mut score, mut next) = (0, start);
    for letter in word.chars() {
        let gap = text[next..].find(letter)?;
        score += LETTER - if gap > 0 { GAP + gap.min(MAX_GAP) as i32 } else { 0 };
        score += match text[..next + gap].chars().next_back() {
            None => AT_START,
            Some(before) if !before.is_alphanumeric() => AFTER_SEPARATOR,
            Some(_) => 0,
        };
        next += gap + letter.len_utf8();
    }
    Some(score)
}

/// The bytes of `text` at which `wanted` stands, in any letter case. `wanted` is in lower case.
pub fn occurrences(text: &str, wanted: &str) -> Vec<std::ops::Range<usize>> {
    let (mut lower, mut origins) = (String::new(), Vec::new());
    for (at, character) in text.char_indices() {
        lower.extend(character.to_lowercase());
        origins.resize(lower.len(), at);
    }
    origins.push(text.len());
    lower.match_indices(wanted).map(|(at, found)| origins[at]..origins[at + found.len()]).collect()
}

#[cfg(test)]
mod tests {
    use super::rank;

    #[test]
    fn whole_words_beat_their_starts_which_beat_scattered_letters() {
        let names = ["compact-a-log", "recalculate", "other", "src/Calc.py", "calculus", "calc"];
        assert_eq!(rank("calc", &names, |_| 0), [5, 4, 3, 1]);
        assert_eq!(rank("cal", &names, |_| 0), [4, 5, 3, 0, 1]);
        assert_eq!(rank("PY clc", &names, |_| 0), [3]);
        assert_eq!(rank("Éж", &["été Жук", "ete"], |_| 0), [0]);
    }
}
