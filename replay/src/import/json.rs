//! Fields of another agent's entries. One that is absent, or of another type, counts as empty.

use omp_engine::Millis;
use serde_json::Value;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

pub fn time(value: &Value) -> Millis {
    let time = text(value).parse::<jiff::Timestamp>().ok();
    time.and_then(|time| time.as_millisecond().try_into().ok()).unwrap_or(0)
}

/// The text of a string, or of a list of parts.
pub fn joined_text(content: &Value) -> String {
    let parts = list(content).iter().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect::<Vec<_>>().join("\n")
}
