//! From the arguments that a model wrote to those that a tool runs with.
//!
//! Invariant: hooks, the gate and the tool all get them from here, so what was judged is what runs. None is dropped in
//! silence.

use omp_engine::ToolKind;
use serde_json::{Map, Value};

use super::coerce::coerce;
use super::{AnyTool, Arguments, Tool, ToolError, schema};

/// A round timeout above this is in milliseconds.
const SECONDS_IN_AN_HOUR: f64 = 3600.0;

/// A call's arguments, as its tool's type.
pub struct Parsed<Args> {
    pub args: Args,
    /// A line for the model on the arguments that the tool does not have.
    pub note: Option<String>,
}

pub fn parse<T: Tool>(tool: &T, arguments: &Arguments) -> Result<Parsed<T::Args>, ToolError> {
    let takes =
        || format!("`{}` takes {}", T::NAME, schema::signature(schema::listed::<T>().as_value()));
    let bad = |why: String| ToolError::bad_arguments(T::NAME, format!("{why}. {}", takes()));
    let mut arguments = arguments.clone();
    let unknown = make_plain(tool, &mut arguments).map_err(bad)?;
    let args = serde_json::from_value(arguments).map_err(|error| bad(error.to_string()))?;
    if unknown.is_empty() {
        return Ok(Parsed { args, note: None });
    }
    let names = unknown.join("`, `");
    // Such an argument may have been meant to hold the call back, as `dry_run` is.
    if matches!(T::KIND, ToolKind::Edit | ToolKind::Patch | ToolKind::Shell | ToolKind::Cells) {
        return Err(bad(format!("it has no `{names}`")));
    }
    Ok(Parsed { args, note: Some(format!("[Ignored: `{names}`. {}.]\n", takes())) })
}

/// Gives the arguments the names, shapes and types of the tool's schema. Returns the names that the tool does not have.
pub fn make_plain<T: Tool>(tool: &T, arguments: &mut Arguments) -> Result<Vec<String>, String> {
    let (schema, profile) = (schema::of::<T>(), tool.profile());
    if let Some(fields) = arguments.as_object_mut() {
        profile.resolve_aliases(fields);
        if let Some((_, name)) = T::ARGUMENT_ALIASES.iter().find(|it| fields.contains_key(it.0)) {
            return Err(format!("duplicate field `{name}`"));
        }
        tool.understand(fields);
    }
    coerce(arguments, schema.as_value(), T::NAME)?;
    let Some(fields) = arguments.as_object_mut() else { return Ok(Vec::new()) };
    let mut unknown = unknown_in(fields, schema.as_value());
    unknown.retain(|name| !T::UNLISTED.contains(&name.as_str()));
    for (name, value) in fields {
        let Some(list) = schema.as_value()["properties"].get(name) else { continue };
        for item in value.as_array_mut().into_iter().flatten() {
            let Some(fields) = item.as_object_mut() else { continue };
            profile.resolve_aliases(fields);
            unknown.extend(unknown_in(fields, &list["items"]));
            coerce(item, &list["items"], name)?;
        }
    }
    unknown.sort_unstable();
    unknown.dedup();
    Ok(unknown)
}

fn unknown_in(fields: &Map<String, Value>, schema: &Value) -> Vec<String> {
    let is_unknown = |(name, value): &(&String, &Value)| {
        !value.is_null() && schema["properties"].get(name).is_none()
    };
    fields.iter().filter(is_unknown).map(|(name, _)| name.clone()).collect()
}

/// Makes the flat arguments `names` the one item of `list`, unless that is given.
pub fn gather_into(list: &str, names: &[&str], fields: &mut Map<String, Value>) {
    if !fields.contains_key(list) && fields.contains_key(names[0]) {
        let item = names.iter().filter_map(|name| fields.shift_remove_entry(*name));
        let item = Value::Object(item.collect());
        fields.insert(list.into(), [item].into());
    }
}

/// Puts a `timeout` or `timeout_ms` that is in milliseconds into seconds.
pub fn timeout_in_seconds(fields: &mut Map<String, Value>) {
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    let millis = match fields.get("timeout") {
        Some(given) => number(given).filter(|it| *it > SECONDS_IN_AN_HOUR && it % 1000.0 == 0.0),
        None => fields.shift_remove("timeout_ms").as_ref().and_then(number),
    };
    if let Some(millis) = millis {
        fields.insert("timeout".into(), ((millis / 1000.0).ceil() as u64).into());
    }
}
