//! YAML as people write it. An error names the line but does not quote it, as it may hold a key.

use std::path::Path;

use omp_engine::UserError;
use serde_json::{Map, Value};
use serde_saphyr::Error;
use serde_saphyr::budget::BudgetBreach;

use super::file;

/// What aliases may add to a file, in keys and values.
const MAX_REPEATED: usize = 100_000;

/// The keys of a file. `None` when there is no such file.
pub fn read(path: &Path) -> Result<Option<Map<String, Value>>, UserError> {
    file::read(path)?.map(|text| keys_of(path, &text)).transpose()
}

/// As [`read`], for a file that the user makes by hand, and so may have given nearly the right name.
pub fn read_expected(path: &Path) -> Result<Option<Map<String, Value>>, UserError> {
    file::read_expected(path)?.map(|text| keys_of(path, &text)).transpose()
}

/// The keys of `text`, which is the content of the file at `path`.
pub fn keys_of(path: &Path, text: &str) -> Result<Map<String, Value>, UserError> {
    match parse(text).map_err(|reason| file::invalid(path, text, &reason))? {
        Value::Object(keys) => Ok(keys),
        Value::Null => Ok(Map::new()),
        _ => Err(file::invalid(path, text, "expected lines of `key: value`, from line 1")),
    }
}

/// Reads any YAML value.
pub fn parse(text: &str) -> Result<Value, String> {
    parse_repeating(text, MAX_REPEATED)
}

/// As [`parse`], for one of many small texts, each of which could otherwise use up the whole allowance for aliases.
pub fn parse_without_aliases(text: &str) -> Result<Value, String> {
    parse_repeating(text, 0)
}

fn parse_repeating(text: &str, max: usize) -> Result<Value, String> {
    let options = serde_saphyr::options! {
        // `off` and `no` are words here, not booleans, and `007` is not 7.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        // `apiKey: !pass show key` would otherwise lose its first word, and send the rest as the key.
        reject_unsupported_tags: true,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: max },
        with_snippet: false,
    };
    let parsed =
        serde_saphyr::from_str_with_options(text, options).map_err(|error| reason(&error))?;
    if text.is_ascii() { Ok(parsed) } else { as_meant(parsed) }
}

/// What is wrong, with the limits in plain words.
fn reason(error: &Error) -> String {
    match error.original_error() {
        Error::Budget { breach: BudgetBreach::Depth { depth }, .. } => {
            format!("it is over the limit of {} levels", depth - 1)
        }
        Error::Budget { .. } => "it is over the limit of what omp reads as YAML".into(),
        Error::AliasReplayLimitExceeded { max_total_replayed_events: max, .. } => {
            format!("its aliases are over the limit of {max} values")
        }
        _ => error.render_with_formatter(&serde_saphyr::UserMessageFormatter),
    }
}

/// Takes typographic quotes and spaces off a value. To YAML, the quotes and spaces of a word processor or a web page
/// are letters: `[“bash”]` would name no tool.
fn as_meant(value: Value) -> Result<Value, String> {
    let entry = |(key, value): (String, Value)| {
        if key.trim().len() < key.len() {
            Err("a key starts or ends with a space".to_owned())
        } else {
            Ok((unquoted(&key).to_owned(), as_meant(value)?))
        }
    };
    match value {
        Value::String(text) => Ok(unquoted(&text).into()),
        Value::Array(items) => items.into_iter().map(as_meant).collect(),
        Value::Object(entries) => entries.into_iter().map(entry).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Ok(value),
    }
}

fn unquoted(text: &str) -> &str {
    let text = text.trim_matches('\u{a0}');
    let inside = |quotes: &[char]| {
        text.strip_prefix(quotes)?.strip_suffix(quotes).filter(|inside| !inside.contains(quotes))
    };
    inside(&['“', '”', '„']).or_else(|| inside(&['‘', '’'])).unwrap_or(text)
}
