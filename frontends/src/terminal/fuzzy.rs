//! Fuzzy search, for completion and pickers alike.

use std::cmp::Reverse;

use frizbee::{Config, Matcher, Pattern};

/// The positions of the candidates that match every word of the query, best first. Ties keep their order.
pub fn rank<S: AsRef<str>>(
    query: &str,
    candidates: &[S],
    bonus: impl Fn(usize) -> u32,
) -> Vec<usize> {
    let words: Vec<_> = query.split_whitespace().map(Pattern::from).collect();
    if words.is_empty() {
        return (0..candidates.len()).collect();
    }
    let mut found = Matcher::from_patterns(&words, &Config::default()).match_list(candidates);
    found.sort_by_cached_key(|hit| {
        (Reverse(u32::from(hit.score) + bonus(hit.index as usize)), hit.index)
    });
    found.into_iter().map(|hit| hit.index as usize).collect()
}
