//! A call's arguments: from the text that the model streamed to a JSON object.

use std::borrow::Cow;

use serde_json::{Map, Value};

/// Why a call's arguments cannot be read, in words for the model.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ArgumentsError {
    #[error(
        "The call was cut off before its arguments were whole, probably by the output limit. Nothing was run. \
         Send it again in smaller pieces."
    )]
    CutOff,
    #[error("The arguments are not valid JSON ({0}). Nothing was run.")]
    Malformed(String),
    #[error("The arguments must be a JSON object. Nothing was run.")]
    NotAnObject,
}

/// Reads a call's arguments. Blank text is an empty object.
pub fn parse(text: &str) -> Result<Map<String, Value>, ArgumentsError> {
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    match serde_json::from_str(&without_lone_surrogates(text)) {
        Ok(Value::Object(arguments)) => Ok(arguments),
        Ok(_) => Err(ArgumentsError::NotAnObject),
        Err(error) if error.is_eof() => Err(ArgumentsError::CutOff),
        Err(error) => Err(ArgumentsError::Malformed(error.to_string())),
    }
}

/// The arguments as a JSON object that every provider takes back: as they came if they are whole, else `{}`.
pub fn sendable(text: &str) -> Cow<'_, str> {
    let text = without_lone_surrogates(text);
    let whole = text.trim_start().starts_with('{')
        && serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
    if whole { text } else { Cow::Borrowed("{}") }
}

/// JSON text in which each `\u` escape of half a surrogate pair has become the replacement character.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    const ESCAPE: usize = r"\u0000".len();
    let unit =
        |at: usize| u16::from_str_radix(json.get(at..at + ESCAPE)?.strip_prefix(r"\u")?, 16).ok();
    let mut repaired = Cow::Borrowed(json);
    let mut next = 0;
    for at in memchr::memchr_iter(b'\\', json.as_bytes()) {
        if at < next {
            continue;
        }
        next = at + 2;
        match unit(at) {
            Some(0xD800..=0xDBFF) if matches!(unit(at + ESCAPE), Some(0xDC00..=0xDFFF)) => {
                next = at + 2 * ESCAPE
            }
            Some(0xD800..=0xDFFF) => repaired.to_mut().replace_range(at..at + ESCAPE, r"\ufffd"),
            _ => {}
        }
    }
    repaired
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_a_pair_is_replaced() {
        let arguments =
            parse(r#"{"a":"\ud83d","b":"\ud83d\ude00","c":"\\ud83d","d":"\ude00\ud83d"}"#).unwrap();
        let values: Vec<_> = arguments.values().collect();
        assert_eq!(values, ["\u{fffd}", "😀", r"\ud83d", "\u{fffd}\u{fffd}"]);
    }

    #[test]
    fn broken_arguments_say_how_they_are_broken_and_are_not_sent_back() {
        assert_eq!(parse(r#"{"path":"src/ma"#), Err(ArgumentsError::CutOff));
        assert_eq!(parse("[1]"), Err(ArgumentsError::NotAnObject));
        assert!(matches!(parse("{path: 1}"), Err(ArgumentsError::Malformed(_))));
        for broken in [r#"{"path":"src/ma"#, "[1]", "{path: 1}", ""] {
            assert_eq!(sendable(broken), "{}");
        }
        assert_eq!(sendable(r#"{"b": 1, "a": 2}"#), r#"{"b": 1, "a": 2}"#);
    }

    #[test]
    fn fuzzed_arguments_are_sent_back_as_they_were_read_and_a_cut_is_never_whole() {
        let samples = [
            r#"{"path":"é\ud83d\ude00\ud83d\\u","edits":[{"old_text":"a\n","all":true}],"limit":2.5}"#,
        ];
        omp_test_support::fuzz::fuzz(2_000, &samples, |case| {
            let cut = case.random.usize(..=case.bytes.len());
            let text = case.text();
            let sent = sendable(&text);
            serde_json::from_str::<serde::de::IgnoredAny>(&sent).unwrap();
            assert!(sent.trim_start().starts_with('{') && without_lone_surrogates(&sent) == sent);
            if let Ok(arguments) = parse(&text) {
                assert_eq!(parse(&sent), Ok(arguments));
                let start = text[..text.floor_char_boundary(cut)].trim();
                assert!(start.is_empty() || start == text.trim() || parse(start).is_err());
            }
        });
    }
}
