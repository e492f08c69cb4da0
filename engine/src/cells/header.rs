//! The attributes of a header.

use super::Fault;
use super::marker::Dialect;

/// What a cell's first line says about it.
#[derive(Default)]
pub(super) struct Header {
    pub dialect: Option<Dialect>,
    pub title: Option<String>,
    pub timeout_ms: Option<u64>,
    pub reset: bool,
}

impl Header {
    pub fn parse(attributes: &str) -> Result<Self, Fault> {
        let mut header = Self::default();
        let (mut keyed_reset, mut bare_timeout, mut words) = (None, None, Vec::new());
        for Token { key, value, quoted } in tokens(attributes) {
            let Some(key) = key else {
                let duration = duration(value).filter(|_| !value.contains(char::is_uppercase));
                match Dialect::named(value) {
                    _ if quoted => words.push(value),
                    Some(dialect) if header.dialect.is_none() => header.dialect = Some(dialect),
                    _ if is_one_of(value, &["rst", "reset"]) => header.reset = true,
                    _ if duration.is_some() && bare_timeout.is_none() => bare_timeout = duration,
                    _ => words.push(value),
                }
                continue;
            };
            let dialect = Dialect::named(key);
            header.dialect = header.dialect.or(dialect);
            if dialect.is_some()
                || is_one_of(key, &["id", "title", "name", "cell", "file", "label"])
            {
                header.title = header.title.or_else(|| title(value));
            } else if is_one_of(key, &["t", "timeout", "duration", "time"]) {
                if header.timeout_ms.is_none() {
                    let timeout = duration(value).ok_or_else(|| Fault::Duration(value.into()))?;
                    header.timeout_ms = Some(timeout);
                }
            } else if is_one_of(key, &["rst", "reset"]) && keyed_reset.is_none() {
                keyed_reset = Some(boolean(value).ok_or_else(|| Fault::Reset(value.into()))?);
            }
        }
        Ok(Self {
            dialect: header.dialect,
            title: header.title.or_else(|| title(&words.join(" "))),
            timeout_ms: header.timeout_ms.or(bare_timeout),
            reset: keyed_reset.unwrap_or(header.reset),
        })
    }
}

/// One attribute of a header: `key:value`, or a value alone.
pub(super) struct Token<'a> {
    pub key: Option<&'a str>,
    pub value: &'a str,
    pub quoted: bool,
}

/// Splits a header into attributes. A quote opens only where a value starts, so the apostrophe in `user's rows` is a
/// letter.
pub(super) fn tokens(mut text: &str) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        text = Some(text.trim_start()).filter(|text| !text.is_empty())?;
        let after =
            text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c));
        let key = Some(&text[..text.len() - after.len()])
            .filter(|key| !key.is_empty() && after.starts_with(':'));
        let rest = &text[key.map_or(0, |key| key.len() + 1)..];
        let quote = rest.chars().next().filter(|first| matches!(first, '"' | '\''));
        let (value, rest) = match quote {
            Some(quote) => rest[1..].split_once(quote).unwrap_or((&rest[1..], "")),
            None => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        };
        text = rest;
        Some(Token { key, value, quoted: quote.is_some() })
    })
}

pub(super) fn title(text: &str) -> Option<String> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(str::to_owned)
}

fn is_one_of(word: &str, choices: &[&str]) -> bool {
    choices.iter().any(|choice| word.eq_ignore_ascii_case(choice))
}

fn duration(text: &str) -> Option<u64> {
    let text = text.trim();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = Some(&text[..text.len() - unit.len()]).filter(|digits| !digits.is_empty())?;
    let scale = match unit.to_ascii_lowercase().as_str() {
        "ms" => 1,
        "" | "s" => 1000,
        "m" => 60_000,
        _ => return None,
    };
    Some(digits.parse().unwrap_or(u64::MAX).saturating_mul(scale))
}

fn boolean(text: &str) -> Option<bool> {
    let is_true = is_one_of(text.trim(), &["true", "1", "yes", "on"]);
    (is_true || is_one_of(text.trim(), &["false", "0", "no", "off"])).then_some(is_true)
}
