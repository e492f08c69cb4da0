//! JSON that stays on one line for every reader.
//!
//! JSON lets U+0085, U+2028 and U+2029 stand in a string as they are, but Python's `splitlines`, Node's `readline` and
//! Java's `Scanner` end a line at some of them.

use serde::Serialize;

const BREAKS: [(&str, &str); 3] =
    [("\u{85}", r"\u0085"), ("\u{2028}", r"\u2028"), ("\u{2029}", r"\u2029")];

/// A value as one line, with its line feed.
pub fn encode(value: &impl Serialize) -> serde_json::Result<String> {
    let mut line = escape(serde_json::to_string(value)?);
    line.push('\n');
    Ok(line)
}

/// The same JSON with those characters escaped. They can only stand in its strings, so its value is unchanged.
pub fn escape(mut json: String) -> String {
    if !json.is_ascii() {
        for (character, escaped) in BREAKS {
            if json.contains(character) {
                json = json.replace(character, escaped);
            }
        }
    }
    json
}
