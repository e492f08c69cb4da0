//! Takes arguments as small models write them: `"5"` for 5, `""` for nothing, a list inside a string.

use serde_json::{Value, json};

/// Brings `value` to the types of `schema` where its meaning is plain. The error names the field where it is not.
pub fn coerce(value: &mut Value, schema: &Value, name: &str) -> Result<(), String> {
    let Some(wanted) = schema["type"].as_str() else { return Ok(()) };
    if wanted != "string"
        && let Some(inner) = value.as_str().and_then(unquoted)
    {
        *value = inner;
    }
    match (wanted, &mut *value) {
        ("string", Value::String(_))
        | ("boolean", Value::Bool(_))
        | ("number", Value::Number(_)) => {}
        ("string", Value::Number(number)) => *value = number.to_string().into(),
        ("boolean", Value::Number(number)) => *value = (number.as_f64() != Some(0.0)).into(),
        ("integer", Value::Number(number)) => {
            if let Some(fraction) = number.as_f64().filter(|_| number.is_f64()) {
                *value = (fraction.ceil() as i64).into();
            }
        }
        ("array", Value::Array(items)) => {
            items.iter_mut().try_for_each(|item| coerce(item, &schema["items"], name))?;
        }
        ("array", Value::Object(_) | Value::String(_)) => {
            *value = json!([value.take()]);
            coerce(value, schema, name)?;
        }
        ("object", Value::Object(fields)) => {
            let required = schema["required"].as_array().map(Vec::as_slice).unwrap_or_default();
            let blank = |field: &Value| field.is_null() || field == "";
            fields.retain(|name, field| {
                let optional =
                    schema["properties"].get(name).is_some() && !required.contains(&json!(name));
                !(optional && blank(field))
            });
            for (name, field) in fields {
                coerce(field, &schema["properties"][name], name)?;
            }
        }
        _ => return Err(format!("`{name}` must be of type {wanted}")),
    }
    Ok(())
}

fn unquoted(text: &str) -> Option<Value> {
    serde_json::from_str(text)
        .or_else(|_| text.to_lowercase().parse::<bool>().map(Value::Bool))
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn coerced(mut value: Value) -> Result<Value, String> {
        let item = json!({"type": "object", "required": ["text"], "properties": {
            "text": {"type": "string"}, "all": {"type": "boolean"}}});
        let schema = json!({"type": "object", "properties": {
            "limit": {"type": "integer"}, "edits": {"type": "array", "items": item}}});
        coerce(&mut value, &schema, "").map(|()| value)
    }

    #[test]
    fn a_plain_meaning_is_taken_and_any_other_is_named() {
        let loose =
            json!({"limit": " 2.0", "edits": r#"{"text": "", "all": "False"}"#, "alias": ""});
        let strict = json!({"limit": 2, "edits": [{"text": "", "all": false}], "alias": ""});
        assert_eq!(coerced(loose), Ok(strict));
        assert_eq!(coerced(json!({"limit": "", "edits": null})), Ok(json!({})));
        assert_eq!(coerced(json!({"limit": "ten"})), Err("`limit` must be of type integer".into()));
    }

    #[test]
    fn fuzzed_arguments_come_out_of_the_declared_types_and_then_stay() {
        let samples = [
            r#"{"limit":"2.5","edits":[{"text":5,"all":"TRUE"},"{\"text\":\"a\",\"all\":0}"]}"#,
            r#"{"limit":7,"edits":"{\"text\":\"\",\"all\":\"\"}"}"#,
        ];
        omp_test_support::fuzz::fuzz(2_000, &samples, |case| {
            let Ok(loose) = omp_engine::arguments::parse(&case.text()) else { return };
            let Ok(strict) = coerced(loose.into()) else { return };
            assert!(strict.get("limit").is_none_or(|limit| limit.is_i64() || limit.is_u64()));
            for edit in strict.get("edits").into_iter().flat_map(|it| it.as_array().unwrap()) {
                assert!(edit.get("text").is_none_or(Value::is_string));
                assert!(edit.get("all").is_none_or(Value::is_boolean));
            }
            assert_eq!(coerced(strict.clone()), Ok(strict));
        });
    }
}
