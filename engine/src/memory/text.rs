//! Text on its way into memory, or out of it.

use std::borrow::Cow;

use crate::Millis;
use crate::output::{Escapes, counted};

/// The elements in which recalled text reaches a model, from omp or from other Hindsight clients.
const ELEMENTS: [&str; 4] =
    ["memories", "mental_models", "hindsight_memories", "relevant_memories"];
pub const CHARACTERS_A_TOKEN: usize = 4;

/// What was said, without colour codes and without recalled text, which would otherwise feed on itself.
pub fn own_words(text: &str) -> String {
    let mut text = Escapes::default().strip(text).into_owned();
    if text.contains("</") {
        for name in ELEMENTS {
            text = without_element(&text, name);
        }
    }
    text.trim().to_owned()
}

fn without_element(mut text: &str, name: &str) -> String {
    let (opening, closing) = (format!("<{name}>"), format!("</{name}>"));
    let mut kept = String::new();
    while let Some((before, rest)) = text.split_once(&opening)
        && let Some((_, after)) = rest.split_once(&closing)
    {
        kept += before;
        text = after;
    }
    kept + text
}

/// Whether the text has a letter or a digit.
pub fn has_words(text: &str) -> bool {
    text.chars().any(char::is_alphanumeric)
}

/// Recalled text that can neither close its block nor open another.
pub fn escape_memory_tags(text: &str) -> String {
    let text = Escapes::default().strip(text.trim());
    let mut pieces = text.split('<');
    let mut escaped = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let name = piece.trim_start_matches(|c: char| !c.is_alphanumeric());
        let begins = |element: &&str| {
            name.get(..element.len()).is_some_and(|start| start.eq_ignore_ascii_case(element))
        };
        escaped += if ELEMENTS.iter().any(begins) { "&lt;" } else { "<" };
        escaped += piece;
    }
    escaped
}

pub fn first_characters(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// The text in about so many characters. Text that is too long keeps its first three fifths and its last two, around a
/// marker.
pub fn shortened(text: &str, characters: usize) -> Cow<'_, str> {
    let excess = text.chars().count().saturating_sub(characters);
    if excess == 0 {
        return text.into();
    }
    let head = first_characters(text, characters / 5 * 3);
    let rest = &text[head.len()..];
    let tail = &rest[first_characters(rest, excess).len()..];
    let excess = counted(excess as u64, "character", "characters");
    format!("{head}\n[… {excess} left out …]\n{tail}").into()
}

/// An event's time, for formatting.
pub fn timestamp(at: Millis) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(at.cast_signed()).unwrap_or_default()
}

/// A time as `2025-01-31 12:00 UTC`.
pub fn to_the_minute(at: Millis) -> String {
    timestamp(at).strftime("%Y-%m-%d %H:%M UTC").to_string()
}
