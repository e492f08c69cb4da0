//! A call's arguments: from the text that the model streamed to a JSON object.

use std::borrow::Cow;
use std::fmt::Write;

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

/// Reads a call's arguments. Blank text is an empty object, and a slip whose meaning is plain is forgiven.
pub fn parse(text: &str) -> Result<Map<String, Value>, ArgumentsError> {
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    match read(text)? {
        Value::Object(arguments) => Ok(arguments),
        // Some servers encode the object twice.
        Value::String(inner) => match read(&inner) {
            Ok(Value::Object(arguments)) => Ok(arguments),
            _ => Err(ArgumentsError::NotAnObject),
        },
        _ => Err(ArgumentsError::NotAnObject),
    }
}

fn read(text: &str) -> Result<Value, ArgumentsError> {
    let text = without_lone_surrogates(text);
    let value = match serde_json::from_str(&text) {
        Err(error) if !error.is_eof() => serde_json::from_str(&without_slips(&text)),
        strict => strict,
    };
    value.map_err(|error| {
        if error.is_eof() {
            ArgumentsError::CutOff
        } else {
            ArgumentsError::Malformed(error.to_string())
        }
    })
}

/// JSON text with the raw line breaks and tabs in its strings escaped, and with no comma before a closing bracket.
/// An unknown escape stays an error: in `"C:\dir\new"`, nothing tells whether `\n` was meant as one.
fn without_slips(json: &str) -> String {
    let mut mended = String::with_capacity(json.len());
    let (mut in_string, mut is_escaped) = (false, false);
    for (at, c) in json.char_indices() {
        if in_string && !is_escaped && c < ' ' {
            let _ = write!(mended, r"\u{:04x}", u32::from(c));
        } else if in_string || c != ',' || !json[at + 1..].trim_start().starts_with([']', '}']) {
            mended.push(c);
        }
        in_string ^= c == '"' && !is_escaped;
        is_escaped = in_string && !is_escaped && c == '\\';
    }
    mended
}

/// The arguments as a JSON object that every provider takes back: as they came if they are whole, else as they were
/// read, else `{}`.
pub fn sendable(text: &str) -> Cow<'_, str> {
    let text = without_lone_surrogates(text);
    let whole = text.trim_start().starts_with('{')
        && serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
    if whole { text } else { Value::from(parse(&text).unwrap_or_default()).to_string().into() }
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
    fn a_slip_whose_meaning_is_plain_is_forgiven_and_goes_back_as_json() {
        let meant = r#"{"a":"x\n\t\",]\\","b":[1]}"#;
        for written in [
            "{\"a\": \"x\n\t\\\",]\\\\\",\n \"b\": [1]}",
            r#"{"a": "x\n\t\",]\\", "b": [1, ], }"#,
            &Value::from(meant).to_string(),
        ] {
            assert_eq!(Value::from(parse(written).unwrap()).to_string(), meant, "{written}");
            assert_eq!(sendable(written), meant);
        }
        assert_eq!(parse("{\"a\": \"x\ny"), Err(ArgumentsError::CutOff));
        assert!(matches!(parse(r#"{"a": "C:\dir\new"}"#), Err(ArgumentsError::Malformed(_))));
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
