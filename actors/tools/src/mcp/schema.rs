//! A server's JSON Schema, cut down to what every provider takes. One that a provider refused would fail each request.
//!
//! The server checks the arguments itself, so a constraint that is left out costs at most a failed call.

use serde_json::{Map, Value, json};

const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];
/// Providers differ on which of these they take, so the model reads them in the description.
const TOLD: [&str; 6] =
    ["format", "pattern", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "default"];
const MAX_DEPTH: usize = 10;
/// References can make a small schema stand for a huge one.
const MAX_NODES: usize = 2000;

/// A schema that every provider takes. `None` for a schema that cannot be mended without changing what the arguments
/// are.
pub(super) fn repair(schema: &Value) -> Option<Value> {
    let mut repair = Repair { root: schema, following: vec!["#"], nodes: 0 };
    let mut root = repair.node(schema, 0)?;
    root.insert("type".into(), "object".into());
    root.shift_remove("enum");
    root.entry("properties").or_insert_with(|| json!({}));
    Some(root.into())
}

struct Repair<'a> {
    root: &'a Value,
    /// The references being inlined, by which a cycle shows.
    following: Vec<&'a str>,
    nodes: usize,
}

impl<'a> Repair<'a> {
    fn node(&mut self, schema: &'a Value, depth: usize) -> Option<Map<String, Value>> {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return None;
        }
        let Some(keywords) = schema.as_object().filter(|_| depth <= MAX_DEPTH) else {
            return Some(Map::new());
        };
        let mut mended = self.referred(schema, depth)?;
        for (keyword, value) in keywords {
            if let Some(value) = self.keyword(keyword, value, depth + 1)? {
                mended.insert(if keyword == "oneOf" { "anyOf" } else { keyword }.into(), value);
            }
        }
        if let Some(only) = keywords.get("const") {
            mended.insert("enum".into(), json!([only]));
        }
        let is_property = |name: &&Value| {
            name.as_str().and_then(|name| mended.get("properties")?.get(name)).is_some()
        };
        let mut required = Vec::new();
        for name in schema["required"].as_array().into_iter().flatten().filter(is_property) {
            if !required.contains(name) {
                required.push(name.clone());
            }
        }
        if !required.is_empty() {
            mended.insert("required".into(), required.into());
        }
        for (keyword, value) in TOLD.iter().filter_map(|key| keywords.get_key_value(*key)) {
            let said = mended.get("description").and_then(Value::as_str).unwrap_or_default();
            let said = format!("{said} ({keyword}: {value})");
            mended.insert("description".into(), said.trim_start().into());
        }
        Some(mended)
    }

    /// What `$ref` names. One that leads nowhere, elsewhere or round in a circle allows anything.
    fn referred(&mut self, schema: &'a Value, depth: usize) -> Option<Map<String, Value>> {
        let reference = schema["$ref"].as_str().filter(|name| !self.following.contains(name));
        let target = reference.and_then(|name| self.root.pointer(name.strip_prefix('#')?));
        let Some((reference, target)) = reference.zip(target) else { return Some(Map::new()) };
        self.following.push(reference);
        let mended = self.node(target, depth + 1);
        self.following.pop();
        mended
    }

    /// The inner `None` leaves the keyword out.
    fn keyword(&mut self, keyword: &str, value: &'a Value, depth: usize) -> Option<Option<Value>> {
        let is_type = |name: &&Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
        Some(match (keyword, value) {
            ("type", Value::Array(names)) => {
                let mut names = names.iter().filter(is_type).filter(|name| *name != "null");
                names.next().filter(|_| names.next().is_none()).cloned()
            }
            ("type", name) => Some(name).filter(is_type).cloned(),
            ("description", Value::String(_))
            | ("minimum" | "maximum", Value::Number(_))
            | ("additionalProperties", Value::Bool(_)) => Some(value.clone()),
            ("minLength" | "maxLength" | "minItems" | "maxItems", _) => {
                value.as_u64().map(Value::from)
            }
            ("enum", Value::Array(choices)) if !choices.is_empty() => Some(value.clone()),
            ("items" | "additionalProperties", Value::Object(_)) => {
                Some(self.node(value, depth)?.into())
            }
            ("anyOf" | "oneOf" | "allOf", Value::Array(choices)) if !choices.is_empty() => {
                Some(choices.iter().map(|choice| self.node(choice, depth)).collect::<Option<_>>()?)
            }
            ("properties", Value::Object(properties)) => {
                let property = |(name, schema): (&String, _)| {
                    is_legal(name).then_some(())?;
                    Some((name.clone(), Value::from(self.node(schema, depth)?)))
                };
                Some(properties.iter().map(property).collect::<Option<Map<_, _>>>()?.into())
            }
            _ => None,
        })
    }
}

/// Anthropic's rule for a property's name.
fn is_legal(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_providers_refuse_is_mended() {
        let schema = json!({
            "$schema": "http://json-schema.org/draft-04/schema#",
            "type": "dict",
            "properties": {
                "tree": {"$ref": "#/$defs/tree", "description": "The root"},
                "lost": {"$ref": "https://example.com/schema", "required": true},
                "id": {"type": ["string", "null"], "format": "uuid", "minLength": "1"},
                "kind": {"const": "leaf", "enum": []},
                "pair": {"type": "array", "items": [{"type": "string"}]},
            },
            "required": ["tree", "tree", "gone"],
            "$defs": {"tree": {"type": "object", "properties": {"next": {"$ref": "#/$defs/tree"}}}},
        });
        let mended = json!({
            "type": "object",
            "properties": {
                "tree": {"type": "object", "properties": {"next": {}}, "description": "The root"},
                "lost": {},
                "id": {"type": "string", "description": "(format: \"uuid\")"},
                "kind": {"enum": ["leaf"]},
                "pair": {"type": "array"},
            },
            "required": ["tree"],
        });
        assert_eq!(repair(&schema), Some(mended));
        assert_eq!(repair(&Value::Null), Some(json!({"type": "object", "properties": {}})));
    }

    #[test]
    fn an_illegal_property_or_an_explosion_of_references_cannot_be_mended() {
        assert_eq!(repair(&json!({"properties": {"ids[]": {}}})), None);
        let level =
            |n: usize| json!({"anyOf": vec![json!({"$ref": format!("#/levels/{}", n + 1)}); 20]});
        let levels: Vec<_> = (0..9).map(level).collect();
        assert_eq!(repair(&json!({"$ref": "#/levels/0", "levels": levels})), None);
    }
}
