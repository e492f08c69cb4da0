//! A tool's JSON Schema, in the form that every server takes.

use serde_json::{Map, Value, json};

use super::json::string;

const COMBINATORS: [&str; 3] = ["oneOf", "anyOf", "allOf"];

/// The schema as an object with `properties` and no combinator at the root, and no bare `true` below it.
pub(super) fn portable(schema: &Value) -> Map<String, Value> {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    root.shift_remove("$schema");
    root.insert("type".into(), "object".into());
    root.entry("properties").or_insert_with(|| json!({}));
    for name in COMBINATORS {
        if let Some(choices) = root.shift_remove(name) {
            let description = root.entry("description").or_insert(Value::Null);
            let told =
                format!("{} The arguments also follow {name}: {choices}", string(description));
            *description = told.trim_start().into();
        }
    }
    normalize_children(&mut root);
    root
}

/// Normalizes the schemas within this one. Only keywords that hold schemas are entered, so a property or a default that
/// is named like one is left alone.
fn normalize_children(schema: &mut Map<String, Value>) {
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(normalize)
            }
            ("oneOf" | "anyOf" | "allOf" | "prefixItems" | "items", Value::Array(listed)) => {
                listed.iter_mut().for_each(normalize)
            }
            ("items", child) | ("additionalProperties", child @ Value::Object(_)) => {
                normalize(child)
            }
            _ => {}
        }
    }
}

fn normalize(schema: &mut Value) {
    match schema {
        Value::Bool(true) => *schema = json!({}),
        Value::Object(keywords) => {
            if keywords.get("type").is_some_and(|kind| kind == "array") {
                keywords.entry("items").or_insert_with(|| json!({}));
            }
            normalize_children(keywords);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_servers_refuse_is_rewritten_and_the_rest_is_kept() {
        let schema = json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "oneOf": [{"required": ["items"]}],
            "properties": {"items": {"type": "array", "default": {"items": true}}, "any": true},
            "additionalProperties": false,
        });
        let expected = json!({
            "type": "object",
            "description": r#"The arguments also follow oneOf: [{"required":["items"]}]"#,
            "properties": {"items": {"type": "array", "default": {"items": true}, "items": {}}, "any": {}},
            "additionalProperties": false,
        });
        assert_eq!(Value::from(portable(&schema)), expected);
        assert_eq!(
            Value::from(portable(&Value::Null)),
            json!({"type": "object", "properties": {}})
        );
    }
}
