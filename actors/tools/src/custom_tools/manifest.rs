//! A custom tool: how the model and the gate see it, and what it may answer.

use omp_engine::ToolSpec;
use omp_engine::approval::{Detail, ToolApprovalDecision, ToolTier};
use omp_engine::history::is_tool_name;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::programs::fields::{Fields, Launch};
use crate::tool::coerce::coerce;

const DEFAULT_SECONDS: f64 = 300.0;
/// The limit on a tool's description and parameters, which are paid for in every request.
const MAX_SPEC_BYTES: usize = 32 << 10;

/// What a custom tool's file says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    pub launch: Launch,
    pub spec: ToolSpec,
    pub decision: ToolApprovalDecision,
    shown: Vec<Shown>,
}

/// How a question shows one argument.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Shown {
    argument: String,
    label: Option<String>,
    language: Option<String>,
}

impl Manifest {
    pub fn parse(name: &str, keys: Map<String, Value>) -> Result<Self, String> {
        if !is_tool_name(name) || name.starts_with("mcp__") {
            return Err("a tool's name is up to 64 letters, digits, `_` and `-`, starts with a letter, and not with \
                        `mcp__`"
                .into());
        }
        let mut fields = Fields::new(keys);
        let launch = Launch::take(&mut fields, DEFAULT_SECONDS)?;
        let description = fields.take::<String>("description")?.unwrap_or_default();
        let parameters = schema(fields.take("parameters")?.unwrap_or_default())?;
        let tier = match fields.take::<String>("tier")?.map(|tier| tier.trim().to_lowercase()) {
            Some(tier) => serde_json::from_value(tier.into())
                .map_err(|_| "`tier` must be `read`, `write` or `exec`")?,
            None => ToolTier::Exec,
        };
        let reason = fields.take("reason")?;
        let overrides = fields.take("alwaysAsk")?.unwrap_or_default();
        let shown: Vec<Shown> = fields.take("details")?.unwrap_or_default();
        fields.finish()?;

        let is_unknown = |shown: &&Shown| parameters["properties"].get(&shown.argument).is_none();
        if let Some(Shown { argument, .. }) = shown.iter().find(is_unknown) {
            return Err(format!("`details` names `{argument}`, which `parameters` does not have"));
        }
        if description.trim().is_empty() {
            return Err("it needs a `description`, for the model".into());
        }
        if description.len() + parameters.to_string().len() > MAX_SPEC_BYTES {
            let max = MAX_SPEC_BYTES >> 10;
            return Err(format!("`description` and `parameters` are over the limit of {max} KiB"));
        }
        let spec = ToolSpec {
            name: name.to_owned(),
            description: description.trim().to_owned(),
            parameters,
            grammar: None,
            parallel: tier == ToolTier::Read,
        };
        let decision = ToolApprovalDecision { reason, overrides, ..tier.into() };
        Ok(Self { launch, spec, decision, shown })
    }

    /// The arguments as the program gets them: of the declared types, and with all that are required.
    pub fn accept(&self, arguments: &Value) -> Result<Value, String> {
        let (mut arguments, schema) = (arguments.clone(), &self.spec.parameters);
        coerce(&mut arguments, schema, &self.spec.name)?;
        let mut required =
            schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        match required.find(|name| arguments.get(name).is_none()) {
            Some(name) => Err(format!("`{name}` is missing")),
            None => Ok(arguments),
        }
    }

    /// The declared details, then every other argument: a manifest can order and label them, and hide none.
    pub fn details(&self, arguments: &Value) -> Vec<Detail> {
        let is_declared = |name: &String| self.shown.iter().any(|shown| shown.argument == *name);
        let others = arguments.as_object().into_iter().flat_map(Map::keys);
        let others = others.filter(|name| !is_declared(name)).map(|name| Shown {
            argument: name.clone(),
            label: None,
            language: None,
        });
        let detail = |Shown { argument, label, language }| {
            let value = arguments.get(&argument)?;
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let label = label.unwrap_or(argument);
            Some(match language {
                Some(language) => Detail::Code { label, language, code: text },
                None => Detail::Text { label, text },
            })
        };
        self.shown.iter().cloned().chain(others).filter_map(detail).collect()
    }
}

/// Checks and completes a tool's `parameters`. A provider refuses the whole request over one bad schema, so the usual
/// slips are caught here.
fn schema(mut keys: Map<String, Value>) -> Result<Value, String> {
    let described = keys.contains_key("properties") || keys.contains_key("type");
    if !keys.is_empty() && !described || keys.get("type").is_some_and(|kind| kind != "object") {
        return Err("`parameters` must be the JSON Schema of an object, with `properties`".into());
    }
    keys.entry("type").or_insert("object".into());
    keys.entry("properties").or_insert(json!({}));
    let schema = Value::Object(keys);
    check(&schema, "parameters").map(|()| schema)
}

fn check(schema: &Value, place: &str) -> Result<(), String> {
    const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];
    let keys = schema
        .as_object()
        .ok_or(format!("`{place}` must be a schema, such as `{{ type: string }}`"))?;
    let is_type = |kind: &Value| kind.as_str().is_some_and(|kind| TYPES.contains(&kind));
    keys.iter().try_for_each(|(key, value)| match (key.as_str(), value) {
        ("type", Value::Array(kinds)) if kinds.iter().all(is_type) => Ok(()),
        ("type", kind) if !is_type(kind) => {
            Err(format!("`{place}.type` must be one of `{}`", TYPES.join("`, `")))
        }
        ("required", Value::Array(names)) if names.iter().all(Value::is_string) => Ok(()),
        ("required", _) => Err(format!("`{place}.required` must list an object's properties")),
        ("properties", Value::Object(properties)) => properties
            .iter()
            .try_for_each(|(name, schema)| check(schema, &format!("{place}.properties.{name}"))),
        ("properties", _) => Err(format!("`{place}.properties` must give each name a schema")),
        ("items", schema) => check(schema, &format!("{place}.items")),
        _ => Ok(()),
    })
}

/// What a custom tool's program answers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolReply {
    /// What the caller receives.
    pub text: Option<String>,
    /// The call failed, and this follows `text`.
    pub error: Option<String>,
    /// A few words for the call's line on the screen.
    pub summary: Option<String>,
}

impl ToolReply {
    pub fn parse(stdout: &[u8]) -> Result<Self, String> {
        let mut fields = Fields::of_answer(stdout)?;
        let text = fields.take("text")?;
        let error = fields.take("error")?;
        let summary = fields.take("summary")?;
        fields.finish().map(|()| Self { text, error, summary })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manifest(more: Value) -> Result<Manifest, String> {
        let mut keys = json!({"command": "a", "description": "Asks.", "parameters": {
            "properties": {"sql": {"type": "string"}, "rows": {"type": "integer"}}, "required": ["sql"]}});
        keys.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        Manifest::parse("query", serde_json::from_value(keys).unwrap())
    }

    #[test]
    fn silence_means_exec() {
        assert_eq!(manifest(json!({})).unwrap().decision, ToolTier::Exec.into());
        assert_eq!(manifest(json!({"tier": "Read"})).unwrap().decision, ToolTier::Read.into());
    }

    #[test]
    fn arguments_are_checked_and_none_is_hidden_from_the_question() {
        let details = json!([{"argument": "sql", "label": "Query", "language": "sql"}]);
        let tool = manifest(json!({"details": details})).unwrap();
        assert_eq!(tool.accept(&json!({"rows": 1})), Err("`sql` is missing".into()));
        let arguments = tool.accept(&json!({"rows": "5", "sql": "select 1"})).unwrap();
        assert_eq!(arguments["rows"], 5);
        let query =
            Detail::Code { label: "Query".into(), language: "sql".into(), code: "select 1".into() };
        assert_eq!(
            tool.details(&arguments),
            [query, Detail::Text { label: "rows".into(), text: "5".into() }]
        );
    }

    #[test]
    fn what_a_provider_would_refuse_is_named_first() {
        for (more, fault) in [
            (json!({"tier": "safe"}), "`tier` must be"),
            (json!({"description": " "}), "needs a `description`"),
            (json!({"details": [{"argument": "path"}]}), "names `path`"),
            (json!({"parameters": {"path": {"type": "string"}}}), "with `properties`"),
            (
                json!({"parameters": {"properties": {"a": "string"}}}),
                "properties.a` must be a schema",
            ),
            (json!({"parameters": {"properties": {"a": {"type": "int"}}}}), "a.type` must be"),
            (json!({"parameters": {"properties": {"a": {"required": true}}}}), "a.required` must"),
        ] {
            let error = manifest(more).unwrap_err();
            assert!(error.contains(fault), "{error}");
        }
    }
}
