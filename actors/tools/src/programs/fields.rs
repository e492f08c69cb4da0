//! The keys of a manifest or of an answer, taken one by one.

use std::time::Duration;

use bstr::ByteSlice;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

const MAX_SECONDS: f64 = 3600.0;

/// The keys that are yet to be taken. They match in any letter case.
pub(crate) struct Fields {
    left: Map<String, Value>,
    known: Vec<&'static str>,
}

impl Fields {
    pub fn new(keys: Map<String, Value>) -> Self {
        Self { left: keys, known: Vec::new() }
    }

    /// A program's stdout, which is one JSON object or nothing.
    pub fn of_answer(stdout: &[u8]) -> Result<Self, String> {
        match stdout.trim_start_with(|c| c == '\u{feff}').trim() {
            [] => Ok(Self::new(Map::new())),
            json => serde_json::from_slice(json).map(Self::new).map_err(|error| {
                format!("stdout takes one JSON object or nothing (line {})", error.line())
            }),
        }
    }

    pub fn take<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<Option<T>, String> {
        self.known.push(key);
        let written = self.left.keys().find(|written| written.eq_ignore_ascii_case(key)).cloned();
        let value = written.and_then(|key| self.left.remove(&key)).unwrap_or_default();
        serde_json::from_value(value).map_err(|error| format!("`{key}`: {error}"))
    }

    /// A list of names, or a text with commas or spaces between them, in lower case.
    pub fn names(&mut self, key: &'static str) -> Result<Vec<String>, String> {
        let texts = self.list(key, |text| Some(vec![text.into()]))?;
        let names =
            texts.iter().flat_map(|text| text.split([',', '|'])).flat_map(str::split_whitespace);
        Ok(names.map(str::to_lowercase).collect())
    }

    fn list(
        &mut self,
        key: &'static str,
        split: fn(&str) -> Option<Vec<String>>,
    ) -> Result<Vec<String>, String> {
        // YAML reads the `5` of `[sleep, 5]` as a number.
        let text = |value: &Value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            Value::Null | Value::Array(_) | Value::Object(_) => None,
        };
        let items = match self.take::<Value>(key)? {
            None => Some(Vec::new()),
            Some(Value::Array(items)) => items.iter().map(text).collect(),
            Some(one) => text(&one).and_then(|text| split(&text)),
        };
        items.ok_or_else(|| format!("`{key}` must be a list of words, such as `[a, b]`"))
    }

    pub fn finish(self) -> Result<(), String> {
        match self.left.keys().next() {
            Some(key) => Err(format!("`{key}` is not one of `{}`", self.known.join("`, `"))),
            None => Ok(()),
        }
    }
}

/// How a program is started, and for how long.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub program: String,
    pub arguments: Vec<String>,
    pub timeout: Duration,
}

impl Launch {
    pub(crate) fn take(fields: &mut Fields, default_seconds: f64) -> Result<Self, String> {
        let mut words = fields.list("command", shlex::split)?.into_iter();
        let program = words.next().ok_or("it needs a `command`")?;
        let seconds = match fields.take::<Value>("timeout")? {
            Some(Value::String(text)) => text.trim().parse().unwrap_or_default(),
            Some(value) => value.as_f64().unwrap_or_default(),
            None => default_seconds,
        };
        if !(seconds > 0.0 && seconds <= MAX_SECONDS) {
            return Err(format!(
                "`timeout` is a number, in seconds, above 0 and at most {MAX_SECONDS}"
            ));
        }
        Ok(Self { program, arguments: words.collect(), timeout: Duration::from_secs_f64(seconds) })
    }
}
