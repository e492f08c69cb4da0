//! The definition of one setting.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// One setting: its key, its type, its default and who may set it. A setting whose default is a map (or a struct) is
/// set, checked and merged an entry at a time, as `modelRoles.smol`.
pub struct Setting<T> {
    /// Its dotted key, as in `retry.maxRetries`.
    pub key: &'static str,
    pub default: fn() -> T,
    facts: Facts,
    tighten: Option<fn(T, T) -> T>,
}

/// What can be said of a setting without knowing its type.
#[derive(Clone, Copy)]
pub struct Facts {
    /// One sentence, for `omp config list` and the manual.
    pub about: &'static str,
    pub variable: Option<&'static str>,
    pub secret: bool,
    pub untrusted: Untrusted,
    pub when_invalid: Option<fn(&Value) -> Value>,
    choices: &'static [&'static str],
}

/// What a project that the user has not trusted may do with a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Untrusted {
    Nothing,
    Tighten,
    Set,
}

impl<T> Setting<T> {
    pub const fn new(key: &'static str, default: fn() -> T, about: &'static str) -> Self {
        let facts = Facts {
            about,
            variable: None,
            secret: false,
            untrusted: Untrusted::Nothing,
            when_invalid: None,
            choices: &[],
        };
        Self { key, default, facts, tighten: None }
    }

    /// An environment variable that outranks every file.
    pub const fn variable(mut self, name: &'static str) -> Self {
        self.facts.variable = Some(name);
        self
    }

    /// The value is a credential: it is masked, and never listed.
    pub const fn secret(mut self) -> Self {
        self.facts.secret = true;
        self
    }

    /// Any project may set it. Only for what cannot run code, loosen approval, spend more or redirect traffic.
    pub const fn project_may_set(mut self) -> Self {
        self.facts.untrusted = Untrusted::Set;
        self
    }

    /// An untrusted project gets `tighten(the user's value, its own)`.
    pub const fn project_may_tighten(mut self, tighten: fn(T, T) -> T) -> Self {
        self.facts.untrusted = Untrusted::Tighten;
        self.tighten = Some(tighten);
        self
    }

    /// For a setting that guards something, where ignoring a bad value could grant more: gives the strictest reading of
    /// the bad value (of the bad entry, in a map). If that is not valid either, the run stops.
    pub const fn when_invalid(mut self, strictest: fn(&Value) -> Value) -> Self {
        self.facts.when_invalid = Some(strictest);
        self
    }

    /// Values to offer for a type that has too many to list. Those of an enum or a `bool` need no listing.
    pub const fn choices(mut self, choices: &'static [&'static str]) -> Self {
        self.facts.choices = choices;
        self
    }
}

/// A [`Setting`] of any type, with its values as JSON.
pub trait Definition: Sync {
    fn key(&self) -> &'static str;
    fn facts(&self) -> Facts;
    fn default_value(&self) -> Value;
    fn check(&self, value: &Value) -> Result<(), String>;
    /// What is in force after an untrusted project has asked for `wanted`.
    fn tightened(&self, current: &Value, wanted: &Value) -> Option<Value>;
    /// The values to pick from (for an entry, in a map), as one types them. Empty when any text or number may do.
    fn options(&self) -> Vec<String>;
}

impl<T: Serialize + DeserializeOwned + JsonSchema> Definition for Setting<T> {
    fn key(&self) -> &'static str {
        self.key
    }

    fn facts(&self) -> Facts {
        self.facts
    }

    fn default_value(&self) -> Value {
        serde_json::to_value((self.default)()).unwrap_or_default()
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        T::deserialize(value).map(drop).map_err(|error| in_plain_words(&error.to_string()))
    }

    fn tightened(&self, current: &Value, wanted: &Value) -> Option<Value> {
        let tightest = self.tighten?(T::deserialize(current).ok()?, T::deserialize(wanted).ok()?);
        serde_json::to_value(tightest).ok()
    }

    fn options(&self) -> Vec<String> {
        if !self.facts.choices.is_empty() {
            return self.facts.choices.iter().map(|&choice| choice.to_owned()).collect();
        }
        let inlined = schemars::generate::SchemaSettings::default()
            .with(|settings| settings.inline_subschemas = true);
        variants(inlined.into_generator().into_root_schema_for::<T>().as_value())
    }
}

fn variants(schema: &Value) -> Vec<String> {
    let listed = |key: &str| schema[key].as_array().into_iter().flatten();
    let types = || listed("type").chain([&schema["type"]]);
    if types().any(|name| name == "boolean") {
        return vec!["true".to_owned(), "false".to_owned()];
    }
    let named = listed("enum").chain([&schema["const"]]).filter_map(Value::as_str);
    let nested = listed("oneOf").chain(listed("anyOf")).chain(schema.get("additionalProperties"));
    named.map(str::to_owned).chain(nested.flat_map(variants)).collect()
}

/// Rewords an error of serde's, which names Rust's types, for someone who edits YAML.
pub(crate) fn in_plain_words(error: &str) -> String {
    let Some((_, expected)) = error.rsplit_once(", expected ") else { return error.to_owned() };
    let plain = match expected {
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number, 0 or more",
        "i32" | "i64" => "a whole number",
        "f32" | "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => "a list",
        "a string" | "path string" => "text",
        _ if expected.starts_with("a nonzero") => "a whole number, 1 or more",
        _ if expected.starts_with("struct ") => "a map",
        _ => expected,
    };
    format!("expected {plain}")
}
