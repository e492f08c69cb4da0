//! Layered settings. Each is defined once, in the `settings.rs` of the code that reads it.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub struct Setting<T> {
    /// Dotted, as in `retry.maxRetries`.
    pub key: &'static str,
    pub default: fn() -> T,
    /// One sentence, for `omp config list` and the manual.
    pub about: &'static str,
}

impl<T> Setting<T> {
    pub const fn new(key: &'static str, default: fn() -> T, about: &'static str) -> Self {
        Self { key, default, about }
    }
}

#[derive(Debug, Default)]
pub struct Settings {
    values: BTreeMap<String, Value>,
}

impl Settings {
    pub fn get<T: DeserializeOwned>(&self, setting: &Setting<T>) -> T {
        self.values
            .get(setting.key)
            .and_then(|value| T::deserialize(value).ok())
            .unwrap_or_else(setting.default)
    }
}
