//! A tool's arguments, as the model is told of them. Each byte is paid for in every request.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

use super::Tool;

/// The schema of all arguments, in the small subset of JSON Schema that every provider takes. It is made once, because
/// each call is checked against it several times.
pub fn of<T: Tool>() -> Arc<Schema> {
    static MADE: Mutex<BTreeMap<TypeId, Arc<Schema>>> = Mutex::new(BTreeMap::new());
    MADE.lock().entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(make::<T::Args>())).clone()
}

fn make<Args: JsonSchema>() -> Schema {
    let plain = RecursiveTransform(|schema: &mut Schema| {
        for noise in ["title", "format", "minimum", "default"] {
            schema.remove(noise);
        }
        // Being left out of `required` says "optional" already, and some servers refuse a list of types.
        if let Some(Value::Array(types)) = schema.get("type") {
            schema.insert("type".into(), types[0].clone());
        }
        // A doc comment's line breaks are only its layout.
        if let Some(Value::String(text)) = schema.get_mut("description") {
            *text = text.replace('\n', " ");
        }
    });
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    settings.with_transform(plain).into_generator().into_root_schema_for::<Args>()
}

/// The schema that requests have: without [`Tool::UNLISTED`].
pub fn listed<T: Tool>() -> Schema {
    let mut schema = make::<T::Args>();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| !T::UNLISTED.contains(&name.as_str()));
    }
    schema
}

/// An object's schema in one line, such as `action:list|stop, items:[{text}], id?`.
pub fn signature(schema: &Value) -> String {
    let required = schema["required"].as_array().map(Vec::as_slice).unwrap_or_default();
    let argument = |(name, schema): (&String, &Value)| {
        let mark = if required.iter().any(|it| it == name) { "" } else { "?" };
        let shape = match (&schema["enum"], &schema["items"]) {
            (Value::Array(words), _) => {
                format!(":{}", Vec::from_iter(words.iter().filter_map(Value::as_str)).join("|"))
            }
            (_, item) if item["type"] == "object" => format!(":[{{{}}}]", signature(item)),
            (_, Value::Object(_)) => ":[]".into(),
            _ => String::new(),
        };
        format!("{name}{mark}{shape}")
    };
    Vec::from_iter(schema["properties"].as_object().into_iter().flatten().map(argument)).join(", ")
}
