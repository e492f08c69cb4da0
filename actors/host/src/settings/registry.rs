//! The list of settings, and what a key that someone typed refers to.

use omp_engine::UserError;
use serde_json::Value;

use super::{Definition, Layer, merge, yaml};
use crate::Workspace;

/// A group of settings, which the code that reads them defines.
pub struct Area {
    /// A heading in the manual, and a tab of `/settings`.
    pub name: &'static str,
    pub settings: &'static [&'static dyn Definition],
    pub(super) migrate: Option<fn(&mut Layer)>,
    pub(super) adopt: Option<fn(Registry, &Workspace, &mut Vec<Layer>)>,
}

impl Area {
    pub const fn new(name: &'static str, settings: &'static [&'static dyn Definition]) -> Self {
        Self { name, settings, migrate: None, adopt: None }
    }

    /// Rewrites old spellings in each layer before it is checked. No file changes.
    pub const fn migrating(mut self, migrate: fn(&mut Layer)) -> Self {
        self.migrate = Some(migrate);
        self
    }

    /// Adds to the layers of the files, for older forms that no single layer can express.
    pub const fn adopting(mut self, adopt: fn(Registry, &Workspace, &mut Vec<Layer>)) -> Self {
        self.adopt = Some(adopt);
        self
    }
}

/// Every setting of a program, by area.
#[derive(Clone, Copy)]
pub struct Registry(pub &'static [Area]);

impl Registry {
    pub fn settings(self) -> impl Iterator<Item = &'static dyn Definition> {
        self.0.iter().flat_map(|area| area.settings).copied()
    }

    /// The setting, or the entry of one, that a dotted key names in any letter case.
    pub fn find(self, key: &str) -> Option<Key> {
        self.settings().find_map(|setting| {
            let entry = match strip_parent(key, setting.key())? {
                "" => None,
                entry if setting.default_value().is_object() => Some(entry.to_owned()),
                _ => return None,
            };
            Some(Key { setting, entry })
        })
    }

    pub fn require(self, key: &str) -> Result<Key, UserError> {
        self.find(key).ok_or_else(|| {
            UserError::usage(format!("unknown setting `{key}`")).hint(self.suggestion(key))
        })
    }

    /// Whether an unknown key is plainly a slip for a setting that guards something.
    pub(super) fn is_typo_of_a_guard(self, unknown: &str) -> bool {
        let unknown = unknown.to_lowercase();
        let (parent, _) = unknown.rsplit_once('.').unwrap_or_default();
        self.settings().filter(|setting| setting.facts().when_invalid.is_some()).any(|setting| {
            let key = setting.key().to_lowercase();
            let is_near = |typed: &str| strsim::osa_distance(typed, &key) <= 2;
            // The last is a section with text in it, as `approvalMode:write` is without its space.
            is_near(&unknown)
                || is_near(parent)
                || key.ends_with(&format!(".{unknown}"))
                || key.starts_with(&format!("{unknown}."))
        })
    }

    pub(super) fn suggestion(self, unknown: &str) -> String {
        let keys = || self.settings().map(Definition::key);
        let last_word = |key: &str| key.rsplit('.').next().map(str::to_lowercase);
        let misplaced = || keys().find(|key| last_word(key) == last_word(unknown));
        let (parent, _) = unknown.rsplit_once('.').unwrap_or_default();
        match nearest(unknown, keys()).or_else(misplaced).or_else(|| nearest(parent, keys())) {
            Some(key) => format!("did you mean `{key}`?"),
            None => "`omp config list` shows all the settings".to_owned(),
        }
    }
}

/// The known word that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    known
        .into_iter()
        .filter(|word| word.len().abs_diff(typed.len()) <= word.len())
        .map(|word| (strsim::osa_distance(&typed, &word.to_lowercase()), word))
        .filter(|(distance, word)| *distance <= (word.len() / 4).max(2))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, word)| word)
}

/// What follows `parent` in a dotted key: empty for `parent` itself, `None` for a key elsewhere.
pub(super) fn strip_parent<'a>(key: &'a str, parent: &str) -> Option<&'a str> {
    let (head, rest) = key.split_at_checked(parent.len())?;
    match rest {
        _ if !head.eq_ignore_ascii_case(parent) => None,
        "" => Some(rest),
        _ => rest.strip_prefix('.').filter(|rest| !rest.is_empty()),
    }
}

/// A setting, or one entry of a setting that is a map.
pub struct Key {
    pub setting: &'static dyn Definition,
    pub entry: Option<String>,
}

impl Key {
    pub fn name(&self) -> String {
        self.path().join(".")
    }

    /// The steps of the key. An entry's name is one step, even with dots in it.
    pub(super) fn path(&self) -> Vec<&str> {
        self.setting.key().split('.').chain(self.entry.as_deref()).collect()
    }

    /// The value as its type spells it, however it was written: `"8"` for 8, `YOLO` for `yolo`, `1` for `true`.
    pub fn accept(&self, value: &Value) -> Result<Value, String> {
        let check = |value: &Value| {
            let mut whole = self.setting.default_value();
            merge(&mut whole, self.as_whole(value.clone()));
            self.setting.check(&whole)
        };
        let Err(reason) = check(value) else { return Ok(value.clone()) };
        other_readings(value).into_iter().find(|reading| check(reading).is_ok()).ok_or(reason)
    }

    /// The value as a value of the whole setting.
    pub(super) fn as_whole(&self, value: Value) -> Value {
        match &self.entry {
            Some(entry) => Value::Object([(entry.clone(), value)].into_iter().collect()),
            None => value,
        }
    }
}

/// What else a value may have been meant as, the likeliest first.
pub(crate) fn other_readings(value: &Value) -> Vec<Value> {
    let text = match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::Null | Value::Array(_) | Value::Object(_) => return Vec::new(),
    };
    let lower = text.to_lowercase();
    let switch = match lower.as_str() {
        "1" | "true" | "yes" | "on" => vec![Value::Bool(true)],
        "0" | "false" | "no" | "off" => vec![Value::Bool(false), "off".into()],
        _ => Vec::new(),
    };
    let parsed = yaml::parse_without_aliases(&text).ok().filter(|parsed| !parsed.is_null());
    let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
    let list = (!text.starts_with(['[', '{'])).then(|| items.collect());
    [text.as_str().into(), lower.into()]
        .into_iter()
        .chain(parsed)
        .chain(switch)
        .chain(list)
        .collect()
}
