//! The fold of layers into the settings in force. No I/O.

use std::collections::BTreeMap;

use omp_engine::UserError;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Definition, Key, Layer, Registry, Setting, Source, Untrusted};

const MAX_KEYS: usize = 2000;

/// The values in force, with where each came from.
#[derive(Debug, Default)]
pub struct Settings {
    /// The value of each setting that a layer has set.
    values: BTreeMap<&'static str, Value>,
    /// The source of each setting, and of each entry of a map.
    sources: BTreeMap<String, Source>,
    guarded: BTreeMap<String, Value>,
    warnings: Vec<String>,
}

impl Settings {
    /// Folds layers into settings. `layers` go from low to high. `trusted` says whether the project's guarded entries
    /// count.
    pub fn resolve(registry: Registry, layers: &[Layer], trusted: bool) -> Result<Self, UserError> {
        let mut settings = Self::default();
        for layer in layers {
            if layer.entries.len() > MAX_KEYS {
                let problem = format!("{} is over the limit of {MAX_KEYS} keys", layer.source);
                return Err(UserError::new(problem).hint("check that it is a file of settings"));
            }
            settings.warnings.extend_from_slice(&layer.warnings);
            let mut by_setting = BTreeMap::<&str, Vec<(Key, Value)>>::new();
            for (name, value) in &layer.entries {
                if let Some((key, value)) =
                    settings.checked(registry, &layer.source, name, value)?
                {
                    by_setting.entry(key.setting.key()).or_default().push((key, value));
                }
            }
            let held_back: Vec<String> = by_setting
                .into_values()
                .flat_map(|entries| settings.apply(&layer.source, entries, trusted))
                .collect();
            if !held_back.is_empty() {
                settings.warnings.push(format!(
                    "{}: `{}` will count only once you trust this project; read the file, then run `omp trust`",
                    layer.source,
                    held_back.join("`, `")
                ));
            }
        }
        Ok(settings)
    }

    /// The entry as it is to be applied, or `None` when it is to be ignored.
    fn checked(
        &mut self,
        registry: Registry,
        source: &Source,
        name: &str,
        value: &Value,
    ) -> Result<Option<(Key, Value)>, UserError> {
        let Some(key) = registry.find(name) else {
            if matches!(source, Source::Inherited(_)) {
                return Ok(None);
            }
            let problem =
                format!("{source}: unknown setting `{name}`; {}", registry.suggestion(name));
            if registry.is_typo_of_a_guard(name) {
                return Err(unsafe_to_ignore(problem));
            }
            self.warnings.push(problem);
            return Ok(None);
        };
        let problem = match key.accept(value) {
            Ok(value) => return Ok(Some((key, value))),
            Err(reason) => format!("{source}: bad value for `{name}`: {reason}"),
        };
        if *source == Source::Flag {
            return Err(UserError::usage(problem));
        }
        let Some(strictest) = key.setting.facts().when_invalid else {
            self.warnings.push(format!("{problem}; it is ignored"));
            return Ok(None);
        };
        let Ok(strictest) = key.accept(&strictest(value)) else {
            return Err(unsafe_to_ignore(problem));
        };
        self.warnings.push(format!("{problem}; taking {value} as {strictest}"));
        Ok(Some((key, strictest)))
    }

    /// Applies what one layer says of one setting, and returns the keys that were held back for want of trust.
    fn apply(&mut self, source: &Source, entries: Vec<(Key, Value)>, trusted: bool) -> Vec<String> {
        let Some(setting) = entries.first().map(|(key, _)| key.setting) else { return Vec::new() };
        let over = |mut base: Value| {
            for (key, value) in &entries {
                merge(&mut base, key.as_whole(value.clone()));
            }
            base
        };
        let current = self.value(setting);
        let wanted = over(current.clone());
        let without_trust = match (source, setting.facts().untrusted) {
            (Source::Project(_), Untrusted::Nothing) => None,
            (Source::Project(_), Untrusted::Tighten) => {
                setting.tightened(&current, &over(setting.default_value()))
            }
            _ => Some(wanted.clone()),
        };
        let mut held_back = Vec::new();
        for (key, value) in entries {
            let is_guarded = without_trust
                .as_ref()
                .is_none_or(|allowed| part(allowed, &key) != part(&wanted, &key));
            if is_guarded {
                self.guarded.insert(key.name(), value);
            }
            if is_guarded && !trusted {
                held_back.push(key.name());
            } else {
                self.sources.insert(key.name(), source.clone());
                self.sources.insert(setting.key().to_owned(), source.clone());
            }
        }
        let in_force = if trusted { wanted } else { without_trust.unwrap_or(current) };
        self.values.insert(setting.key(), in_force);
        held_back
    }

    pub fn get<T: DeserializeOwned>(&self, setting: &Setting<T>) -> T {
        self.values
            .get(setting.key)
            .and_then(|value| T::deserialize(value).ok())
            .unwrap_or_else(setting.default)
    }

    pub fn value(&self, setting: &dyn Definition) -> Value {
        self.values.get(setting.key()).cloned().unwrap_or_else(|| setting.default_value())
    }

    /// The value of a setting or of one of its entries, which is null if that is not there.
    pub fn value_at(&self, key: &Key) -> Value {
        part(&self.value(key.setting), key).clone()
    }

    /// The highest layer that sets a key. `None` when it has its default.
    pub fn source(&self, key: &str) -> Option<&Source> {
        self.sources.get(key)
    }

    /// The project's entries that count only with trust, whether or not it has been given.
    pub fn guarded(&self) -> &BTreeMap<String, Value> {
        &self.guarded
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

fn unsafe_to_ignore(problem: String) -> UserError {
    UserError::new(problem).hint("correct it; ignoring it could allow more than you meant")
}

fn part<'a>(whole: &'a Value, key: &Key) -> &'a Value {
    key.entry.as_ref().map_or(whole, |entry| &whole[entry])
}

/// Lays `over` on `base`. Maps merge at every depth. Anything else, a list too, replaces what was there.
pub fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}
