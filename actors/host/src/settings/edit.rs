//! Changing one key of a settings file, and nothing else in it.

use std::path::Path;

use omp_engine::UserError;
use serde_json::{Map, Value};
use yaml_edit::{Document, Mapping, YamlFile, YamlNode};

use super::registry::strip_parent;
use super::{Key, file, yaml};

/// Sets a key, or with `None` removes it.
pub fn save(path: &Path, key: &Key, value: Option<&Value>) -> Result<(), UserError> {
    file::update(path, |text| edited(path, text, key, value))
}

/// The text of a settings file, with one key set or removed.
pub(super) fn edited(
    path: &Path,
    text: &str,
    key: &Key,
    value: Option<&Value>,
) -> Result<String, UserError> {
    let name = key.name();
    let mut expected = leaves(yaml::keys_of(path, text)?);
    expected.retain(|leaf, _| !belongs_to(leaf, key));
    expected.extend(leaves(Map::from_iter(value.map(|value| (name.clone(), value.clone())))));

    rewrite(text, key, value)
        // The editor's work is checked by the reader: an anchor or a merge key can make an edit reach further.
        .filter(|new| yaml::keys_of(path, new).is_ok_and(|keys| leaves(keys) == expected))
        .ok_or_else(|| {
            let file = path.display();
            UserError::new(format!("cannot change `{name}` in {file} and keep the rest as it is"))
                .hint("make the change in an editor")
        })
}

/// Every value by its dotted key, in lower case, so that two spellings of the same settings compare equal.
fn leaves(tree: Map<String, Value>) -> Map<String, Value> {
    let mut found = Map::new();
    for (key, value) in tree {
        match value {
            Value::Null => {}
            Value::Object(children) => found.extend(leaves(
                children
                    .into_iter()
                    .map(|(name, child)| (format!("{key}.{name}"), child))
                    .collect(),
            )),
            value => drop(found.insert(key.to_ascii_lowercase(), value)),
        }
    }
    found
}

fn belongs_to(dotted: &str, key: &Key) -> bool {
    strip_parent(dotted, &key.name()).is_some()
}

fn rewrite(text: &str, key: &Key, value: Option<&Value>) -> Option<String> {
    let file = YamlFile::parse(text).tree();
    let Some(root) = file.document().and_then(|document| document.as_mapping()) else {
        // Comments at most.
        let Some(value) = value else { return Some(text.to_owned()) };
        let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        return Some(format!("{text}{gap}{}", block(&key.path(), value)));
    };
    let mut pending = value;
    replace(&root, "", key, &mut pending)?;
    if let Some(value) = pending {
        insert(&root, &key.path(), value)?;
    }
    let mut new = file.to_string();
    if root.is_empty() {
        // An emptied file is left as `{}`, after which every new key would go on that one line.
        new = new.split_inclusive('\n').filter(|line| line.trim() != "{}").collect();
    }
    Some(if new.is_empty() || new.ends_with('\n') { new } else { new + "\n" })
}

/// Puts `pending` in the first place that spells the key, and removes every other.
fn replace(mapping: &Mapping, parent: &str, key: &Key, pending: &mut Option<&Value>) -> Option<()> {
    for (name, node) in children(mapping) {
        let dotted = format!("{parent}{name}");
        if belongs_to(&dotted, key) {
            match pending.take_if(|_| dotted.len() == key.name().len()) {
                Some(value) => mapping.set(name.as_str(), node_of(&inline(value))?),
                None => drop(mapping.remove(name.as_str())),
            }
        } else if let Some(inner) = node.as_mapping()
            && strip_parent(&key.name(), &dotted).is_some()
        {
            replace(inner, &format!("{dotted}."), key, pending)?;
            if inner.is_empty() && !inner.to_string().contains('#') {
                mapping.remove(name.as_str());
            }
        }
    }
    Some(())
}

fn insert(mapping: &Mapping, path: &[&str], value: &Value) -> Option<()> {
    let (&first, rest) = path.split_first()?;
    let existing = children(mapping).into_iter().find(|(name, _)| name.eq_ignore_ascii_case(first));
    match existing {
        _ if rest.is_empty() => mapping.set(first, node_of(&inline(value))?),
        Some((_, YamlNode::Mapping(inner))) => insert(&inner, rest, value)?,
        _ if mapping.is_flow_style() => {
            let nested = rest.iter().rev().fold(value.clone(), |inner, &name| {
                Value::Object(Map::from_iter([(name.to_owned(), inner)]))
            });
            mapping.set(first, node_of(&nested.to_string())?);
        }
        _ => mapping.set(first, block(rest, value).parse::<Document>().ok()?.as_mapping()?),
    }
    Some(())
}

fn children(mapping: &Mapping) -> Vec<(String, YamlNode)> {
    mapping.iter().filter_map(|(key, node)| Some((key.as_scalar()?.as_string(), node))).collect()
}

fn node_of(text: &str) -> Option<YamlNode> {
    format!("value: {text}").parse::<Document>().ok()?.get("value")
}

/// Nested lines that give `path` its value.
fn block(path: &[&str], value: &Value) -> String {
    let lines: Vec<String> = (path.iter().enumerate())
        .map(|(depth, &name)| format!("{}{}:", "  ".repeat(depth), inline(&name.into())))
        .collect();
    format!("{} {}\n", lines.join("\n"), inline(value))
}

/// JSON is YAML on one line. A plain word needs no quotes.
fn inline(value: &Value) -> String {
    let is_plain = |text: &&str| {
        text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:".contains(c))
            && text.starts_with(char::is_alphabetic)
            && yaml::parse(text).as_ref() == Ok(value)
    };
    value.as_str().filter(is_plain).map_or_else(|| value.to_string(), str::to_owned)
}
