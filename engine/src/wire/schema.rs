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
            simplify(keywords);
            normalize_children(keywords);
        }
        _ => {}
    }
}

/// Says the same in the keywords that more servers know. Gemini ignores `const`; Moonshot refuses it, `oneOf` and an
/// `enum` without a type; and Anthropic reads a schema as draft 2020-12, which has another keyword for tuples.
fn simplify(schema: &mut Map<String, Value>) {
    if let Some(only) = schema.shift_remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    if let Some(kind) = schema.get("enum").and_then(common_type) {
        schema.entry("type").or_insert(kind.into());
    }
    if !schema.contains_key("anyOf")
        && let Some(choices) = schema.shift_remove("oneOf")
    {
        schema.insert("anyOf".into(), choices);
    }
    if schema.get("items").is_some_and(Value::is_array) {
        let rest = schema.shift_remove("additionalItems").unwrap_or_else(|| json!({}));
        let tuple = schema.insert("items".into(), rest);
        schema.insert("prefixItems".into(), tuple.into());
    }
}

/// The type that all the values of an `enum` have.
fn common_type(values: &Value) -> Option<&'static str> {
    let values = values.as_array().filter(|values| !values.is_empty())?;
    let all = |is_it: fn(&Value) -> bool| values.iter().all(is_it);
    let types = [
        ("string", all(Value::is_string)),
        ("number", all(Value::is_number)),
        ("boolean", all(Value::is_boolean)),
    ];
    types.into_iter().find_map(|(name, fits)| fits.then_some(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keywords_that_some_servers_lack_become_their_equals() {
        let schema = json!({"properties": {
            "kind": {"oneOf": [{"const": "a"}, {"enum": [1, 2]}]},
            "pair": {"type": "array", "items": [{"type": "string"}, true]},
        }});
        let expected = json!({
            "kind": {"anyOf": [{"enum": ["a"], "type": "string"}, {"enum": [1, 2], "type": "number"}]},
            "pair": {"type": "array", "prefixItems": [{"type": "string"}, {}], "items": {}},
        });
        assert_eq!(portable(&schema)["properties"], expected);
    }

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
