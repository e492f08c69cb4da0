//! What one file, variable or command line says, as dotted keys.

use std::fmt;
use std::path::PathBuf;

use serde_json::{Map, Value};

use super::Registry;

/// Where a layer of settings comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// oh-my-pi's own file, which is never written.
    Inherited(PathBuf),
    User(PathBuf),
    Project(PathBuf),
    /// From `--config`.
    Extra(PathBuf),
    Variable(&'static str),
    Flag,
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inherited(path) | Self::User(path) | Self::Project(path) | Self::Extra(path) => {
                path.display().fmt(formatter)
            }
            Self::Variable(name) => write!(formatter, "${name}"),
            Self::Flag => formatter.write_str("the command line"),
        }
    }
}

/// The settings of one source, by dotted key.
#[derive(Clone, Debug)]
pub struct Layer {
    pub source: Source,
    pub(super) entries: Map<String, Value>,
    pub(super) warnings: Vec<String>,
}

impl Layer {
    /// Takes nested and dotted keys alike, and brings old spellings up to date.
    pub fn new(registry: Registry, source: Source, tree: Map<String, Value>) -> Self {
        let mut layer = Self { source, entries: Map::new(), warnings: Vec::new() };
        for (key, value) in tree {
            layer.add(registry, key, value);
        }
        for migrate in registry.0.iter().filter_map(|area| area.migrate) {
            migrate(&mut layer);
        }
        layer
    }

    fn add(&mut self, registry: Registry, key: String, value: Value) {
        let known = registry.find(&key);
        let is_leaf = known.as_ref().is_some_and(|known| {
            known.entry.is_some() || !known.setting.default_value().is_object()
        });
        match value {
            // A key with nothing after it, as when its value is commented out.
            Value::Null => {}
            Value::Object(children) if !is_leaf => {
                for (name, child) in children {
                    self.add(registry, format!("{key}.{name}"), child);
                }
            }
            value => self.set(known.map_or(key, |known| known.name()), value),
        }
    }

    /// The value of a dotted key. An entry of a map has a key of its own, as `tools.approval.bash`.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entries.get(key)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    pub fn set(&mut self, key: impl Into<String>, value: impl Into<Value>) {
        self.entries.insert(key.into(), value.into());
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.entries.shift_remove(key)
    }

    /// Adds a warning, which is shown after the layer's name.
    pub fn warn(&mut self, text: impl fmt::Display) {
        self.warnings.push(format!("{}: {text}", self.source));
    }
}
